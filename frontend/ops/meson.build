frontend_sources += files(
  'convolution.cc',
  'creation.cc',
  'derived.cc',
  'elementwise.cc',
  'gather.cc',
  'linalg.cc',
  'manipulation.cc',
  'random.cc',
  'reductions.cc',
  'sorting.cc',
  'support.cc',
)
