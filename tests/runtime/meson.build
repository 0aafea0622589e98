test_sources = files(
  'cpu_quota_test.cc',
  'graph_test.cc',
  'interpreter_test.cc',
  'kernels_test.cc',
  'memory_test.cc',
)
