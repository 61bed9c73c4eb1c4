test_support = static_library(
  'test_support',
  files('allocator.c', 'backend.c', 'fixture.c', 'main.c', 'parse_op.c', 'simulated_device.c'),
  include_directories: [public_include, private_include],
  dependencies: [check_dep, core_deps],
)
