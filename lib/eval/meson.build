core_sources += files(
  'bind.c',
  'control.c',
  'control_ops.c',
  'custom_ops.c',
  'fold.c',
  'init_net.c',
  'limits.c',
  'liveness.c',
  'lowered.c',
  'work.c',
)
