compiler_sources += files(
  'bounded_code.cc',
  'compile.cc',
  'executable.cc',
  'in_place_code.cc',
  'native_code.cc',
  'shape_history.cc',
  'state_changes.cc',
)
