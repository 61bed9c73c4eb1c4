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

more_sources = {'run': ['mutate.c']} + (has_server ? {'request': server_sources} : {})
foreach name : fuzz_targets
  sources = [name + '.c', more_sources.get(name, [])]
  if not get_option('fuzzers')
    static_library('fuzz_' + name, sources, include_directories: fuzz_includes, dependencies: fuzz_deps)
    continue
  endif
  executable(
    'fuzz_' + name,
    ['fuzz.c', sources],
    include_directories: fuzz_includes,
    link_with: [command_parts, library_for_tests],
    link_args: '-fsanitize=fuzzer',
    dependencies: fuzz_deps,
  )
endforeach
