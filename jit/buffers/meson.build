compiler_sources += files(
  'assign.cc',
  'explain_move.cc',
  'lifetimes.cc',
  'print.cc',
  'verify.cc',
)
