backend_sources += files(
  'constraints.cc',
  'emitter.cc',
  'general.cc',
  'masks.cc',
  'target.cc',
  'vector.cc',
)
