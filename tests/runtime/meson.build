test_sources = files(
  'graph_test.cc',
  'interpreter_test.cc',
  'kernels_test.cc',
  'memory_test.cc',
)
