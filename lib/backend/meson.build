core_sources += files(
  'async.c',
  'blocks.c',
  'bodies.c',
  'claims.c',
  'device.c',
  'device_weights.c',
  'host.c',
  'host_values.c',
  'offer.c',
  'options.c',
  'plugin.c',
  'plugin_path.c',
  'profile.c',
  'profile_entry.c',
  'program.c',
  'program_cache.c',
  'program_file.c',
  'program_key.c',
  'reference.c',
  'registry.c',
  'row_rules.c',
  'rows.c',
  'run.c',
  'shape_needs.c',
  'serialize.c',
  'signed_int8.c',
  'sizing.c',
  'subgraph.c',
)

plugin_folder = configuration_data()
plugin_folder.set_quoted('NT_PLUGIN_FOLDER', get_option('prefix') / plugin_dir)
configure_file(output: 'plugin_folder.h', configuration: plugin_folder)
