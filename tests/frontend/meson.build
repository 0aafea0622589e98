test_sources = files(
  'effects_test.cc',
  'function_test.cc',
  'functional_test.cc',
  'imperative_test.cc',
  'nests_test.cc',
  'tensor_test.cc',
  'unseen_test.cc',
)
