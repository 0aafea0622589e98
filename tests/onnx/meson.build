python = find_program('python3')
test('onnx_nodes', python,
  args: [files('node_tests.py'), gyre_command, '/usr/share/libonnx-testdata/data/node'],
  timeout: 600,
)
