# localedef comes with the C library. It exits with 1 to warn of the categories that the source leaves out.
run_command(
  find_program('localedef', native: true),
  '--force',
  '--quiet',
  ['-f', files('ascii.charmap')],
  ['-i', files('comma.locale')],
  meson.current_build_dir() / 'comma',
  check: false,
)

test_support = static_library(
  'test_support',
  files('allocator.c', 'backend.c', 'fixture.c', 'main.c', 'parse_op.c', 'random_graph.c', 'simulated_device.c'),
  c_args: '-DLOCALE_FOLDER="@0@"'.format(meson.current_build_dir()),
  include_directories: [public_include, private_include],
  dependencies: [check_dep, core_deps],
)
