// Gyre's exceptions as Python's own.
#include <exception>
#include <new>

#include "python/native/native.h"

namespace gyre::python {
namespace {

PyObject* check_error = nullptr;
PyObject* unsupported = nullptr;

template <class... Kinds>
bool is_one_of(const std::exception& error) {
  return (... || (dynamic_cast<const Kinds*>(&error) != nullptr));
}

PyObject* class_for(const std::exception& error) {
  if (is_one_of<ShapeError, ValueError>(error)) return PyExc_ValueError;
  if (is_one_of<IndexError>(error)) return PyExc_IndexError;
  if (is_one_of<ZeroDivisionError>(error)) return PyExc_ZeroDivisionError;
  if (is_one_of<CheckError>(error)) return check_error;
  if (is_one_of<OutOfMemory, std::bad_alloc>(error)) return PyExc_MemoryError;
  if (is_one_of<FileError>(error)) return PyExc_OSError;
  return is_one_of<DTypeError, TraceError, LimitError>(error) ? unsupported : PyExc_SystemError;
}

}  // namespace

nb::object current_error() {
  try {
    throw;
  } catch (const nb::python_error& error) {
    return nb::borrow(error.value());
  } catch (const std::exception& error) {
    return nb::handle(class_for(error))(error.what());
  }
}

void bind_errors(nb::module_& module) {
  check_error = PyErr_NewException("gyre._native.CheckError", PyExc_ValueError, nullptr);
  unsupported = PyErr_NewException("gyre._native.Unsupported", PyExc_NotImplementedError, nullptr);
  module.attr("CheckError") = nb::handle(check_error);
  module.attr("Unsupported") = nb::handle(unsupported);
  nb::register_exception_translator([](const std::exception_ptr& thrown, void* /*payload*/) {
    try {
      std::rethrow_exception(thrown);
    } catch (const Error& error) {
      PyErr_SetString(class_for(error), error.what());
    }
  });
}

}  // namespace gyre::python
