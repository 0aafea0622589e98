compiler_sources += files(
  'memory_reuse.cc',
  'schedule.cc',
  'steps.cc',
  'stored_values.cc',
)
