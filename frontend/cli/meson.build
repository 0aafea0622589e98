cli_sources = files(
)

if cli_sources.length() > 0
  gyre_command = executable('gyre', cli_sources,
    kwargs: layer_options,
    cpp_args: '-DGYRE_VERSION="@0@"'.format(meson.project_version()),
    dependencies: [base_dep, gyre_onnx_dep, cli11_dep],
    install: true,
    install_rpath: '$ORIGIN/..' / get_option('libdir'),
  )
endif
