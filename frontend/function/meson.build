frontend_sources += files(
  'arguments.cc',
  'benchmark.cc',
  'cache.cc',
  'captured_tensors.cc',
  'concrete_function.cc',
  'dispatcher.cc',
  'function.cc',
  'program.cc',
  'traced_function.cc',
)
