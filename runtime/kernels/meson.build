runtime_sources += files(
  'cast.cc',
  'elementwise.cc',
  'indexing.cc',
  'positions.cc',
  'rearrange.cc',
  'reduce.cc',
  'sort.cc',
)
