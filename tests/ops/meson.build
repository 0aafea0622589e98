test_sources = files(
  'arithmetic_test.cc',
  'composed_test.cc',
  'gather_test.cc',
  'lengths_test.cc',
  'shapes_test.cc',
)
