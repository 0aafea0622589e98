# These programs fix the spelling of the public API. They see only the public headers and the shared library.
foreach name : ['core', 'control', 'derivatives', 'embedding', 'ranges']
  program = executable(name, name + '.cc', kwargs: test_options, dependencies: [gyre_dep, doctest_dep, dependency('threads')])
  test('contract_' + name, program, timeout: 600)
endforeach
