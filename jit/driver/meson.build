compiler_sources += files(
  'bounded_code.cc',
  'compile.cc',
  'executable.cc',
  'native_code.cc',
  'shape_history.cc',
  'state_changes.cc',
)
