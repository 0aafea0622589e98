frontend_sources += files(
  'dlpack.cc',
  'files.cc',
  'npy.cc',
)
