test_sources = files(
)

if test_sources.length() > 0
  test('onnx', executable('test_onnx', test_sources, dependencies: [onnx_dep, test_main_dep]), timeout: 600)
endif
