import('pkgconfig').generate(
  libnettransform,
  description: 'Cuts Caffe2 and ONNX nets for accelerator backends, and runs them',
  variables: {'plugindir': '${libdir}/nettransform'},
)

cmake_values = {
  'version': meson.project_version(),
  'includedir_from_libdir': prefix_from['libdir'] / get_option('includedir'),
  'system_protobuf_c': protobuf_c_dep.type_name() == 'internal' ? '' : 'protobuf-c',
}
foreach name : ['nettransform-config.cmake', 'nettransform-config-version.cmake']
  configure_file(
    input: name + '.in',
    output: name,
    format: 'cmake@',
    configuration: cmake_values,
    install_dir: get_option('libdir') / 'cmake/nettransform',
  )
endforeach

if get_option('tools')
  install_man('nettransform.1')
endif
