// Derivatives of functions from tensors to tensors.
#include <gyre/derivatives.h>
#include <nanobind/stl/string_view.h>

#include <utility>

#include "python/native/native.h"

namespace gyre::python {
namespace {

auto on_tensors(nb::handle function) {
  return [function](const auto&... lists) { return to_tensors(function(from_tensors(lists)...)); };
}

nb::tuple from_pair(const std::pair<Tensors, Tensors>& pair) {
  return nb::make_tuple(from_tensors(pair.first), from_tensors(pair.second));
}

}  // namespace

void bind_derivatives(nb::module_& module) {
  using Any = nb::handle;
  module.def("stop_gradient", [](const Tensor& x) { return stop_gradient(x); });
  module.def("value_and_grad", [](Any function, Any arguments) {
    return from_pair(flat::value_and_grad(on_tensors(function), to_tensors(arguments)));
  });
  module.def("jvp", [](Any function, Any arguments, Any tangents) {
    return from_pair(flat::jvp(on_tensors(function), to_tensors(arguments), to_tensors(tangents)));
  });
  module.def("vjp", [](Any function, Any arguments, Any cotangents) {
    const flat::Pullback pullback = flat::vjp(on_tensors(function), to_tensors(arguments)).second;
    return from_tensors(pullback(to_tensors(cotangents())));
  });
  module.def("jacobian", [](Any function, Any arguments) {
    size_t auxiliary = 0;
    const auto counted = [&](const Tensors& inputs) {
      const nb::object pair = function(from_tensors(inputs));
      auxiliary = nb::cast<size_t>(pair[1]);
      return to_tensors(pair[0]);
    };
    return from_pair(flat::jacobian(counted, to_tensors(arguments), auxiliary));
  });
  module.def("with_rule", [](std::string_view kind, Any function, Any rule, Any arguments) {
    if (kind == "checkpoint") return from_tensors(flat::checkpoint(on_tensors(function), to_tensors(arguments)));
    const auto apply = kind == "jvp" ? flat::custom_jvp : flat::custom_vjp;
    return from_tensors(apply(on_tensors(function), on_tensors(rule), to_tensors(arguments), {}));
  });
}

}  // namespace gyre::python
