test_plugins = {}
foreach name, c_args : {
  'cards': [],
  'newer_abi': ['-DPLUGIN_ABI=(NT_PLUGIN_ABI + 1)'],
  'no_entry': ['-Dnt_plugin_entry=misspelt_entry'],
}
  test_plugins += {
    name: shared_module(name, 'cards.c', name_prefix: '', c_args: c_args, include_directories: public_include),
  }
endforeach

test(
  'plugins',
  executable(
    'test_plugins',
    'test_plugins.c',
    c_args: '-DPLUGIN_FOLDER="@0@"'.format(meson.current_build_dir()),
    include_directories: [public_include, private_include],
    link_with: [test_support, library_for_tests],
    dependencies: [check_dep, core_deps],
  ),
  depends: [test_plugins['cards'], test_plugins['newer_abi'], test_plugins['no_entry']],
  timeout: 300,
)
