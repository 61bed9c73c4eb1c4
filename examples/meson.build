digits_model = files('digits.onnx')
digits_input = files('digits_input.npy')

embed_example = executable('embed', 'embed.c', dependencies: nettransform_dep)
test('example_embed', embed_example, args: digits_model)

custom_op_example = executable('custom_op', 'custom_op.c', dependencies: nettransform_dep)
test('example_custom_op', custom_op_example)

custom_backend_example = executable(
  'custom_backend',
  'custom_backend.c',
  dependencies: [nettransform_dep, m_dep],
)
test('example_custom_backend', custom_backend_example, args: [digits_model, digits_input])
