# pip cannot install what Gyre needs of the system, so this names all that is missing at once.
found = {
  'pkgconf': find_program('pkg-config', required: false).found(),
  'cmake': find_program('cmake', required: false).found(),
  'libabsl-dev': dependency('absl_strings', required: false).found(),
  'libasmjit-dev': dependency('asmjit', method: 'cmake', required: false).found(),
  'libdlpack-dev': cpp.has_header('dlpack/dlpack.h'),
  'libfmt-dev': dependency('fmt', required: false).found(),
  'libtbb-dev': dependency('tbb', required: false).found(),
  'python3-dev': import('python').find_installation().dependency(required: false).found(),
}
missing = []
foreach package, is_found : found
  missing += is_found ? [] : package
endforeach
if missing.length() > 0
  error('Gyre needs these Debian packages, or your system\'s equivalents: ' + ' '.join(missing))
endif
