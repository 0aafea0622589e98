cmake = import('cmake')
cmake.write_basic_package_version_file(name: 'gyre', version: meson.project_version(), compatibility: 'SameMinorVersion')
cmake.configure_package_config_file(
  name: 'gyre',
  input: 'gyreConfig.cmake.in',
  configuration: {
    'libdir': get_option('libdir'),
    'includedir': get_option('includedir'),
    'version': meson.project_version(),
    'abi_version': abi_version,
    'with_onnx': with_onnx.to_int(),
  },
)
