test_programs += {
  'arena': files('test_arena.c'),
  'context': files('test_context.c'),
  'error': files('test_error.c'),
  'recycler': files('test_recycler.c'),
  'sha256': files('test_sha256.c'),
  'thread_pool': files('test_thread_pool.c'),
}
