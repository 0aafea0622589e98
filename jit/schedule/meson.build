compiler_sources += files(
  'print.cc',
  'schedule.cc',
  'steps.cc',
  'stored_values.cc',
  'verify.cc',
)
