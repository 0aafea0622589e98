compiler_sources += files(
  'algebra.cc',
  'bounder.cc',
  'control.cc',
  'indexing.cc',
  'movement.cc',
  'reshapes.cc',
  'sizes.cc',
)
