runtime_sources += files(
  'parallel.cc',
  'stop.cc',
)
