onnxifi_mock = shared_library(
  'onnxifi_mock',
  'mock_library.c',
  include_directories: public_include,
  gnu_symbol_visibility: 'hidden',
)

# Each program drives one library through the plug-in. It links only to the mock, whose state it sets.
onnxifi_backend_tests = {'mock': [onnxifi_mock, [onnxifi_mock]]}
if get_option('tools')
  onnxifi_backend_tests += {'ours': [libonnxifi, []]}
endif
foreach name, libraries : onnxifi_backend_tests
  program = executable(
    'test_onnxifi_backend_' + name,
    'test_' + name + '.c',
    c_args: [
      '-DPLUGIN_PATH="@0@"'.format(onnxifi_plugin.full_path()),
      '-DLIBRARY_PATH="@0@"'.format(libraries[0].full_path()),
    ],
    include_directories: [public_include, private_include],
    link_with: [libraries[1], test_support, library_for_tests],
    dependencies: [check_dep, core_deps],
  )
  test('onnxifi_backend_' + name, program, depends: [onnxifi_plugin, libraries[0]], timeout: 900)
endforeach
