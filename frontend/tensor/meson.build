frontend_sources += files(
  'apply.cc',
  'content.cc',
  'indexing.cc',
  'tensor.cc',
  'tree.cc',
)
