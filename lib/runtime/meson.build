core_sources += files(
  'bindings.c',
  'cache.c',
  'claims.c',
  'control.c',
  'execute.c',
  'frame.c',
  'interpret.c',
  'predictor.c',
  'schedule.c',
  'unsupported.c',
)
