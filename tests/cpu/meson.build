# AVX-512's vector width and tiles without its instructions, so that they are tested on every processor.
wide_kernels = static_library(
  'cpu_kernels_wide',
  cpu_kernel_sources,
  c_args: [
    cpu_kernel_args,
    cc.get_supported_arguments('-Wno-psabi'),
    '-DNT_CPU_VARIANT=wide',
    '-DNT_CPU_LANES=16',
    '-DNT_CPU_PANEL_VECTORS=4',
  ],
  include_directories: private_include,
  override_options: ['optimization=1'],
)

cpu_trials = static_library(
  'cpu_trials',
  files('spy.c', 'trial.c'),
  include_directories: [public_include, private_include],
  link_with: wide_kernels,
  dependencies: [check_dep, core_deps],
)

cpu_tests = [
  'activations',
  'attention',
  'bags',
  'chains',
  'conv',
  'dense',
  'elementwise',
  'images',
  'indexing',
  'int8',
  'planning',
  'random_nets',
  'transformer',
]
foreach name : cpu_tests
  test_programs += {'cpu_' + name: files(name + '.c')}
  test_libraries += {'cpu_' + name: cpu_trials}
endforeach
