compiler_sources += files(
  'remarks.cc',
)
