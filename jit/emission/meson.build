compiler_sources += files(
  'arena.cc',
  'call.cc',
  'emission.cc',
  'place.cc',
  'register_layout.cc',
)
