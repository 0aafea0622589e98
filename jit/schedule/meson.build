compiler_sources += files(
  'domain.cc',
  'memory_reuse.cc',
  'schedule.cc',
  'steps.cc',
  'stored_values.cc',
)
