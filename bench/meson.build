# The programs that ./dev bench times. turns.h says how it talks to them.
turns_dep = declare_dependency(
  link_with: static_library('turns', 'turns.c', dependencies: command_parts_dep),
  dependencies: command_parts_dep,
)
executable('time_nettransform', 'time_nettransform.c', dependencies: turns_dep)
executable('time_onnx_runtime', 'time_onnx_runtime.c', dependencies: [turns_dep, dl_dep])
executable('time_peak', 'time_peak.c', c_args: '-ffp-contract=fast', dependencies: turns_dep)
executable('http_load', 'http_load.c', dependencies: command_parts_dep)
