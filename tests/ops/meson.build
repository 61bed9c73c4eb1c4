test_programs += {
  'ops': files(
    'formula.c',
    'suite.c',
    'test_checks.c',
    'test_convert.c',
    'test_kernels.c',
    'test_symbols.c',
  ),
}
