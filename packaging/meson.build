abi_version = '0.1'  # before 1.0, every minor release may break the ABI
# A wheel cannot hold the links that a versioned library needs.
library_version = get_option('wheel') ? {} : {'version': meson.project_version(), 'soversion': abi_version}
exports = files('exports.map')
export_args = [
  '-Wl,--version-script=' + meson.current_source_dir() / 'exports.map',
  '-Wl,-Bsymbolic-functions',  # the library calls its own exported functions directly
]

asmjit_is_pic = cpp.links(
  '#include <asmjit/core.h>\nvoid use() { asmjit::DebugUtils::debugOutput(""); }',
  args: ['-shared', '-fPIC'],
  dependencies: asmjit_dep,
  name: 'asmjit in a shared library',
)

gyre_lib = shared_library('gyre',
  asmjit_is_pic ? [] : 'wrap_stderr.cc',
  link_whole: [runtime_lib, backend_lib, math_lib, compiler_lib, frontend_lib],
  link_args: export_args + (asmjit_is_pic ? [] : ['-Wl,--exclude-libs,libasmjit.a', '-Wl,--wrap=stderr']),
  link_depends: exports,
  kwargs: library_version,
  install: true,
)
gyre_dep = declare_dependency(link_with: gyre_lib, include_directories: public_includes)
meson.override_dependency('gyre', gyre_dep)

pkgconfig = import('pkgconfig')
pkgconfig.generate(gyre_lib, description: 'A JIT runtime for tensor programs that loop, branch and gather')
