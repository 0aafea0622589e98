doctest_dep = dependency('doctest', required: get_option('tests'))
if not doctest_dep.found()
  subdir_done()
endif

# Optimising a test takes longer than it saves, except under emulation and at the level that `./dev fuzz` builds.
runs_long = meson.is_cross_build() or get_option('optimization') == '2'
test_options = {'override_options': runs_long ? [] : ['optimization=0']}
test_main_dep = declare_dependency(
  link_with: static_library('test_main', 'main.cc', kwargs: test_options, dependencies: doctest_dep),
  compile_args: '-DDOCTEST_CONFIG_SUPER_FAST_ASSERTS',  # halves the time to compile a test
  dependencies: doctest_dep,
)

slow = meson.is_cross_build() or get_option('b_sanitize') != 'none'
test_env = {'GYRE_TEST_SLOWDOWN': slow ? '6' : '1'}

# Tests run on the best target that the CPU has. With AVX-512, those that depend on the target run on AVX2 too.
second_target = find_program('second_target.sh')
again_on_avx2 = {
  'runtime': [],
  'kernel': [],
  'math': [],
  'compiler': [],
  'fuzz': ['--test-case=random programs agree*,*run-time lengths*'],
}

# One executable for each area, linked with the layer that it tests.
foreach area, layer_dep : {
  'runtime': runtime_dep,
  'kernel': backend_dep,
  'math': math_dep,
  'ops': frontend_dep,
  'frontend': frontend_dep,
  'compiler': frontend_dep,
  'threads': frontend_dep,
  'fuzz': frontend_dep,
}
  subdir(area)
  if test_sources.length() > 0
    program = executable('test_' + area, test_sources, kwargs: test_options, dependencies: [layer_dep, test_main_dep])
    test(area, program, env: test_env, timeout: 600)
    if host_machine.cpu_family() == 'x86_64' and not slow and area in again_on_avx2
      test(area, second_target, args: [program, again_on_avx2[area]], suite: 'avx2-beside-avx512', timeout: 600)
    endif
  endif
endforeach

test('layers', find_program('python3'), args: files('layers.py'))

subdir('contract')
subdir('embedding')
if get_option('python')
  subdir('python')
endif
if with_onnx
  subdir('onnx')
endif
