core_sources += files(
  'cases.c',
  'check.c',
  'form.c',
  'sample.c',
  'trial.c',
  'trial_net.c',
)
