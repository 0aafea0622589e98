test_sources = files(
  'code_quality.cc',
)
