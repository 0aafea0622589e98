# Shared with the fuzzer.
differential_sources = files(
  'differential.cc',
  'guarded_memory.cc',
  'random_data.cc',
)
test_sources = differential_sources + files(
  'element_loops_test.cc',
  'copies_test.cc',
  'every_op_test.cc',
  'executable_memory_test.cc',
  'lengths_test.cc',
  'long_kernels_test.cc',
  'plans_test.cc',
  'regressions_test.cc',
  'routines_test.cc',
  'sketch.cc',
  'sorting_test.cc',
  'special_cases_test.cc',
  'split_loops_test.cc',
  'structure_test.cc',
  'windows_test.cc',
)
