libraries = [shared_module('bridge', 'bridge.cc', dependencies: workloads_dep)]
if host_machine.cpu_family() == 'x86_64'
  libraries += shared_module('tuned', 'tuned_avx2.cc',
    cpp_args: ['-mavx2', '-mfma', '-ffp-contract=fast'],
    override_options: 'optimization=2',
  )
endif
alias_target('comparison', libraries)
