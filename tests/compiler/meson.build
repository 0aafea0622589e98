test_sources = files(
  'stages_test.cc',
)
