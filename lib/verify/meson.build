core_sources += files(
  'compare.c',
  'fp16.c',
  'probe.c',
  'reproducer.c',
  'search.c',
  'slice.c',
  'subject.c',
  'verify.c',
)
