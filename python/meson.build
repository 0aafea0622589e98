python = import('python').find_installation(get_option('python_interpreter'), pure: false)

# nanobind and NumPy are Python packages, which know where their C sources are.
folders = run_command(python, '-c',
  'import nanobind, numpy, os; print(os.path.dirname(nanobind.include_dir()), numpy.get_include(), sep="\\n")',
  check: true,
).stdout().split('\n')
python_headers = declare_dependency(
  compile_args: [
    '-isystem', folders[0] / 'include',
    '-isystem', folders[0] / 'ext/robin_map/include',
    '-isystem', folders[1],
    '-DNB_COMPACT_ASSERTIONS',
  ],
  dependencies: python.dependency(include_type: 'system'),
)
nanobind_lib = static_library('nanobind', folders[0] / 'src/nb_combined.cpp',
  cpp_args: ['-fno-strict-aliasing', '-ffunction-sections', '-fdata-sections', '-w'],
  dependencies: python_headers,
  override_options: ['unity=off'],
)
binding_dep = declare_dependency(
  link_with: nanobind_lib,
  link_args: '-Wl,--gc-sections',
  dependencies: [python_headers, base_dep, gyre_dep],
)
native_sources = files(
  'native/module.cc',  # first, since it defines NumPy's table of functions
  'native/backup.cc',
  'native/calls.cc',
  'native/derivatives.cc',
  'native/errors.cc',
  'native/interrupt.cc',
  'native/launcher.cc',
  'native/ops.cc',
  'native/recorders.cc',
  'native/tensors.cc',
  'native/ufuncs.cc',
  'native/work.cc',
)

subdir('gyre')
install_subdir('gyre',
  install_dir: python.get_install_dir(),
  install_tag: 'python-runtime',
  exclude_files: 'meson.build',
  exclude_directories: ['__pycache__'],
)
