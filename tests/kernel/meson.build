test_sources = files(
  'builder.cc',
  'code_quality.cc',
  'machine.cc',
  'operations.cc',
  'program.cc',
  'random_programs.cc',
)
