backend_sources += files(
  'constraints.cc',
  'emitter.cc',
  'general.cc',
  'vector.cc',
)
