runtime_sources = files('cpu.cc', 'faults.cc', 'format.cc', 'location.cc', 'log.cc', 'shape.cc')
subdir('memory')
subdir('threads')
subdir('graph')
subdir('derivatives')
subdir('kernels')
subdir('interpreter')

tbb_dep = dependency('tbb', include_type: 'system')

# ThreadSanitizer cannot see how oneTBB's library orders its tasks, so it is not shown the code that makes them either.
pool_lib = static_library('pool', 'threads/pool.cc', cpp_args: '-fno-sanitize=all',
  kwargs: layer_options, dependencies: [base_dep, tbb_dep])

# Matrix products alone may fuse a multiply with an add, as every BLAS does.
matmul_lib = static_library('matmul', 'kernels/matmul.cc', cpp_args: '-ffp-contract=fast',
  kwargs: layer_options, dependencies: base_dep)

# Gyre never reads the floating-point status flags, and loops with comparisons vectorise only if they may be raised.
# GCC also copies the code that follows a choice into each of its sides, which makes a clamp a dozen ops on masks.
kernel_args = ['-fno-trapping-math']
if cpp.get_id() == 'gcc'
  kernel_args += ['-fno-thread-jumps', '-fno-tree-pre', '-fno-split-paths']
endif
kernels_lib = static_library('kernels', kernel_sources, cpp_args: kernel_args,
  kwargs: layer_options, dependencies: base_dep)

runtime_lib = static_library('runtime', runtime_sources, link_whole: [pool_lib, matmul_lib, kernels_lib],
  kwargs: layer_options, dependencies: [base_dep, tbb_dep])
runtime_dep = declare_dependency(link_with: runtime_lib, dependencies: base_dep)
