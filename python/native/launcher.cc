#include "python/native/launcher.h"

#include <absl/container/flat_hash_map.h>
#include <nanobind/stl/string_view.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <limits>
#include <string_view>
#include <utility>

#include "frontend/binding.h"
#include "frontend/bridge.h"
#include "python/native/interrupt.h"
#include "runtime/graph/graph.h"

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

// Below this, a copy costs less than compiling a second version that works in place.
constexpr size_t least_bytes_in_place = 4096;

// Errs towards true.
bool can_fail(const rt::Graph& graph, const rt::Region& region) {
  using enum rt::Op;
  return std::ranges::any_of(region.nodes, [&](const rt::Node& node) {
    if (node.op == gather || node.op == scatter || node.op == scatter_add || node.op == check || node.op == print)
      return true;
    if ((node.op == floor_div || node.op == mod) && is_integer(graph.dtype(node.result()))) return true;
    return std::ranges::any_of(node.results, [&](rt::Value value) { return !graph.shape(value).is_known(); }) ||
           std::ranges::any_of(node.regions, [&](const rt::Region& inner) { return can_fail(graph, inner); });
  });
}

// A program of so few elements in all is over before another thread could have taken the GIL.
constexpr double most_brief_elements = 512;

// Counts those of every operand and result on every trip. Infinite if the run decides.
double elements_handled(const rt::Graph& graph, const rt::Region& region,
                        absl::flat_hash_map<rt::Value, double>& integers) {
  constexpr double unknown = std::numeric_limits<double>::infinity();
  double total = 0;
  for (const rt::Node& node : region.nodes) {
    if (node.op == rt::Op::constant && graph.type(node.result()) == Spec{{}, i64}) {
      integers[node.result()] = static_cast<double>(load<int64_t>(node.get<rt::Literal>().array.data()));
    }
    for (const rt::Values* values : {&node.operands, &node.results}) {
      for (const rt::Value value : *values) {
        total += graph.shape(value).is_known() ? static_cast<double>(graph.shape(value).elements()) : unknown;
      }
    }
    if (node.regions.empty()) continue;
    const auto limit = integers.find(node.operands[0]);
    const bool is_counted = node.op == rt::Op::while_loop && limit != integers.end();
    const double trips = is_counted ? std::max(limit->second, 1.0) : node.op == rt::Op::switch_case ? 1 : unknown;
    for (const rt::Region& inner : node.regions) total += trips * (1 + elements_handled(graph, inner, integers));
  }
  return total;
}

}  // namespace

Launcher::Launcher(Program program, nb::handle outputs, nb::object receive)
    : program_(std::move(program)), input_types_(program_.input_specs()), receive_(std::move(receive)) {
  const std::vector<Spec> types = program_.output_specs();
  for (const nb::handle described : outputs) {
    const auto kind = nb::cast<std::string_view>(described[0]);
    Output output{.kind = kind == "array"   ? Kind::array
                          : kind == "numpy" ? Kind::numpy
                                            : Kind::python,
                  .dtype = described[1],
                  .replaces = nb::cast<int>(described[2])};
    const Spec& type = types[outputs_.size()];
    has_known_shapes_ &= type.shape.is_known();
    output.shape = type.shape.slice(0, type.shape.rank() - (PyDataType_ISCOMPLEX(descriptor(output.dtype)) ? 1 : 0));
    if (output.replaces >= 0) {
      output.bytes = static_cast<size_t>(input_types_[output.replaces].shape.elements()) * size_of(type.dtype);
      replaced_bytes_ += (output.bytes + sizeof(Number) - 1) / sizeof(Number) * sizeof(Number);
    }
    outputs_.push_back(std::move(output));
  }
  const rt::Graph& graph = bridge::graph_of(program_);
  absl::flat_hash_map<rt::Value, double> integers;
  is_brief_ = receive_.is_none() && elements_handled(graph, graph.body, integers) <= most_brief_elements;
  may_work_in_place_ = replaced_bytes_ >= least_bytes_in_place && graph.lists.empty() && !can_fail(graph, graph.body);
}

