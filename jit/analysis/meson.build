compiler_sources += files(
  'domain.cc',
  'intervals.cc',
  'queries.cc',
  'work.cc',
)
