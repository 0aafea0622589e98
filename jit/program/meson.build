compiler_sources += files(
  'branches.cc',
  'effects.cc',
  'loops.cc',
  'lower.cc',
  'pacing.cc',
  'sorting.cc',
  'storage.cc',
)
