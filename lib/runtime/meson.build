core_sources += files(
  'bindings.c',
  'cache.c',
  'execute.c',
  'frame.c',
  'predictor.c',
  'schedule.c',
)
