#include "python/native/launcher.h"

#include <absl/container/fixed_array.h>
#include <nanobind/stl/string_view.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <limits>
#include <string_view>
#include <utility>

#include "frontend/bridge.h"
#include "python/native/interrupt.h"
#include "python/native/work.h"

namespace gyre::python {
namespace {

PyArray_Descr* descriptor(const nb::object& dtype) { return reinterpret_cast<PyArray_Descr*>(dtype.ptr()); }

void* elements_of(PyObject* array) { return PyArray_DATA(reinterpret_cast<PyArrayObject*>(array)); }

nb::object checked(PyObject* object) {
  if (object == nullptr) throw nb::python_error();
  return nb::steal(object);
}

template <class T>
T load(const void* data) {
  T value;
  std::memcpy(&value, data, sizeof(T));
  return value;
}

void store_number(PyObject* number, void* data) {
  const auto store = [&](auto value) { std::memcpy(data, &value, sizeof(value)); };
  if (PyFloat_CheckExact(number)) return store(PyFloat_AS_DOUBLE(number));
  if (PyLong_CheckExact(number)) return store(PyLong_AsLongLong(number));
  if (PyBool_Check(number)) return store(number == Py_True);
  if (PyComplex_CheckExact(number)) return store(PyComplex_AsCComplex(number));
  PyArray_ScalarAsCtype(number, data);
}

// A program of so few elements in all is over in a few microseconds, before another thread could have taken the GIL.
constexpr double most_brief_elements = 8192;

size_t bytes_in(const Spec& type) { return static_cast<size_t>(type.shape.elements()) * size_of(type.dtype); }

}  // namespace

Launcher::Launcher(Program program, nb::handle outputs, nb::object receive, nb::handle variables)
    : program_(std::move(program)),
      input_types_(program_.input_specs()),
      receive_(std::move(receive)),
      code_(variables.is_none() ? std::nullopt : binding::Code::of(program_)) {
  const std::vector<Spec> types = program_.output_specs();
  std::vector<Backup::Part> written, deciding;
  for (const nb::handle described : outputs) {
    const auto kind = nb::cast<std::string_view>(described[0]);
    Output output{.kind = kind == "array"   ? Kind::array
                          : kind == "numpy" ? Kind::numpy
                                            : Kind::python,
                  .dtype = described[1],
                  .replaces = nb::cast<int>(described[2])};
    const Shape& shape = types[outputs_.size()].shape;
    output.shape = shape.slice(0, shape.rank() - (PyDataType_ISCOMPLEX(descriptor(output.dtype)) ? 1 : 0));
    if (output.replaces >= 0) written.push_back({output.replaces, bytes_in(input_types_[output.replaces])});
    outputs_.push_back(std::move(output));
  }
  if (code_) {
    for (const nb::handle input : variables) variables_.push_back(nb::cast<int>(input));
    for (const int input : code_->deciding_inputs()) deciding.push_back({input, bytes_in(input_types_[input])});
    backup_ = Backup(std::move(written), std::move(deciding));
  }
  const double endless = std::numeric_limits<double>::infinity();
  is_brief_ = receive_.is_none() && elements_handled(bridge::graph_of(program_), endless) <= most_brief_elements;
}

bool Launcher::is_sparse() const {
  constexpr size_t least_bytes = size_t{32} << 10;
  constexpr double typical_trips = 32, bytes_copied_per_element = 32;
  return backup_.can_fail() && backup_.bytes() >= least_bytes &&
         elements_handled(bridge::graph_of(program_), typical_trips) * bytes_copied_per_element <=
             static_cast<double>(backup_.bytes());
}

template <class Work, class Undo>
void Launcher::without_gil(const Work& work, const Undo& undo) const {
  if (is_brief_) {
    try {
      return work();
    } catch (const Error&) {
      undo();
      throw Fault{current_error()};
    }
  }
  std::optional<binding::PrintScope> messages;
  if (!receive_.is_none()) {
    messages.emplace([this](std::string_view format, std::span<const Tensor> tensors) {
      const nb::gil_scoped_acquire gil;
      int number = 0;
      std::from_chars(format.data(), format.data() + format.size(), number);
      nb::list arrays;
      for (const Tensor& tensor : tensors) arrays.append(to_numpy(tensor));
      receive_(number, arrays);
    });
  }
  while (true) {
    // This raises KeyboardInterrupt, unless the user's own handler lets the call go on. It then starts again, which one
    // with variables cannot.
    std::optional<Interruptible> interruptible;
    if (variables_.empty() || Interruptible::ends_the_call()) interruptible.emplace();
    try {
      const nb::gil_scoped_release released;
      return work();
    } catch (const Cancelled&) {
      undo();
    } catch (const Error&) {
      undo();
      throw Fault{current_error()};
    }
  }
}

nb::object Launcher::new_array(const Output& output, const Shape& shape) {
  return checked(PyArray_NewFromDescr(&PyArray_Type, descriptor(nb::borrow(output.dtype.inc_ref())), shape.rank(),
                                      shape.begin(), nullptr, nullptr, 0, nullptr));
}

nb::object Launcher::number_from(const Output& output, const void* data) {
  PyArray_Descr* dtype = descriptor(output.dtype);
  if (output.kind == Kind::numpy && dtype->type_num == NPY_DOUBLE) {  // the commonest, for which PyArray_Scalar is slow
    nb::object number = checked(PyArrayScalar_New(Double));
    PyArrayScalar_ASSIGN(number.ptr(), Double, load<double>(data));
    return number;
  }
  if (output.kind == Kind::numpy) return checked(PyArray_Scalar(const_cast<void*>(data), dtype, nullptr));
  if (dtype->kind == 'f') return checked(PyFloat_FromDouble(load<double>(data)));
  if (dtype->kind == 'i') return checked(PyLong_FromLongLong(load<int64_t>(data)));
  if (dtype->kind == 'c') return checked(PyComplex_FromCComplex(load<Py_complex>(data)));
  return nb::bool_(load<bool>(data));
}

Objects Launcher::run(std::span<PyObject* const> inputs) {
  if (inputs.size() != input_types_.size()) throw nb::value_error("the program has another number of inputs");
  absl::FixedArray<Number, 16> numbers(inputs.size() + outputs_.size());
  absl::FixedArray<void*, 16> buffers(inputs.size() + outputs_.size() + variables_.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    const bool is_array = PyArray_CheckExact(inputs[i]);
    if (!is_array) store_number(inputs[i], &numbers[i]);
    buffers[i] = is_array ? elements_of(inputs[i]) : &numbers[i];
  }
  const Backup::Inputs sources(buffers.data(), inputs.size());
  if (!code_) return run_on_tensors(sources);

  void** const targets = buffers.data() + inputs.size();
  void** const variables = targets + outputs_.size();
  Objects results(outputs_.size());
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const Output& output = outputs_[i];
    if (output.replaces >= 0) {
      targets[i] = buffers[output.replaces];
    } else if (output.kind == Kind::array) {
      results[i] = new_array(output, output.shape);
      targets[i] = elements_of(results[i].ptr());
    } else {
      targets[i] = &numbers[inputs.size() + i];
    }
  }
  for (size_t i = 0; i < variables_.size(); ++i) variables[i] = buffers[variables_[i]];

