test_sources = files(
  'arithmetic_test.cc',
  'complex_test.cc',
  'composed_test.cc',
  'gather_test.cc',
  'integers_test.cc',
  'lengths_test.cc',
  'linalg_test.cc',
  'rounding_test.cc',
  'shapes_test.cc',
)
