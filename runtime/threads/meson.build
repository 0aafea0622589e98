runtime_sources += files(
  'cpu_quota.cc',
  'parallel.cc',
  'stack.cc',
  'stop.cc',
)
