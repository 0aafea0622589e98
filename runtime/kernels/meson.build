kernel_sources = files(
  'cast.cc',
  'elementwise.cc',
  'indexing.cc',
  'positions.cc',
  'quicksort.cc',
  'rearrange.cc',
  'reduce.cc',
  'sort.cc',
)
