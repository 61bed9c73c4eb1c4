shared_library('backend_abi', 'backend_abi.c', include_directories: public_include)

# Each folder is a release's headers, saved files and users. Nothing in one ever changes.
foreach release : ['0.1']
  frozen_include = include_directories(release / 'include')
  suffix = release.underscorify()
  plugin = shared_module('plugin_' + suffix, release / 'plugin.c', name_prefix: '', include_directories: frozen_include)
  program = executable(
    'program_' + suffix,
    release / 'program.c',
    include_directories: frozen_include,
    link_with: libnettransform,
    dependencies: m_dep,
  )
  test('compatibility_' + suffix, program, args: plugin.full_path(), depends: plugin, workdir: meson.current_source_dir() / release)
endforeach
