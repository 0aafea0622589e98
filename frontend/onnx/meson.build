onnx_sources = files(
)

onnx_deps = [
  base_dep,
  gyre_dep,
  declare_dependency(compile_args: ['-DONNX_ML=1', '-DONNX_NAMESPACE=onnx'], dependencies: [onnx_proto_dep, protobuf_dep]),
]
onnx_lib = static_library('onnx_frontend', onnx_sources, kwargs: layer_options, dependencies: onnx_deps)
onnx_dep = declare_dependency(link_with: onnx_lib, dependencies: onnx_deps)

gyre_onnx_lib = shared_library('gyre-onnx',
  link_whole: onnx_lib,
  link_with: gyre_lib,
  link_args: export_args,
  link_depends: exports,
  version: meson.project_version(),
  soversion: abi_version,
  install: true,
  install_rpath: '$ORIGIN',
)
gyre_onnx_dep = declare_dependency(link_with: gyre_onnx_lib, dependencies: gyre_dep)
meson.override_dependency('gyre-onnx', gyre_onnx_dep)
pkgconfig.generate(gyre_onnx_lib, description: 'ONNX import and export for Gyre', requires: gyre_lib)
