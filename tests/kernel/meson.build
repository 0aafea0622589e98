test_sources = files(
  'code_quality.cc',
  'operations.cc',
  'program.cc',
  'random_programs.cc',
)
