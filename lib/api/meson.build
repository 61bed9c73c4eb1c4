core_sources += files(
  'context.c',
  'transform.c',
)
