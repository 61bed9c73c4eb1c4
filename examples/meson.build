digits_model = files('digits.onnx')
digits_input = files('digits_input.npy')

embed_example = executable('embed', 'embed.c', dependencies: nettransform_dep)
test('example_embed', embed_example, args: digits_model)

custom_op_example = executable('custom_op', 'custom_op.c', dependencies: nettransform_dep)
test('example_custom_op', custom_op_example)

dense_plugin = shared_module(
  'dense',
  'custom_backend.c',
  name_prefix: '',
  include_directories: public_include,
  dependencies: m_dep,
)
run_plugin_example = executable('run_plugin', 'run_plugin.c', dependencies: nettransform_dep)
test('example_custom_backend', run_plugin_example, args: [dense_plugin, digits_model, digits_input])
