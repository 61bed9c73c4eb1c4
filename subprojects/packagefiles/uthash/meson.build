project('uthash', 'c', version: '2.3.0', license: 'BSD-1-Clause')

meson.override_dependency(
  'uthash',
  declare_dependency(include_directories: include_directories('src', is_system: true)),
)
