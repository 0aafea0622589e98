frontend_sources = files(
)
subdir('ops')

frontend_lib = static_library('frontend', frontend_sources, kwargs: layer_options, dependencies: compiler_dep)
frontend_dep = declare_dependency(link_with: frontend_lib, dependencies: compiler_dep)