  // A call that a signal's handler lets go on starts again too.
  const bool is_safe = backup_.bytes() == 0 || (backup_.is_needless(sources) && receive_.is_none() &&
                                                (is_brief_ || Interruptible::ends_the_call()));
  Backup::Copy copy = is_safe ? Backup::Copy() : backup_.make_room();
  const auto work = [&] {
    copy.take(sources);
    code_->run(sources.data(), targets, variables);
  };
  without_gil(work, [&] { copy.restore(sources); });
  backup_.succeed(std::move(copy));

  for (size_t i = 0; i < outputs_.size(); ++i) {
    if (results[i].is_valid()) continue;
    results[i] = outputs_[i].replaces >= 0 ? nb::none() : number_from(outputs_[i], targets[i]);
  }
  return results;
}

// Where a result's shape depends on data, the core allocates it.
Objects Launcher::run_on_tensors(std::span<const void* const> inputs) const {
  Tensors tensors;
  without_gil(
      [&] {
        Tensors arguments;
        for (size_t i = 0; i < inputs.size(); ++i) {
          arguments.push_back(borrow(inputs[i], input_types_[i].shape, input_types_[i].dtype));
        }
        tensors = program_(arguments);
      },
      [] {});
  Objects results;
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const Output& output = outputs_[i];
    if (output.kind != Kind::array) {
      results.push_back(number_from(output, tensors[i].raw_data()));
      continue;
    }
    const bool replaces = output.replaces >= 0;
    results.push_back(replaces ? nb::none() : new_array(output, tensors[i].shape().slice(0, output.shape.rank())));
    void* target = replaces ? const_cast<void*>(inputs[output.replaces]) : elements_of(results[i].ptr());
    const size_t bytes = bytes_in(tensors[i].spec());
    if (bytes != 0) std::memcpy(target, tensors[i].raw_data(), bytes);
  }
  return results;
}

}  // namespace gyre::python
