test_programs += {
  'concurrency': files('test_concurrency.c'),
  'lifetimes': files('test_lifetimes.c'),
  'predictor': files('test_predictor.c'),
  'quantized': files('test_quantized.c'),
}
