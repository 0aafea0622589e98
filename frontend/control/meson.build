frontend_sources += files(
  'block.cc',
  'branches.cc',
  'functional.cc',
  'lazy_logic.cc',
  'loop_recorder.cc',
  'loop_variables.cc',
  'loops.cc',
  'repetition.cc',
  'scalars.cc',
  'sealed.cc',
  'sweep.cc',
  'tensor_iterator.cc',
)
