runtime_sources += files(
  'evaluate.cc',
  'interpreter.cc',
  'plan.cc',
)
