# These need a device, so they run only with --setup opencl, as ./dev opencl does.
add_test_setup('default', exclude_suites: ['opencl'], is_default: true)
add_test_setup('opencl')
if not has_opencl
  subdir_done()
endif

foreach name : ['device', 'kernels', 'transfers']
  program = executable(
    'test_opencl_' + name,
    ['test_' + name + '.c', 'driver.c', 'rig.c'],
    c_args: '-DPLUGIN_PATH="@0@"'.format(opencl_plugin.full_path()),
    include_directories: [public_include, private_include],
    link_with: [test_support, library_for_tests],
    dependencies: [check_dep, core_deps, opencl_dep.partial_dependency(compile_args: true)],
    export_dynamic: true,
    # CLBlast throws inside itself, which ASan survives only if the C++ library is there from the start.
    link_args: '-Wl,--push-state,--no-as-needed,-l:libstdc++.so.6,--pop-state',
  )
  test('opencl_' + name, program, depends: opencl_plugin, suite: 'opencl', timeout: 900)
endforeach
