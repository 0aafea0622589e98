subdir('programs')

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
