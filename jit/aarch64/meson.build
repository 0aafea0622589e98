backend_sources += files(
  'constraints.cc',
  'emitter.cc',
  'general.cc',
  'target.cc',
  'vector.cc',
)
