# Built in any case, so that the compiler and the linters see it.
shared_module(
  'support',
  'support.c',
  name_prefix: '',
  include_directories: public_include,
  gnu_symbol_visibility: 'hidden',
  install: is_wheel,
  install_dir: library_dir,
)
if not is_wheel
  subdir_done()
endif

python_installation.install_sources(
  files(
    'nettransform/__init__.py',
    'nettransform/__main__.py',
    'nettransform/_arrays.py',
    'nettransform/_c.py',
    'nettransform/_context.py',
    'nettransform/_errors.py',
    'nettransform/_net.py',
    'nettransform/_predictor.py',
    'nettransform/_report.py',
    'nettransform/_structs.py',
    'nettransform/backend.py',
    'nettransform/onnx_backend.py',
    'nettransform/onnxifi.py',
    'nettransform/py.typed',
  ),
  subdir: 'nettransform',
)
