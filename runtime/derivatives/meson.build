runtime_sources += files(
  'activity.cc',
  'algebra.cc',
  'cotangents.cc',
  'forward_pass.cc',
  'partials.cc',
  'prepare.cc',
  'reverse.cc',
  'reverse_control.cc',
  'reverse_ops.cc',
  'shadows.cc',
  'tangents.cc',
  'tape.cc',
)
