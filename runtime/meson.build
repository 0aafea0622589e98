runtime_sources = files(
  'array.cc',
  'evaluate.cc',
  'faults.cc',
  'format.cc',
  'graph/attributes.cc',
  'graph/builder.cc',
  'graph/control_rules.cc',
  'graph/graph.cc',
  'graph/op.cc',
  'graph/print.cc',
  'graph/specialise.cc',
  'graph/type_rules.cc',
  'graph/verify.cc',
  'interpreter.cc',
  'kernels/cast.cc',
  'kernels/elementwise.cc',
  'kernels/indexing.cc',
  'kernels/rearrange.cc',
  'kernels/reduce.cc',
  'list.cc',
  'log.cc',
  'memory.cc',
  'parallel.cc',
  'plan.cc',
  'scratch.cc',
  'shape.cc',
  'stop.cc',
)

# ThreadSanitizer cannot see how oneTBB's library orders its tasks, so it is not shown the code that makes them either.
pool_lib = static_library('pool', 'pool.cc', cpp_args: '-fno-sanitize=all',
  kwargs: layer_options, dependencies: [base_dep, dependency('tbb', include_type: 'system')])

# Matrix products alone may fuse a multiply with an add, as every BLAS does.
matmul_lib = static_library('matmul', 'kernels/matmul.cc', cpp_args: '-ffp-contract=fast',
  kwargs: layer_options, dependencies: base_dep)

# Gyre never reads the floating-point status flags, and loops with comparisons vectorise only if they may be raised.
runtime_lib = static_library('runtime', runtime_sources, cpp_args: '-fno-trapping-math',
  link_whole: [pool_lib, matmul_lib], kwargs: layer_options, dependencies: base_dep)
runtime_dep = declare_dependency(link_with: runtime_lib, dependencies: base_dep)
