compiler_sources += files(
  'cost_model.cc',
  'describe.cc',
  'emit_nest.cc',
  'nest_addresses.cc',
  'nest_emitter.cc',
  'nest_lengths.cc',
  'nest_reductions.cc',
  'nest_shortcuts.cc',
  'packing.cc',
  'tile_lengths.cc',
  'tile_walker.cc',
  'tiling.cc',
)
