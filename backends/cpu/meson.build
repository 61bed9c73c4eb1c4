core_sources += files(
  'arena.c',
  'cpu.c',
  'isa.c',
  'plan/activations.c',
  'plan/attention.c',
  'plan/chain_code.c',
  'plan/chain_nodes.c',
  'plan/chains.c',
  'plan/compile.c',
  'plan/fusion.c',
  'plan/gelu.c',
  'plan/layout.c',
  'plan/liveness.c',
  'plan/match.c',
  'plan/memory.c',
  'plan/merge.c',
  'plan/patterns.c',
  'plan/precompute.c',
  'plan/prepare.c',
  'plan/quantized.c',
  'plan/select.c',
  'plan/trail.c',
  'plan/weights.c',
  'run.c',
  'step.c',
  'steps/affine.c',
  'steps/attention.c',
  'steps/bag_forms.c',
  'steps/bags.c',
  'steps/bottleneck.c',
  'steps/chain.c',
  'steps/chain_integers.c',
  'steps/concat.c',
  'steps/conv.c',
  'steps/conv_depthwise.c',
  'steps/conv_direct.c',
  'steps/conv_staged.c',
  'steps/conv_winograd.c',
  'steps/dense.c',
  'steps/gather.c',
  'steps/generate.c',
  'steps/image_mean.c',
  'steps/int8_elementwise.c',
  'steps/int8_layer.c',
  'steps/int8_pack.c',
  'steps/int8_pool.c',
  'steps/int8_select.c',
  'steps/int8_spill.c',
  'steps/interaction.c',
  'steps/layer.c',
  'steps/masks.c',
  'steps/matmul.c',
  'steps/normalize.c',
  'steps/pad.c',
  'steps/padding.c',
  'steps/pointwise.c',
  'steps/pool.c',
  'steps/product.c',
  'steps/quantize.c',
  'steps/reduce.c',
  'steps/reference.c',
  'steps/shuffle.c',
  'steps/slice.c',
  'steps/softmax.c',
  'steps/strided.c',
  'steps/tiling.c',
  'steps/transpose.c',
  'steps/view.c',
  'steps/walk.c',
  'steps/window.c',
)

# The kernels are compiled once for each instruction set; kernels/variant.h explains the definitions. They are
# optimised in every build, since they depend on inlining to be of any use.
cpu_kernel_sources = files(
  'kernels/activation.c',
  'kernels/attention.c',
  'kernels/bags.c',
  'kernels/depthwise.c',
  'kernels/elementwise.c',
  'kernels/gemm.c',
  'kernels/pack.c',
  'kernels/pixels.c',
  'kernels/reduce.c',
  'kernels/rows.c',
  'kernels/table.c',
  'kernels/window.c',
  'kernels/winograd.c',
)
cpu_kernel_args = ['-ffp-contract=fast']
cpu_kernel_options = ['optimization=2']
if get_option('b_sanitize') != 'none'
  cpu_kernel_args += '-DNT_CPU_SANITIZED'
endif

cpu_variants = {'baseline': {'lanes': 4, 'panel_vectors': 2, 'args': []}}
if host_machine.cpu_family() == 'x86_64'
  cpu_variants += {
    'avx2': {'lanes': 8, 'panel_vectors': 2, 'args': ['-mavx2', '-mfma']},
    'avx512': {'lanes': 16, 'panel_vectors': 4, 'args': ['-mavx512f', '-mfma']},
  }
elif host_machine.cpu_family() == 'aarch64'
  cpu_variants += {'neon': {'lanes': 4, 'panel_vectors': 4, 'args': []}}
endif

foreach name, variant : cpu_variants
  core_archives += static_library(
    'cpu_kernels_' + name,
    cpu_kernel_sources,
    c_args: [
      cpu_kernel_args,
      variant['args'],
      '-DNT_CPU_VARIANT=' + name,
      '-DNT_CPU_LANES=@0@'.format(variant['lanes']),
      '-DNT_CPU_PANEL_VECTORS=@0@'.format(variant['panel_vectors']),
    ],
    include_directories: private_include,
    override_options: cpu_kernel_options,
    gnu_symbol_visibility: 'hidden',
    pic: true,
  )
endforeach

# The kernels for 8-bit levels come in more variants, each with the vectors of one above. They round every operation.
cpu_int8_variants = {'baseline': {'vectors': 'baseline', 'args': []}}
if host_machine.cpu_family() == 'x86_64'
  cpu_int8_variants += {
    'avx2': {'vectors': 'avx2', 'args': []},
    'avx2pairs': {'vectors': 'avx2', 'args': ['-DNT_CPU_PAIRS']},
    'avxvnni': {'vectors': 'avx2', 'args': ['-mavxvnni']},
    'avx512': {'vectors': 'avx512', 'args': ['-mavx512bw', '-mavx512vl']},
    'avx512vnni': {'vectors': 'avx512', 'args': ['-mavx512bw', '-mavx512vl', '-mavx512vnni']},
  }
elif host_machine.cpu_family() == 'aarch64'
  cpu_int8_variants += {
    'neon': {'vectors': 'neon', 'args': []},
    'neondot': {'vectors': 'neon', 'args': ['-march=armv8.2-a+dotprod']},
  }
endif

foreach name, variant : cpu_int8_variants
  vectors = cpu_variants[variant['vectors']]
  core_archives += static_library(
    'cpu_int8_kernels_' + name,
    files('kernels/int8/levels.c', 'kernels/int8/multiply.c'),
    c_args: [
      cpu_kernel_args,
      '-ffp-contract=off',
      vectors['args'],
      variant['args'],
      '-DNT_CPU_VARIANT=' + name,
      '-DNT_CPU_LANES=@0@'.format(vectors['lanes']),
      '-DNT_CPU_PANEL_VECTORS=@0@'.format(vectors['panel_vectors']),
    ],
    include_directories: private_include,
    override_options: cpu_kernel_options,
    gnu_symbol_visibility: 'hidden',
    pic: true,
  )
endforeach
