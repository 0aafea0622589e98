frontend_sources = files(
  'apply.cc',
  'content.cc',
  'indexing.cc',
  'state.cc',
  'tensor.cc',
  'trace/rewrite.cc',
  'trace/trace.cc',
  'trace/watcher.cc',
)
subdir('ops')

frontend_lib = static_library('frontend', frontend_sources, kwargs: layer_options, dependencies: compiler_dep)
frontend_dep = declare_dependency(link_with: frontend_lib, dependencies: compiler_dep)
