# The linker sends these calls, from Gyre's static libraries too, through the counters in resources.cc.
counted_calls = []
foreach name : ['_Znwm', 'aligned_alloc', 'realloc', 'mmap64', 'munmap', 'pthread_mutex_lock']
  counted_calls += '-Wl,--wrap=' + name
endforeach
test('embedding', executable('test_embedding', 'embedding_test.cc', 'resources.cc', kwargs: test_options,
  link_args: counted_calls, dependencies: [frontend_dep, test_main_dep]), timeout: 600)
