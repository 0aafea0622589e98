compiler_sources += files(
  'count_loops.cc',
  'forward_stores.cc',
  'peel_edges.cc',
  'promote_elements.cc',
  'vector_accesses.cc',
  'vector_cost.cc',
  'vector_lanes.cc',
  'vector_plan.cc',
  'vectorise_loops.cc',
)
