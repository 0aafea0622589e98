runtime_sources += files(
  'array.cc',
  'list.cc',
  'memory.cc',
  'scratch.cc',
  'shared_constants.cc',
)
