backend_sources += files(
  'allocator.cc',
  'allocator_control.cc',
  'codegen.cc',
  'emitter.cc',
  'executable_memory.cc',
  'layout.cc',
  'liveness.cc',
  'parallel_move.cc',
  'selection.cc',
)
