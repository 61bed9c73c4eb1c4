core_sources += files(
  'bound_shapes.c',
  'cut.c',
  'dissolve.c',
  'filter.c',
  'fuse.c',
  'merge_fp16.c',
  'names.c',
  'op_index.c',
  'pipeline.c',
  'report.c',
  'sort.c',
  'ssa.c',
)
