runtime_sources += files(
  'cpu_quota.cc',
  'parallel.cc',
  'stop.cc',
)
