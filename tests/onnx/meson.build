text_model_dep = declare_dependency(
  link_with: static_library('text_model', 'text_model.cc',
    dependencies: [base_dep, onnx_proto_classes_dep],
    override_options: 'optimization=0',
  ),
  dependencies: [base_dep, cpp.find_library('onnx'), onnx_proto_classes_dep],
)

test_sources = files(
  'features_test.cc',
  'import_test.cc',
  'npy_test.cc',
  'refusal_test.cc',
  'save_test.cc',
  'specification_test.cc',
  'support.cc',
  'trees_test.cc',
)
test_deps = [gyre_onnx_dep, text_model_dep, test_main_dep]
if get_option('benchmarks').enabled()
  test_sources += files('workloads_test.cc')
  test_deps += workloads_dep
endif
test_onnx = executable('test_onnx', test_sources,
  cpp_args: '-DGYRE_TEST_FOLDER="@0@"'.format(meson.current_source_dir()),
  dependencies: test_deps,
  override_options: 'optimization=0',  # the time goes into compiling the tests, not into running them
)
test('onnx', test_onnx, timeout: 600)

python = find_program('python3')
write_model = executable('write_model', 'write_model.cc', dependencies: text_model_dep)
test('command', python, args: [files('command_test.py'), gyre_command, write_model], timeout: 600)
test('onnx_nodes', python,
  args: [files('node_tests.py'), gyre_command, '/usr/share/libonnx-testdata/data/node'],
  timeout: 600,
)
if get_option('examples')
  test('example_speech', python, args: [files('speech_test.py'), speech_example, write_model], timeout: 120)
endif

if get_option('libfuzzer')
  foreach name : ['fuzz_model', 'fuzz_npy']
    executable(name, name + '.cc', link_args: '-fsanitize=fuzzer', include_directories: '../..',
      dependencies: [gyre_onnx_dep, dependency('threads')])
  endforeach
endif
