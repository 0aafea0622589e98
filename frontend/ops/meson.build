frontend_sources += files(
  'creation.cc',
  'elementwise.cc',
  'gather.cc',
  'manipulation.cc',
  'random.cc',
  'reductions.cc',
  'support.cc',
)
