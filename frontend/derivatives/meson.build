frontend_sources += files(
  'eager_values.cc',
  'jacobian.cc',
  'marks.cc',
  'recording.cc',
  'transforms.cc',
)
