compiler_sources += files(
  'count_loops.cc',
  'forward_stores.cc',
  'merge_writes.cc',
  'peel_edges.cc',
  'promote_elements.cc',
  'range_tests.cc',
  'straighten_loops.cc',
  'vector_accesses.cc',
  'vector_cost.cc',
  'vector_lanes.cc',
  'vector_plan.cc',
  'vectorise_loops.cc',
)
