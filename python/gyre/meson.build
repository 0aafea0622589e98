extensions = [
  python.extension_module('_native', native_sources,
    kwargs: layer_options,
    dependencies: binding_dep,
    install: true,
    subdir: 'gyre',
  ),
]
if with_onnx
  extensions += python.extension_module('_onnx', '../native/onnx.cc',
    kwargs: layer_options,
    dependencies: [binding_dep, gyre_onnx_dep],
    install: true,
    subdir: 'gyre',
  )
endif

# Links the sources beside the extension, so that the package can be imported from the build's python/ folder.
python_package = custom_target('python_package',
  output: 'py.typed',
  command: ['cp', '--recursive', '--symbolic-link', '--force', meson.current_source_dir() / '.', '@OUTDIR@'],
  depends: extensions,
  build_always_stale: true,
  build_by_default: true,
)
