compiler_sources += files(
  'build_nest.cc',
  'formulas.cc',
  'nest.cc',
  'shortcut.cc',
)
