test_sources = files(
  'derivatives_test.cc',
  'effects_test.cc',
  'function_test.cc',
  'functional_test.cc',
  'imperative_test.cc',
  'nests_test.cc',
  'small_stack_test.cc',
  'tensor_test.cc',
  'unseen_test.cc',
)
