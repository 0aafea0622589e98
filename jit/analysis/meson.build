compiler_sources += files(
  'accesses.cc',
  'accumulators.cc',
  'affine.cc',
  'dependences.cc',
  'domain.cc',
  'index_facts.cc',
  'index_proofs.cc',
  'intervals.cc',
  'lengths.cc',
  'queries.cc',
  'variation.cc',
  'work.cc',
)
