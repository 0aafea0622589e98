runtime_sources = files(
)

runtime_lib = static_library('runtime', runtime_sources, kwargs: layer_options, dependencies: base_dep)
runtime_dep = declare_dependency(link_with: runtime_lib, dependencies: base_dep)
