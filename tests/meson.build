tests = get_option('tests').require(not get_option('minimal'), error_message: 'they need a full build')
check_dep = dependency('check', required: tests)
if not check_dep.found()
  subdir_done()
endif

subdir('conformance')

# Tests reach hidden symbols, so they link the library's objects rather than the library.
library_for_tests = static_library(
  'nettransform_for_tests',
  objects: libnettransform.extract_all_objects(recursive: true),
  link_whole: core_archives,
)

# Each folder adds 'name': files(...) to this. A program defines test_suite(); see support/suite.h.
test_programs = {}
test_libraries = {} # by the same name, for a program that links to more
foreach folder : ['support', 'base', 'ir', 'ops', 'lower', 'formats', 'passes', 'runtime', 'cpu', 'check', 'verify', 'reliability', 'plugins', 'tools']
  subdir(folder)
endforeach

subdir('compatibility')
subdir('onnxifi_backend')
subdir('opencl')
if get_option('tools')
  subdir('fuzz')
endif

foreach name, sources : test_programs
  program = executable(
    'test_' + name,
    sources,
    include_directories: [public_include, private_include],
    link_with: [test_libraries.get(name, []), test_support, library_for_tests],
    dependencies: [check_dep, core_deps],
  )
  test(name, program, timeout: 300)
endforeach
