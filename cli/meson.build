gyre_command = executable('gyre', 'inputs.cc', 'main.cc', 'model_commands.cc', 'npz.cc', 'test_command.cc',
  kwargs: layer_options,
  cpp_args: '-DGYRE_VERSION="@0@"'.format(meson.project_version()),
  dependencies: [base_dep, gyre_onnx_dep, cli11_dep, zip_dep],
  override_options: 'optimization=0',  # nothing here is hot, and CLI11 takes a minute to optimise
  install: true,
  install_rpath: '$ORIGIN/..' / get_option('libdir'),
)
