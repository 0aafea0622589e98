compiler_sources += files(
  'explain.cc',
  'overwrites.cc',
  'print.cc',
  'schedule.cc',
  'steps.cc',
  'stored_values.cc',
  'verify.cc',
)
