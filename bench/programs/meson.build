workloads_lib = static_library('workloads',
  'discrete.cc',
  'gathers.cc',
  'loops.cc',
  'sequences.cc',
  'solvers.cc',
  'spellings.cc',
  'workload.cc',
  dependencies: [base_dep, gyre_dep],
  build_by_default: false,
)
workloads_dep = declare_dependency(link_with: workloads_lib, dependencies: [base_dep, gyre_dep])
