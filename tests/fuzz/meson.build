# Each is a program in a build with -Dfuzzers=true. Other builds only compile them, so that they don't rot.
fuzz_targets = ['hints', 'load', 'run', 'tensor'] + (has_server ? ['request'] : [])
fuzz_includes = [public_include, private_include, include_directories('../../tools')]
fuzz_deps = [core_deps, has_server ? server_deps : []]

executable(
  'write_nets',
  ['fuzz.c', 'write_nets.c', '../support/random_graph.c'],
  include_directories: fuzz_includes,
  link_with: library_for_tests,
  dependencies: core_deps,
)

foreach name : fuzz_targets
  if not get_option('fuzzers')
    static_library('fuzz_' + name, name + '.c', include_directories: fuzz_includes, dependencies: fuzz_deps)
    continue
  endif
  executable(
    'fuzz_' + name,
    ['fuzz.c', name + '.c', name == 'request' ? server_sources : []],
    include_directories: fuzz_includes,
    link_with: [command_parts, library_for_tests],
    link_args: '-fsanitize=fuzzer',
    dependencies: fuzz_deps,
  )
endforeach
