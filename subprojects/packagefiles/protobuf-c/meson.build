project(
  'protobuf-c',
  'c',
  version: '1.4.1',
  license: 'BSD-2-Clause',
  default_options: ['warning_level=0', 'werror=false'],
)

# Static and hidden, so that it ends up inside the library that uses it and exports nothing.
runtime = static_library(
  'protobuf-c',
  'protobuf-c/protobuf-c.c',
  c_args: host_machine.endian() == 'big' ? ['-DWORDS_BIGENDIAN'] : [],
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
# Not an override, which would clash with a system library when only the generator is wanted.
runtime_dep = declare_dependency(
  link_with: runtime,
  include_directories: include_directories('.', is_system: true),
)

# The code generator is C++ on top of Google's protobuf, so an installed one is preferred.
protoc_c = find_program('protoc-c', native: true, required: false)
if not protoc_c.found()
  protoc = find_program('protoc', native: true, required: false)
  protobuf_dep = dependency('protobuf', version: '<3.22', native: true, required: false)
  if not protoc.found() or not protobuf_dep.found()
    error(
      'protoc-c is not installed, and building it needs protobuf 3.21 or older. On Debian, install',
      'protobuf-c-compiler, or else g++, protobuf-compiler and libprotoc-dev.',
    )
  endif
  add_languages('cpp', native: true)
  subdir('protobuf-c')

  generator_sources = ['protoc-c/main.cc']
  foreach part : [
    'bytes_field', 'enum', 'enum_field', 'extension', 'field', 'file', 'generator', 'helpers', 'message',
    'message_field', 'primitive_field', 'service', 'string_field',
  ]
    generator_sources += 'protoc-c/c_@0@.cc'.format(part)
  endforeach

  protoc_c = executable(
    'protoc-c',
    generator_sources,
    options_sources,
    cpp_args: '-DPACKAGE_STRING="protobuf-c @0@"'.format(meson.project_version()),
    include_directories: 'protobuf-c',
    link_args: '-lprotoc', # it has no pkg-config file
    dependencies: protobuf_dep,
    native: true,
  )
endif
