core_sources += files(
  'arena.c',
  'context.c',
  'cpu_count.c',
  'error.c',
  'memory.c',
  'name_map.c',
  'options.c',
  'progress.c',
  'sha256.c',
  'text.c',
  'thread_pool.c',
  'utf8.c',
)
