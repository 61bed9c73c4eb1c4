project(
  'nettransform',
  'c',
  version: '0.1.0',
  meson_version: '>=1.0.0',
  default_options: ['c_std=c11', 'warning_level=3', 'buildtype=release', 'default_library=both'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  cc.get_supported_arguments(
    '-Wshadow',
    '-Wstrict-prototypes',
    '-Wmissing-prototypes',
    '-Wvla',
    '-Wformat=2',
    '-Wundef',
  ),
  language: 'c',
)

m_dep = cc.find_library('m', required: false)
dl_dep = cc.find_library('dl', required: false)
threads_dep = dependency('threads')

# These come from the system, or else from the wraps in subprojects/.
protobuf_c_dep = dependency('libprotobuf-c')
protoc_c = find_program('protoc-c', native: true, required: false)
if not protoc_c.found()
  protoc_c = subproject('protobuf-c').get_variable('protoc_c')
endif
# uthash has no pkg-config file, so the system's is known by its header.
wrap_uthash = get_option('wrap_mode') == 'forcefallback' or 'uthash' in get_option('force_fallback_for')
if cc.has_header('uthash.h') and not wrap_uthash
  uthash_dep = declare_dependency()
else
  uthash_dep = dependency('uthash')
endif

plugin_dir = get_option('libdir') / 'nettransform'

public_include = include_directories('include')
private_include = include_directories('.', 'lib')

# Each folder adds to these. docs/architecture.md says what the layers hold.
core_sources = []
core_archives = []
subdir('lib/base')
subdir('lib/ir')
subdir('lib/ops')
subdir('lib/lower')
subdir('lib/eval')
subdir('lib/formats')
subdir('lib/backend')
subdir('passes')
subdir('lib/runtime')
subdir('backends/cpu')
subdir('lib/api')
subdir('lib/check')
subdir('lib/verify')

core_deps = [m_dep, dl_dep, threads_dep, protobuf_c_dep, uthash_dep]
libnettransform = library(
  'nettransform',
  core_sources,
  include_directories: [public_include, private_include],
  dependencies: core_deps,
  link_whole: core_archives,
  gnu_symbol_visibility: 'hidden',
  version: meson.project_version(),
  install: true,
)
nettransform_dep = declare_dependency(link_with: libnettransform, include_directories: public_include)
meson.override_dependency('nettransform', nettransform_dep)

install_subdir('include/nettransform', install_dir: get_option('includedir'))
import('pkgconfig').generate(
  libnettransform,
  description: 'Cuts Caffe2 and ONNX nets for accelerator backends, and runs them',
)

subdir('backends/onnxifi')
subdir('backends/opencl')

if get_option('tools')
  subdir('tools')
  subdir('bench')
endif
if get_option('examples')
  subdir('examples')
endif
subdir('tests')
