frontend_sources += files(
  'effects.cc',
  'state.cc',
)
