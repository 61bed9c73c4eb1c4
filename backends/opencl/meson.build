opencl_dep = dependency('OpenCL', required: get_option('opencl'))
clblast_dep = dependency('clblast', version: '>=1.5', required: get_option('opencl'))
has_opencl = opencl_dep.found() and clblast_dep.found()
if not has_opencl
  subdir_done()
endif

opencl_kernels = custom_target(
  'opencl_kernels',
  input: files(
    'kernels/common.cl',
    'kernels/copy.cl',
    'kernels/elementwise.cl',
    'kernels/epilogue.cl',
    'kernels/gather.cl',
    'kernels/geometry.h',
    'kernels/grouped_conv.cl',
    'kernels/normalize.cl',
    'kernels/pool.cl',
    'kernels/reduce.cl',
    'kernels/softmax.cl',
    'kernels/unfold.cl',
  ),
  output: ['kernel_sources.c', 'kernel_sources.h'],
  command: [find_program('python3'), files('embed_kernels.py'), '@OUTPUT@', '@INPUT@'],
)

opencl_plugin = shared_module(
  'opencl',
  opencl_kernels,
  files(
    'base.c',
    'chain.c',
    'compile.c',
    'device/blas.c',
    'device/buffers.c',
    'device/choose.c',
    'device/costs.c',
    'device/instance.c',
    'device/kernel.c',
    'device/options.c',
    'fuse.c',
    'ops/elementwise.c',
    'ops/move.c',
    'ops/product.c',
    'ops/rows.c',
    'ops/shapes.c',
    'ops/table.c',
    'ops/window.c',
    'plan.c',
    'plugin.c',
    'record.c',
    'run.c',
    'saved.c',
  ),
  name_prefix: '',
  c_args: '-DNT_CL_VERSION="@0@"'.format(meson.project_version()),
  include_directories: [public_include, include_directories('../..')],
  dependencies: [opencl_dep, clblast_dep, threads_dep],
  # A driver's threads outlive every context, and one may still be returning from our callback.
  link_args: '-Wl,-z,nodelete',
  gnu_symbol_visibility: 'hidden',
  install: true,
  install_dir: plugin_dir,
)
