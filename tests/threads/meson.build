test_sources = files(
  'function_threads_test.cc',
  'parallel_sections.cc',
)
