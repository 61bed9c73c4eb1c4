test_programs += {
  'bound_shapes': files('test_bound_shapes.c'),
  'cut': files('test_cut.c'),
  'groups': files('test_groups.c'),
  'merge_fp16': files('test_merge_fp16.c'),
  'nested': files('test_nested.c'),
  'pass_options': files('test_options.c'),
  'placement': files('test_placement.c'),
  'random_cuts': files('test_random_cuts.c'),
  'several_backends': files('test_several_backends.c'),
  'shapes': files('test_shapes.c'),
  'split_sparse': files('test_split_sparse.c'),
  'traffic': files('test_traffic.c'),
}
