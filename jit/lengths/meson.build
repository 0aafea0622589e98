compiler_sources += files(
  'algebra.cc',
  'bounder.cc',
  'control.cc',
  'indexing.cc',
  'maps.cc',
  'movement.cc',
  'reshapes.cc',
  'sizes.cc',
)
