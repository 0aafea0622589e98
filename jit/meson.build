# A folder includes only those above it, and target/, which is all headers.

# Kernel IR to machine code.
backend_sources = []
subdir('kernel')
subdir('codegen')
subdir('x86')
subdir('aarch64')
subdir('machine')
backend_lib = static_library('backend', backend_sources, kwargs: layer_options, dependencies: [runtime_dep, asmjit_dep])
backend_dep = declare_dependency(link_with: backend_lib, dependencies: runtime_dep)

# Elementary functions in kernel IR.
subdir('math')
math_lib = static_library('math', math_sources, kwargs: layer_options, dependencies: backend_dep)
math_dep = declare_dependency(link_with: math_lib, dependencies: backend_dep)

# Graph to kernel IR.
compiler_sources = []
subdir('report')
subdir('analysis')
subdir('passes')
subdir('lengths')
subdir('loops')
subdir('schedule')
subdir('emission')
subdir('buffers')
subdir('nest')
subdir('tiling')
subdir('program')
subdir('driver')
# GCC takes the spare capacity of an InlinedVector for an uninitialized read.
compiler_args = meson.get_compiler('cpp').get_id() == 'gcc' ? ['-Wno-maybe-uninitialized'] : []
compiler_lib = static_library('compiler', compiler_sources, kwargs: layer_options, cpp_args: compiler_args,
  dependencies: math_dep)
compiler_dep = declare_dependency(link_with: compiler_lib, dependencies: math_dep)
