test_programs += {
  'core_graph': files('test_core_graph.c'),
  'dim': files('test_dim.c'),
  'hints': files('test_hints.c'),
  'net': files('test_net.c'),
  'tensor': files('test_tensor.c'),
}
