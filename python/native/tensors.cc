// Tensors, and their way to and from NumPy.
#include <algorithm>
#include <cstring>
#include <span>
#include <utility>

#include "python/native/native.h"

namespace gyre::python {
namespace {

constexpr std::pair<DType, int> type_numbers[] = {
    {f64, NPY_FLOAT64}, {i64, NPY_INT64}, {boolean, NPY_BOOL}, {f32, NPY_FLOAT32}, {i32, NPY_INT32},  {i8, NPY_INT8},
    {u8, NPY_UINT8},    {i16, NPY_INT16}, {u16, NPY_UINT16},   {f16, NPY_FLOAT16}, {u32, NPY_UINT32}, {u64, NPY_UINT64},
};

PyObject* package_folder = nullptr;

int type_number(DType dtype) {
  const auto* entry = std::ranges::find(type_numbers, dtype, &std::pair<DType, int>::first);
  if (entry == std::end(type_numbers)) throw DTypeError("NumPy has no " + to_string(dtype));
  return entry->second;
}

}  // namespace

Here::Here() {
  nb::object frame = nb::borrow(reinterpret_cast<PyObject*>(PyEval_GetFrame()));
  while (frame.is_valid()) {
    auto* raw = reinterpret_cast<PyFrameObject*>(frame.ptr());
    const nb::object code = nb::steal(reinterpret_cast<PyObject*>(PyFrame_GetCode(raw)));
    PyObject* file = reinterpret_cast<PyCodeObject*>(code.ptr())->co_filename;
    if (PyUnicode_Tailmatch(file, package_folder, 0, PY_SSIZE_T_MAX, -1) == 0) {
      const nb::bytes name = nb::steal<nb::bytes>(PyUnicode_AsEncodedString(file, "utf-8", "replace"));
      scope_.emplace(name.c_str(), PyFrame_GetLineNumber(raw));
      return;
    }
    frame = nb::steal(reinterpret_cast<PyObject*>(PyFrame_GetBack(raw)));
  }
}

DType to_dtype(nb::handle dtype) {
  if (!PyArray_DescrCheck(dtype.ptr())) throw nb::type_error("expected a dtype");
  const auto* descriptor = reinterpret_cast<PyArray_Descr*>(dtype.ptr());
  for (const auto& [ours, number] : type_numbers) {
    const bool is_same = number == descriptor->type_num || PyArray_EquivTypenums(number, descriptor->type_num) != 0;
    if (is_same && PyArray_ISNBO(descriptor->byteorder)) return ours;
  }
  throw DTypeError(std::string("the dtype ") + nb::str(dtype).c_str() + " cannot be used here");
}

nb::object from_dtype(DType dtype) {
  return nb::steal(reinterpret_cast<PyObject*>(PyArray_DescrFromType(type_number(dtype))));
}

Shape to_shape(nb::handle sizes) {
  Shape shape;
  for (const nb::handle size : sizes) shape.push_back(nb::cast<int64_t>(size));
  return shape;
}

Tensors to_tensors(nb::handle tensors) {
  Tensors result;
  for (const nb::handle tensor : tensors) result.push_back(nb::cast<const Tensor&>(tensor));
  return result;
}

nb::list from_tensors(const Tensors& tensors) {
  nb::list result;
  for (const Tensor& tensor : tensors) result.append(nb::cast(tensor, nb::rv_policy::copy));
  return result;
}

Tensor from_numpy(nb::handle array) {
  const nb::object held = nb::steal(PyArray_FromAny(array.ptr(), nullptr, 0, 0, NPY_ARRAY_CARRAY_RO, nullptr));
  if (!held.is_valid()) throw nb::python_error();
  auto* dense = reinterpret_cast<PyArrayObject*>(held.ptr());
  const Shape shape(std::span<const int64_t>(PyArray_DIMS(dense), PyArray_NDIM(dense)));
  return copy_from(PyArray_DATA(dense), shape, to_dtype(reinterpret_cast<PyObject*>(PyArray_DESCR(dense))));
}

nb::object to_numpy(const Tensor& tensor) {
  const Shape& shape = tensor.shape();
  nb::object array = nb::steal(PyArray_SimpleNew(shape.rank(), shape.begin(), type_number(tensor.dtype())));
  if (!array.is_valid()) throw nb::python_error();
  auto* dense = reinterpret_cast<PyArrayObject*>(array.ptr());
  if (tensor.size() != 0) std::memcpy(PyArray_DATA(dense), tensor.raw_data(), PyArray_NBYTES(dense));
  return array;
}

void bind_tensors(nb::module_& module) {
  package_folder = nb::object(nb::module_::import_("gyre._errors").attr("PACKAGE")).release().ptr();
  nb::class_<Tensor> tensor(module, "Tensor");
  tensor.def_prop_ro("dtype", [](const Tensor& x) { return from_dtype(x.dtype()); });
  tensor.def_prop_ro("shape", [](const Tensor& x) {
    nb::list sizes;
    for (const int64_t size : x.partial_shape()) sizes.append(size);
    return nb::tuple(sizes);
  });
  tensor.def("numpy", to_numpy);
  module.def("constant", from_numpy);
  module.def("dtypes", [] {
    nb::list dtypes;
    for (const auto& [dtype, number] : type_numbers) dtypes.append(from_dtype(dtype));
    return dtypes;
  });
  bind_ops(module, tensor);
}

}  // namespace gyre::python
