foreach name : ['caffe2', 'onnx']
  core_sources += custom_target(
    name + '_messages',
    input: name + '.proto',
    output: ['@BASENAME@.pb-c.c', '@BASENAME@.pb-c.h'],
    command: [
      protoc_c,
      '--proto_path=' + meson.current_source_dir(),
      '--c_out=@OUTDIR@',
      meson.current_source_dir() / name + '.proto',
    ],
  )
endforeach

core_sources += files(
  'caffe2_hints.c',
  'caffe2_read.c',
  'caffe2_tensor.c',
  'caffe2_write.c',
  'caffe2_write_cut.c',
  'caffe2_write_init.c',
  'caffe2_write_shapes.c',
  'data_files.c',
  'identify.c',
  'input.c',
  'markers.c',
  'net_file.c',
  'npy.c',
  'onnx_container.c',
  'onnx_file.c',
  'onnx_from_caffe2.c',
  'onnx_read.c',
  'onnx_sparse.c',
  'onnx_tensor.c',
  'onnx_write.c',
  'onnx_write_graph.c',
  'output.c',
  'pack.c',
  'placeholders.c',
  'reader.c',
  'tensor_file.c',
  'text_names.c',
  'text_scan.c',
  'unpack.c',
  'wire.c',
  'writer.c',
)

if get_option('minimal')
  core_sources += files('left_out.c')
else
  core_sources += files('export.c', 'export_builder.c', 'export_expand.c', 'export_node.c')
  core_sources += files('text_read.c', 'text_write.c')
endif
