test_sources = files(
  'accuracy_test.cc',
  'exact_test.cc',
  'kernel.cc',
)
