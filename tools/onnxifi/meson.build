# The core is linked in and hidden, so this loads with no library path and beside any other copy of it.
# It is never unloaded, as its threads and its context outlive the client's last call.
onnxifi_exports = meson.current_source_dir() / 'exports.map'
libonnxifi = shared_library(
  'onnxifi',
  files('backends.c', 'bindings.c', 'errors.c', 'events.c', 'extensions.c', 'models.c', 'runs.c', 'tensors.c'),
  objects: libnettransform.extract_all_objects(recursive: true),
  link_whole: core_archives,
  include_directories: public_include,
  dependencies: core_deps,
  gnu_symbol_visibility: 'hidden',
  link_args: ['-Wl,--version-script=' + onnxifi_exports, '-Wl,-z,nodelete'],
  link_depends: 'exports.map',
  install: true,
  install_dir: plugin_dir,
)
