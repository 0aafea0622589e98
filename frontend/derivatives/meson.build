frontend_sources += files(
  'jacobian.cc',
  'marks.cc',
  'recording.cc',
  'transforms.cc',
)
