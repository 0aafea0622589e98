compiler_sources += files(
  'affine.cc',
  'domain.cc',
  'intervals.cc',
  'queries.cc',
  'work.cc',
)
