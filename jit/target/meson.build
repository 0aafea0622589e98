backend_sources += files(
  'target.cc',
)
