# The examples run with the tests.
foreach name : ['demo', 'envelope', 'online_learning', 'shortest_paths']
  test('example_' + name, executable(name, name + '.cc', dependencies: gyre_dep), timeout: 120)
endforeach
