subdir('programs')

# Its C++ loops get all that the compiler can give them.
executable('element_loops', 'element_loops.cc', dependencies: [base_dep, gyre_dep], build_by_default: false,
  override_options: ['optimization=3'],
  cpp_args: ['-march=native', '-ffp-contract=fast', '-fassociative-math', '-fno-signed-zeros', '-fno-trapping-math'])
executable('slices', 'slices.cc', dependencies: gyre_dep, build_by_default: false,
  override_options: ['optimization=3'], cpp_args: ['-march=native', '-ffp-contract=fast'])

benchmark_dep = dependency('benchmark', required: get_option('benchmarks'), include_type: 'system')
if not benchmark_dep.found()
  subdir_done()
endif

executable('bench', 'latency.cc', 'main.cc', 'sweeps.cc', 'throughput.cc', dependencies: [workloads_dep, benchmark_dep])
test('workloads', executable('workload', 'workload_main.cc', dependencies: workloads_dep), args: '--check', timeout: 600)
subdir('compare')
if with_onnx
  subdir('models')
endif
