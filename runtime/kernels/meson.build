runtime_sources += files(
  'cast.cc',
  'elementwise.cc',
  'indexing.cc',
  'rearrange.cc',
  'reduce.cc',
)
