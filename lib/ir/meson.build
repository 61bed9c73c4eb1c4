core_sources += files(
  'blocklist.c',
  'core_graph.c',
  'dim.c',
  'hints.c',
  'model.c',
  'net.c',
  'polynomial.c',
  'range.c',
  'shape.c',
  'tensor.c',
  'workspace.c',
)
