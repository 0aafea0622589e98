test_sources = differential_sources + files(
  'arithmetic.cc',
  'control.cc',
  'element_loops.cc',
  'facts.cc',
  'fuzz_test.cc',
  'generator.cc',
  'imperative_test.cc',
  'judge.cc',
  'lengths_test.cc',
  'movement.cc',
  'rounding_test.cc',
  'shrink.cc',
)
