project('gyre', 'cpp',
  version: '0.1.0',
  meson_version: '>=1.0',
  default_options: ['cpp_std=c++20', 'buildtype=release', 'b_ndebug=if-release', 'warning_level=2'],
)

cpp = meson.get_compiler('cpp')
add_project_arguments(
  '-fvisibility=hidden',
  '-fvisibility-inlines-hidden',
  '-ffp-contract=off',  # eager kernels round alike on every ISA
  '-fno-math-errno',
  '-Wno-missing-field-initializers',  # options are passed as {.only_this = 1}
  language: 'cpp',
)
if host_machine.cpu_family() == 'aarch64'
  add_project_arguments('-Wno-psabi', language: 'cpp')  # notes on how GCC 9 passed pairs
endif
if cpp.get_id() == 'clang'
  add_project_arguments('-Wno-deprecated-declarations', language: 'cpp')  # raised inside libstdc++ 12's stable_sort
elif get_option('unity') != 'off' or get_option('optimization') not in ['0', '1']
  # Once it has inlined enough, GCC 12 sees these faults in std::string, std::vector and InlinedVector.
  add_project_arguments(
    '-Wno-array-bounds', '-Wno-restrict', '-Wno-stringop-overflow', '-Wno-stringop-overread',
    '-Wno-maybe-uninitialized', '-Wno-uninitialized',
    language: 'cpp',
  )
endif

if get_option('wheel')
  subdir('packaging/wheel')
endif
subdir('include')
base_deps = [dependency('threads'), dependency('fmt', include_type: 'system')]
foreach name : ['flat_hash_map', 'flat_hash_set', 'inlined_vector', 'strings', 'synchronization']
  base_deps += dependency('absl_' + name, include_type: 'system')
endforeach
base_dep = declare_dependency(include_directories: [public_includes, '.'], dependencies: base_deps)
asmjit_dep = dependency('asmjit', method: 'cmake', modules: ['asmjit::asmjit'], include_type: 'system')

# Each layer is a static library, which its tests link directly. The shared library is their sum.
layer_options = {'implicit_include_directories': false}
subdir('runtime')
subdir('jit')
subdir('frontend')
subdir('packaging')

protobuf_dep = dependency('protobuf', required: get_option('onnx'), include_type: 'system')
onnx_proto_dep = cpp.find_library('onnx_proto', required: get_option('onnx'))
cli11_dep = dependency('CLI11', required: get_option('onnx'), include_type: 'system')
zip_dep = dependency('libzip', required: get_option('onnx'), include_type: 'system')
with_onnx = protobuf_dep.found() and onnx_proto_dep.found() and cli11_dep.found() and zip_dep.found()
if with_onnx
  subdir('onnx')
  if not get_option('wheel')
    subdir('cli')
  endif
endif
subdir('packaging/cmake')

if get_option('python')
  subdir('python')
endif
subdir('bench')
if get_option('examples')
  subdir('examples')
endif
if get_option('tests').disable_auto_if(meson.is_subproject()).allowed()
  subdir('tests')
endif

summary('ONNX library and command', with_onnx, bool_yn: true)
