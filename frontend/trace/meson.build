frontend_sources += files(
  'rewrite.cc',
  'trace.cc',
  'watcher.cc',
)
