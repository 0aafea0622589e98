backend_sources += files(
  'arithmetic.cc',
  'builder.cc',
  'clean_up.cc',
  'control.cc',
  'fold.cc',
  'lanes.cc',
  'legaliser.cc',
  'memory.cc',
  'placement.cc',
  'print.cc',
)
