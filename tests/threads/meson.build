test_sources = files(
  'parallel_sections.cc',
)
