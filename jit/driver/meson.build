compiler_sources += files(
  'compile.cc',
  'executable.cc',
  'native_code.cc',
  'stages.cc',
)