template <class Work>
void Launcher::without_gil(const Work& work) const {
  if (is_brief_) {
    try {
      return work();
    } catch (const Error&) {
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
    const Interruptible interruptible;  // raises KeyboardInterrupt, unless the user's own handler lets the call go on
    try {
      const nb::gil_scoped_release released;
      return work();
    } catch (const Cancelled&) {
      continue;
    } catch (const Error&) {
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
  if (output.kind == Kind::numpy) return checked(PyArray_Scalar(const_cast<void*>(data), dtype, nullptr));
  if (dtype->kind == 'f') return checked(PyFloat_FromDouble(load<double>(data)));
  if (dtype->kind == 'i') return checked(PyLong_FromLongLong(load<int64_t>(data)));
  if (dtype->kind == 'c') return checked(PyComplex_FromCComplex(load<Py_complex>(data)));
  return nb::bool_(load<bool>(data));
}

Objects Launcher::run(std::span<PyObject* const> inputs) {
  if (inputs.size() != input_types_.size()) throw nb::value_error("the program has another number of inputs");
  absl::InlinedVector<Number, 12> numbers(inputs.size() + outputs_.size());
  absl::InlinedVector<const void*, 8> sources(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    const bool is_array = PyArray_Check(inputs[i]);
    if (!is_array) store_number(inputs[i], &numbers[i]);
    sources[i] = is_array ? elements_of(inputs[i]) : &numbers[i];
  }
  if (!has_known_shapes_) return run_on_tensors(sources);

  // A call that a signal's handler lets go on starts again, and needs its inputs for that.
  const bool is_in_place = may_work_in_place_ && Interruptible::ends_the_call();
  std::unique_ptr<Number[]> spare = std::move(spare_);
  if (!spare && !is_in_place && replaced_bytes_ != 0)
    spare = std::make_unique_for_overwrite<Number[]>(replaced_bytes_ / sizeof(Number));
  Objects results(outputs_.size());
  absl::InlinedVector<void*, 8> targets(outputs_.size());
  for (size_t i = 0, used = 0; i < outputs_.size(); ++i) {
    const Output& output = outputs_[i];
    if (output.replaces >= 0) {
      targets[i] = is_in_place ? const_cast<void*>(sources[output.replaces]) : spare.get() + used;
      used += (output.bytes + sizeof(Number) - 1) / sizeof(Number);
    } else if (output.kind == Kind::array) {
      results[i] = new_array(output, output.shape);
      targets[i] = elements_of(results[i].ptr());
    } else {
      targets[i] = &numbers[inputs.size() + i];
    }
  }
  without_gil([&] {
    program_.run(sources, targets);
    for (size_t i = 0; i < outputs_.size(); ++i) {
      const Output& output = outputs_[i];
      if (output.replaces < 0 || output.bytes == 0 || is_in_place) continue;
      std::memcpy(const_cast<void*>(sources[output.replaces]), targets[i], output.bytes);
    }
  });
  spare_ = std::move(spare);
  for (size_t i = 0; i < outputs_.size(); ++i) {
    if (!results[i].is_valid())
      results[i] = outputs_[i].replaces >= 0 ? nb::none() : number_from(outputs_[i], targets[i]);
  }
  return results;
}

// Where a result's shape depends on data, the core allocates it.
Objects Launcher::run_on_tensors(std::span<const void* const> inputs) const {
  Tensors tensors;
  without_gil([&] {
    Tensors arguments;
    for (size_t i = 0; i < inputs.size(); ++i) {
      arguments.push_back(borrow(inputs[i], input_types_[i].shape, input_types_[i].dtype));
    }
    tensors = program_(arguments);
  });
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
    const size_t bytes = static_cast<size_t>(tensors[i].size()) * size_of(tensors[i].dtype());
    if (bytes != 0) std::memcpy(target, tensors[i].raw_data(), bytes);
  }
  return results;
}

}  // namespace gyre::python
