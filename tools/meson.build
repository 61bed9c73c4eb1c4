# All but main() and the server, for the programs in bench/ to share.
command_parts = static_library(
  'command_parts',
  files(
    'backend_flag.c',
    'caffe2_guesses.c',
    'command_backends.c',
    'command_bench.c',
    'command_check_backend.c',
    'command_inspect.c',
    'command_run.c',
    'command_transform.c',
    'command_tune.c',
    'command_verify.c',
    'compile_flags.c',
    'console.c',
    'flags.c',
    'help.c',
    'inputs.c',
    'job.c',
    'json.c',
    'made_up.c',
    'number.c',
    'outputs.c',
    'profile_json.c',
    'profile_tables.c',
    'profile_view.c',
    'progress.c',
    'quantize_flag.c',
    'stopwatch.c',
    'summary.c',
    'tally.c',
    'text.c',
    'tune_search.c',
    'unsupported.c',
    'verdict.c',
    'warnings.c',
    'whole_file.c',
    'work_summary.c',
  ),
  dependencies: [nettransform_dep.partial_dependency(includes: true), uthash_dep],
)
command_parts_dep = declare_dependency(
  link_with: command_parts,
  include_directories: '.',
  dependencies: [nettransform_dep, m_dep, uthash_dep],
)

subdir('serve')
nettransform_command = executable(
  'nettransform',
  ['command_serve.c', 'main.c', server_sources],
  dependencies: [command_parts_dep, server_deps],
  install: true,
  install_dir: command_dir,
  install_rpath: '$ORIGIN' / (is_wheel ? '..' : prefix_from['bindir'] / get_option('libdir')),
)
meson.override_find_program('nettransform', nettransform_command)

subdir('onnxifi')
