// What the parts of the extension module share.
#pragma once

#include <gyre/gyre.h>
#include <nanobind/nanobind.h>

#include <optional>
#include <vector>

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#define NPY_TARGET_VERSION NPY_2_0_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL gyre_numpy_api
#ifndef GYRE_IMPORTS_NUMPY
#define NO_IMPORT_ARRAY
#endif
#include <numpy/arrayobject.h>
#include <numpy/arrayscalars.h>

namespace gyre::python {

namespace nb = nanobind;

using Tensors = std::vector<Tensor>;
using Program = ConcreteFunction<Tensors(Tensors)>;

// While one exists, ops are said to come from the innermost Python line that is not Gyre's own.
class Here {
 public:
  Here();

 private:
  std::optional<LocationScope> scope_;
};
using Located = nb::call_guard<Here>;

DType to_dtype(nb::handle dtype);
nb::object from_dtype(DType dtype);
Shape to_shape(nb::handle sizes);
Tensors to_tensors(nb::handle tensors);
nb::list from_tensors(const Tensors& tensors);
// A copy of the elements, either way.
Tensor from_numpy(nb::handle array);
nb::object to_numpy(const Tensor& tensor);

// The Python exception for the C++ one that is being handled.
nb::object current_error();

void bind_errors(nb::module_& module);
void bind_tensors(nb::module_& module);
void bind_ops(nb::module_& module, nb::class_<Tensor>& tensor);
void bind_ufuncs(nb::module_& module);
void bind_recorders(nb::module_& module);
void bind_derivatives(nb::module_& module);
void bind_calls(nb::module_& module);

}  // namespace gyre::python
