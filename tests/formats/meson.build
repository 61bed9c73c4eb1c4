foreach topic : ['cuts', 'damage', 'export', 'external', 'load', 'pack', 'save', 'tensor_files', 'text']
  test_programs += {'formats_' + topic: files('samples.c', 'test_' + topic + '.c')}
endforeach

# tests/conformance drives this one.
executable('resave', 'resave.c', dependencies: nettransform_dep)
