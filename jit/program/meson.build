compiler_sources += files(
  'lowering.cc',
  'lowering_branches.cc',
  'lowering_effects.cc',
  'lowering_loops.cc',
  'lowering_places.cc',
)
