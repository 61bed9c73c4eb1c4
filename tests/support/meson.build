test_support = static_library(
  'test_support',
  files('main.c'),
  include_directories: [public_include, private_include],
  dependencies: [check_dep, core_deps],
)
