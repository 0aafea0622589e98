compiler_sources += files(
  'build_nest.cc',
  'formulas.cc',
  'fused_products.cc',
  'nest.cc',
  'shortcut.cc',
)
