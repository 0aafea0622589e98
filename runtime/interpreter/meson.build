runtime_sources += files(
  'evaluate.cc',
  'gathered_product.cc',
  'interpreter.cc',
  'plan.cc',
)
