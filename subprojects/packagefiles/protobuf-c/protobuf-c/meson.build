# A build file of its own, because the generator includes this header as <protobuf-c/protobuf-c.pb.h>.
options_sources = custom_target(
  input: 'protobuf-c.proto',
  output: ['protobuf-c.pb.cc', 'protobuf-c.pb.h'],
  command: [
    protoc,
    '--proto_path=' + meson.project_source_root(),
    '--proto_path=' + protobuf_dep.get_variable('includedir'),
    '--cpp_out=' + meson.project_build_root(),
    meson.current_source_dir() / 'protobuf-c.proto',
  ],
)
