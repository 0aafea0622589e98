frontend_sources = files('binding.cc', 'bridge.cc', 'host.cc')
subdir('tensor')
subdir('trace')
subdir('ops')
subdir('control')
subdir('derivatives')
subdir('effects')
subdir('function')
subdir('io')

frontend_lib = static_library('frontend', frontend_sources,
  kwargs: layer_options,
  cpp_args: '-fno-semantic-interposition',  # lets exported functions be inlined
  dependencies: compiler_dep,
)
frontend_dep = declare_dependency(link_with: frontend_lib, dependencies: compiler_dep)
