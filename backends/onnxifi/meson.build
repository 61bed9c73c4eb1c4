onnxifi_plugin = shared_module(
  'onnxifi',
  files('descriptors.c', 'graph.c', 'instance.c', 'library.c', 'plugin.c', 'run.c'),
  name_prefix: '',
  include_directories: public_include,
  dependencies: [dl_dep, threads_dep],
  gnu_symbol_visibility: 'hidden',
  install: true,
  install_dir: plugin_dir,
)
