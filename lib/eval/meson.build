core_sources += files(
  'bind.c',
  'fold.c',
  'init_net.c',
  'lowered.c',
)
