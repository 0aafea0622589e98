# The examples run with the tests.
foreach name : ['demo', 'envelope', 'extended_kalman', 'online_learning', 'shortest_paths']
  test('example_' + name, executable(name, name + '.cc', dependencies: gyre_dep), timeout: 120)
endforeach

speech_example = disabler()
if with_onnx
  sndfile_dep = dependency('sndfile', required: false, disabler: true)
  speech_example = executable('speech_segments', 'speech_segments.cc', dependencies: [gyre_onnx_dep, sndfile_dep])
endif
