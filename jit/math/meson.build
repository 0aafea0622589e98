math_sources = files(
  'batch.cc',
  'cast.cc',
  'division.cc',
  'elementwise.cc',
  'exponential.cc',
  'logarithm.cc',
  'trigonometry.cc',
)
