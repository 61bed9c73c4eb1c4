core_sources += files(
  'blocks.c',
  'bodies.c',
  'host.c',
  'host_values.c',
  'offer.c',
  'program.c',
  'reference.c',
  'registry.c',
  'run.c',
  'signed_int8.c',
  'sizing.c',
  'subgraph.c',
)
