compiler_sources += files(
  'assign.cc',
  'explain.cc',
  'lifetimes.cc',
  'print.cc',
  'verify.cc',
)
