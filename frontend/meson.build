frontend_sources = files(
  'apply.cc',
  'content.cc',
  'control/block.cc',
  'control/branches.cc',
  'control/functional.cc',
  'control/loop_recorder.cc',
  'control/loop_variables.cc',
  'control/loops.cc',
  'control/scalars.cc',
  'control/sweep.cc',
  'control/tensor_iterator.cc',
  'dlpack.cc',
  'effects.cc',
  'function/arguments.cc',
  'function/benchmark.cc',
  'function/cache.cc',
  'function/concrete_function.cc',
  'function/dispatcher.cc',
  'function/function.cc',
  'function/program.cc',
  'function/traced_function.cc',
  'host.cc',
  'indexing.cc',
  'state.cc',
  'tensor.cc',
  'trace/rewrite.cc',
  'trace/trace.cc',
  'trace/watcher.cc',
  'tree.cc',
)
subdir('ops')

frontend_lib = static_library('frontend', frontend_sources,
  kwargs: layer_options,
  cpp_args: '-fno-semantic-interposition',  # lets exported functions be inlined
  dependencies: compiler_dep,
)
frontend_dep = declare_dependency(link_with: frontend_lib, dependencies: compiler_dep)
