frontend_sources += files(
  'apply.cc',
  'content.cc',
  'dynamic_sizes.cc',
  'indexing.cc',
  'masks.cc',
  'tensor.cc',
  'tree.cc',
)
