compiler_sources += files(
  'branches.cc',
  'compaction.cc',
  'effects.cc',
  'loops.cc',
  'lower.cc',
  'pacing.cc',
  'routines.cc',
  'sorting.cc',
  'storage.cc',
)
