test_sources = files(
  'accuracy_test.cc',
  'exact_test.cc',
  'kernel.cc',
)

# Takes minutes, so it is built and run on request. docs/accuracy.md has the command.
executable('every_f32', 'kernel.cc', 'sweep_test.cc', override_options: ['optimization=3'], build_by_default: false,
  cpp_args: '-fno-trapping-math', dependencies: [layer_dep, test_main_dep])
