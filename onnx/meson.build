onnx_sources = files(
  '../frontend/io/files.cc',
  'decode.cc',
  'encode.cc',
  'evaluator.cc',
  'forest.cc',
  'link.cc',
  'metadata.cc',
  'model.cc',
  'node.cc',
  'open_shapes.cc',
  'operators.cc',
  'operators/attention.cc',
  'operators/control.cc',
  'operators/elementwise.cc',
  'operators/indexing.cc',
  'operators/layers.cc',
  'operators/loop.cc',
  'operators/padding.cc',
  'operators/quantised.cc',
  'operators/random.cc',
  'operators/recurrent.cc',
  'operators/reductions.cc',
  'operators/resampling.cc',
  'operators/selection.cc',
  'operators/shapes.cc',
  'operators/signal.cc',
  'operators/trees.cc',
  'operators/windows.cc',
  'save/arithmetic.cc',
  'save/movement.cc',
  'save/save.cc',
  'save/sorting.cc',
  'save/writer.cc',
  'tensor_decoder.cc',
  'value.cc',
)

onnx_proto_classes_dep = declare_dependency(
  compile_args: ['-DONNX_ML=1', '-DONNX_NAMESPACE=onnx'],
  dependencies: [onnx_proto_dep, protobuf_dep],
)

gyre_onnx_lib = shared_library('gyre-onnx', onnx_sources,
  kwargs: layer_options + library_version,
  dependencies: [base_dep, gyre_dep, onnx_proto_classes_dep],
  link_args: export_args,
  link_depends: exports,
  install: true,
  install_rpath: '$ORIGIN',
)
gyre_onnx_dep = declare_dependency(link_with: gyre_onnx_lib, dependencies: gyre_dep)
meson.override_dependency('gyre-onnx', gyre_onnx_dep)
pkgconfig.generate(gyre_onnx_lib, description: 'ONNX import and export for Gyre', requires: gyre_lib)
