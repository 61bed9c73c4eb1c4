test_programs += {
  'async': files('test_async.c'),
  'concurrency': files('test_concurrency.c'),
  'containers': files('test_containers.c'),
  'custom_ops': files('test_custom_ops.c'),
  'device': files('test_device.c'),
  'fixed_shapes': files('test_fixed_shapes.c'),
  'lifetimes': files('test_lifetimes.c'),
  'padding': files('test_padding.c'),
  'predictor': files('test_predictor.c'),
  'program_cache': files('test_program_cache.c'),
  'quantized': files('test_quantized.c'),
}
