# Builds check for a POSIX system, where it needs none of its replacement functions.
project(
  'check',
  'c',
  version: '0.15.2',
  license: 'LGPL-2.1-or-later',
  default_options: ['warning_level=0', 'werror=false'],
)

version = meson.project_version().split('.')
configure_file(
  input: 'src/check.h.in',
  output: 'check.h',
  configuration: {
    'CHECK_MAJOR_VERSION': version[0],
    'CHECK_MINOR_VERSION': version[1],
    'CHECK_MICRO_VERSION': version[2],
    'ENABLE_SUBUNIT': 0,
    'HAVE_FORK': 1,
  },
)

features = configuration_data()
foreach feature : [
  'DECL_ALARM', 'DECL_LOCALTIME_R', 'DECL_STRDUP', 'DECL_STRSIGNAL', 'FORK', 'GETLINE', 'GETPID',
  'GETTIMEOFDAY', 'LIBRT', 'MALLOC', 'MKSTEMP', 'PTHREAD', 'REALLOC', 'SIGACTION', 'SNPRINTF', 'STDARG_H',
  'STDINT_H', 'SYS_TIME_H', 'SYS_WAIT_H', 'UNISTD_H', 'VSNPRINTF',
]
  features.set('HAVE_' + feature, 1)
endforeach
configure_file(output: 'config.h', configuration: features)
add_project_arguments('-D_GNU_SOURCE', '-DHAVE_CONFIG_H', language: 'c')

sources = ['src/check.c']
foreach part : ['error', 'list', 'log', 'msg', 'pack', 'print', 'run', 'str']
  sources += 'src/check_@0@.c'.format(part)
endforeach

cc = meson.get_compiler('c')
system_deps = [dependency('threads'), cc.find_library('m'), cc.find_library('rt', required: false)]
meson.override_dependency(
  'check',
  declare_dependency(
    link_with: static_library('check', sources, dependencies: system_deps),
    include_directories: include_directories('.', is_system: true),
    dependencies: system_deps,
  ),
)
