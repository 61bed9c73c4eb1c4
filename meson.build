project(
  'nettransform',
  'c',
  version: '0.1.0',
  meson_version: '>=1.0.0',
  default_options: ['c_std=c11', 'warning_level=3', 'buildtype=release', 'default_library=both', 'pkgconfig.relocatable=true'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  cc.get_supported_arguments(
    '-Wshadow',
    '-Wstrict-prototypes',
    '-Wmissing-prototypes',
    '-Wvla',
    '-Wformat=2',
    '-Wundef',
  ),
  language: 'c',
)

m_dep = cc.find_library('m', required: false)
dl_dep = cc.find_library('dl', required: false)
threads_dep = dependency('threads')

# These come from the system, or else from the wraps in subprojects/.
protobuf_c_dep = dependency('libprotobuf-c')
protoc_c = find_program('protoc-c', native: true, required: false)
if not protoc_c.found()
  protoc_c = subproject('protobuf-c').get_variable('protoc_c')
endif
# uthash has no pkg-config file, so the system's is known by its header.
wrap_uthash = get_option('wrap_mode') == 'forcefallback' or 'uthash' in get_option('force_fallback_for')
if cc.has_header('uthash.h') and not wrap_uthash
  uthash_dep = declare_dependency()
else
  uthash_dep = dependency('uthash')
endif

# A wheel has all that is installed inside its package. There too the command is in a folder below the library.
is_wheel = get_option('python')
if is_wheel
  python_installation = import('python').find_installation(pure: false)
  package_dir = python_installation.get_install_dir() / 'nettransform'
  library_dir = package_dir / 'lib'
  header_dir = package_dir / 'include'
  command_dir = library_dir / 'bin'
else
  library_dir = get_option('libdir')
  header_dir = get_option('includedir')
  command_dir = get_option('bindir')
endif
plugin_dir = library_dir / 'nettransform'

# Installed files find each other by relative paths, so an installation may be moved.
prefix_from = {}
foreach folder : ['bindir', 'libdir']
  steps = []
  foreach _ : get_option(folder).split('/')
    steps += '..'
  endforeach
  prefix_from += {folder: '/'.join(steps)}
endforeach

public_include = include_directories('include')
private_include = include_directories('.', 'lib')

# Each folder adds to these. docs/architecture.md says what the layers hold.
core_sources = []
core_archives = []
subdir('lib/base')
subdir('lib/ir')
subdir('lib/ops')
subdir('lib/lower')
subdir('lib/eval')
subdir('lib/formats')
subdir('lib/backend')
subdir('passes')
subdir('lib/runtime')
subdir('backends/cpu')
subdir('lib/api')
subdir('lib/check')
subdir('lib/verify')

core_deps = [m_dep, dl_dep, threads_dep, protobuf_c_dep, uthash_dep]
libnettransform = library(
  'nettransform',
  core_sources,
  include_directories: [public_include, private_include],
  dependencies: core_deps,
  link_whole: core_archives,
  gnu_symbol_visibility: 'hidden',
  link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'lib/api/exports.map',
  link_depends: 'lib/api/exports.map',
  kwargs: is_wheel ? {} : {'version': meson.project_version()}, # a wheel can't hold the links
  install: true,
  install_dir: library_dir,
)
nettransform_dep = declare_dependency(link_with: libnettransform, include_directories: public_include)
meson.override_dependency('nettransform', nettransform_dep)

install_subdir('include/nettransform', install_dir: header_dir)
if not is_wheel
  subdir('packaging')
endif

subdir('backends/onnxifi')
subdir('backends/opencl')

if get_option('tools')
  subdir('tools')
endif
subdir('python')

# The rest is for work on the library itself.
if is_wheel or meson.is_subproject()
  subdir_done()
endif
if get_option('tools')
  subdir('bench')
endif
if get_option('examples')
  subdir('examples')
endif
subdir('tests')
