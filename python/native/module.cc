// gyre._native. Whatever concerns Python's syntax or NumPy's rules is in the package, and not here.
#define GYRE_IMPORTS_NUMPY
#include "python/native/native.h"

NB_MODULE(_native, module) {
  using namespace gyre::python;
  if (PyArray_ImportNumPyAPI() < 0) throw nb::python_error();
  nb::set_leak_warnings(false);  // jitted functions are globals, which live to the end
  bind_errors(module);
  bind_tensors(module);
  bind_ufuncs(module);
  bind_recorders(module);
  bind_derivatives(module);
  bind_calls(module);
  module.def("set_num_threads", gyre::set_num_threads);
  module.def("num_threads", gyre::num_threads);
}
