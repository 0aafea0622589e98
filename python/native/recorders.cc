// Control flow, effects and compilation.
#include <nanobind/stl/string.h>

#include <chrono>
#include <memory>
#include <string>

#include "frontend/binding.h"
#include "python/native/native.h"

namespace gyre::python {
namespace {

// Regions must close in order, which Python's collector does not promise.
template <class Recorder>
class Closable {
 public:
  Recorder* operator->() const {
    if (!open_) throw TraceError("this branch or loop has been closed");
    return open_.get();
  }
  void close() { open_.reset(); }

 private:
  std::unique_ptr<Recorder> open_ = std::make_unique<Recorder>();
};

Tensor flag_from(nb::handle flag) {
  return PyBool_Check(flag.ptr()) ? Tensor(flag.ptr() == Py_True) : nb::cast<const Tensor&>(flag);
}

Spec spec_from(nb::handle shape, nb::handle dtype) { return {to_shape(shape), to_dtype(dtype)}; }

void bind_control(nb::module_& module) {
  using Branch = Closable<binding::Branch>;
  nb::class_<Branch>(module, "Branch")
      .def(nb::init<>())
      .def("close", &Branch::close)
      .def("enter", [](const Branch& branch, int arm) { branch->enter(arm != 0); })
      .def(
          "finish",
          [](const Branch& branch, const Tensor& predicate, nb::handle if_false, nb::handle if_true) {
            return from_tensors(branch->finish(predicate, to_tensors(if_false), to_tensors(if_true)));
          },
          Located());

  using Loop = Closable<binding::Loop>;
  nb::class_<Loop>(module, "Loop")
      .def(nb::init<>(), Located())
      .def("close", &Loop::close)
      .def("index", [](const Loop& loop) { return loop->index(); })
      .def("parameter", [](const Loop& loop, nb::handle shape,
                           nb::handle dtype) { return loop->parameter(spec_from(shape, dtype)); })
      .def("end_condition", [](const Loop& loop, nb::handle holds) { loop->end_condition(flag_from(holds)); })
      .def(
          "finish",
          [](const Loop& loop, const Tensor& limit, nb::handle carries, nb::handle running) {
            std::vector<binding::Loop::Carry> all;
            for (const nb::handle carry : carries) {
              all.push_back({nb::cast<Tensor>(carry[0]), nb::cast<Tensor>(carry[1]), nb::cast<Tensor>(carry[2]),
                             nb::cast<bool>(carry[3])});
            }
            return from_tensors(loop->finish(limit, all, flag_from(running)));
          },
          Located());

  module.def("unspecified",
             [](nb::handle shape, nb::handle dtype) { return binding::unspecified(spec_from(shape, dtype)); });
  module.def("vmap", [](nb::handle body, nb::handle arguments) {
    return from_tensors(
        vmap([&](const Tensors& rows) { return to_tensors(body(from_tensors(rows))); })(to_tensors(arguments)));
  });
}

void bind_effects(nb::module_& module) {
  module.def("check", [](const Tensor& holds, const std::string& message) { check(holds, message); }, Located());
  module.def(
      "emit",
      [](int message, nb::handle values) {
        const Tensors tensors = to_tensors(values);
        std::string format = std::to_string(message);
        for (size_t i = 0; i < tensors.size(); ++i) format += " {}";
        detail::print(format, tensors);
      },
      Located());

  nb::class_<Variable>(module, "Variable")
      .def("__init__", [](Variable* self, const Tensor& initial) { new (self) Variable(initial); })
      .def("value", [](const Variable& variable) { return variable.value(); })
      .def("assign", [](const Variable& variable, const Tensor& value) { variable.assign(value); }, Located());

  using List = const TensorArray&;
  nb::class_<TensorArray>(module, "TensorArray")
      .def("__init__", [](TensorArray* self, nb::handle shape,
                          nb::handle dtype) { new (self) TensorArray(spec_from(shape, dtype)); })
      .def(
          "push", [](List list, const Tensor& element) { list.push_back(element); }, Located())
      .def(
          "read", [](List list, const Tensor& index) { return list.read(index); }, Located())
      .def(
          "write", [](List list, const Tensor& index, const Tensor& element) { list.write(index, element); }, Located())
      .def(
          "size", [](List list) { return list.size(); }, Located())
      .def("stack", [](List list) { return list.stack(); }, Located());
}

}  // namespace

void bind_recorders(nb::module_& module) {
  bind_control(module);
  bind_effects(module);
  nb::class_<GraphView>(module, "Graph")
      .def("__str__", &GraphView::to_string)
      .def("to_string", &GraphView::to_string)
      .def("to_dot", &GraphView::to_dot);
  nb::class_<Program>(module, "Program")
      .def("is_native", [](const Program& program) { return program.is_native(); })
      .def("graph", [](const Program& program) { return program.graph(); })
      .def("assembly", [](const Program& program) { return program.assembly(); })
      .def("explain", [](const Program& program) { return program.explain(); });
  module.def("demand_faults", [](bool in_order) {
    binding::demands().faults = in_order ? compiler::Faults::ordered : compiler::Faults::kept;
  });
  module.def("share_buffer",
             [](int input, int output) { binding::demands().shared_buffers.push_back({input, output}); });
  module.def("compile", [](const std::string& name, nb::handle types, nb::handle trace) -> Program {
    std::vector<Spec> specs;
    for (const nb::handle type : types) specs.push_back(spec_from(type[0], type[1]));
    const detail::SingleTrace once;  // the package finds what a loop carries by itself
    const auto body = [&](const Tensors& inputs) { return to_tensors(trace(from_tensors(inputs))); };
    return jit(body, {.name = name}).concrete(specs);
  });
}

}  // namespace gyre::python
