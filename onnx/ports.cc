#include "onnx/ports.h"

#include <absl/strings/str_join.h>
#include <gyre/gyre.h>

#include <algorithm>
#include <iterator>

#include "onnx/evaluator.h"
#include "onnx/metadata.h"

namespace gyre::onnx {
namespace {

std::string names_of(const std::vector<Port>& ports) {
  if (ports.empty()) return "none";
  return absl::StrJoin(ports, ", ", [](std::string* out, const Port& port) { *out += quoted_text(port.name); });
}

// ONNX's own test data gives CastLike a pattern of another shape than its model declares.
bool is_only_a_pattern(const Graph& graph, const std::string& name) {
  const auto reads_it = [&](const Node& node) {
    const auto is_subgraph = [](const auto& each) {
      return std::holds_alternative<std::shared_ptr<Graph>>(each.second);
    };
    if (node.op == "CastLike") return node.inputs[0] == name;
    return std::ranges::count(node.inputs, name) > 0 || std::ranges::any_of(node.attributes, is_subgraph);
  };
  return std::ranges::none_of(graph.nodes, reads_it) && std::ranges::count(graph.outputs, name, &Port::name) == 0;
}

void check_fit(const Graph& graph, const Port& port, const Tensor& x) {
  if (!x.is_defined()) refuse<ValueError>("input {} is an undefined tensor", quoted_text(port.name));
  const Spec& given = x.spec();
  const auto agree = [](int64_t a, int64_t b) { return a == b || a == any_dim || b == any_dim; };
  const bool has_shape = !port.shape || std::ranges::equal(*port.shape, given.shape, agree);
  if (given.dtype == port.dtype && (has_shape || is_only_a_pattern(graph, port.name))) return;
  const std::string message =
      fmt::format("input {} is {}, but the model takes {}", quoted_text(port.name), given, to_string(port));
  if (given.dtype != port.dtype)
    throw DTypeError(fmt::format("{}; convert it to {} with astype", message, *port.dtype));
  throw ShapeError(message);
}

}  // namespace

Ports::Ports(const Document& document) : document_(document) {
  const Graph& graph = document.graph;
  std::map<std::string_view, const Tensor*> defaults;
  for (const Initializer& initializer : graph.initializers) defaults[initializer.name] = &initializer.value;
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    const Port& port = graph.inputs[i];
    if (defaults.contains(port.name)) {
      optional_.emplace(port.name, i);
    } else {
      inputs.push_back(port);
      required_.push_back(i);
    }
  }
  for (const SavedVariable& saved : read_metadata(document)) {
    const auto input = optional_.extract(saved.input);
    if (input.empty()) refuse("its metadata names {}, which is no input with a value", quoted_text(saved.input));
    variable_inputs_.push_back(input.mapped());
    if (!saved.output.empty()) assigned_.emplace(saved.output, variables.size());
    variables.emplace_back(*defaults.at(saved.input), saved.name);
  }
  std::ranges::copy_if(graph.outputs, std::back_inserter(outputs),
                       [&](const Port& port) { return !assigned_.contains(port.name); });
  if (outputs.size() + assigned_.size() != graph.outputs.size()) refuse("its metadata does not match its outputs");
}

Tensors Ports::in_order(const NamedTensors& named, Replaced& replaced) const {
  Tensors replacements;
  for (const auto& [name, value] : named) {
    if (const auto found = optional_.find(name); found != optional_.end()) {
      replaced.push_back(found->second);
      replacements.push_back(value);
    } else if (std::ranges::find(inputs, name, &Port::name) == inputs.end()) {
      refuse<ValueError>("the model has no input {}; it has {}", quoted_text(name), names_of(inputs));
    }
  }
  Tensors arguments;
  for (const Port& port : inputs) {
    const auto found = named.find(port.name);
    if (found == named.end())
      refuse<ValueError>("input {}, which is {}, is missing", quoted_text(port.name), to_string(port));
    arguments.push_back(found->second);
  }
  std::ranges::copy(replacements, std::back_inserter(arguments));
  return arguments;
}

size_t Ports::position_of(size_t argument, const Replaced& replaced) const {
  return argument < required_.size() ? required_[argument] : replaced[argument - required_.size()];
}

const Port& Ports::input_for(size_t argument, const Replaced& replaced) const {
  return document_.graph.inputs[position_of(argument, replaced)];
}

void Ports::check(const std::string& model, const Tensors& arguments, const Replaced& replaced) const {
  if (arguments.size() != inputs.size() + replaced.size()) {
    refuse<ValueError>("{} takes {} inputs ({}), but is given {}", model, inputs.size(), names_of(inputs),
                       arguments.size());
  }
  for (size_t i = 0; i < arguments.size(); ++i) check_fit(document_.graph, input_for(i, replaced), arguments[i]);
}

Tensors Ports::run(const Values& arguments, const Replaced& replaced) const {
  const Graph& graph = document_.graph;
  Values all(graph.inputs.size());
  for (size_t i = 0; i < arguments.size(); ++i) all[position_of(i, replaced)] = arguments[i];
  for (size_t i = 0; i < variables.size(); ++i) all[variable_inputs_[i]] = {variables[i].value()};
  const detail::SingleTrace once;  // a model has no C++ state
  const Values results = Evaluator(document_).run(graph, all);
  Tensors visible;
  for (size_t i = 0; i < results.size(); ++i) {
    const auto variable = assigned_.find(graph.outputs[i].name);
    variable == assigned_.end() ? visible.push_back(results[i].tensor)
                                : variables[variable->second].assign(results[i].tensor);
  }
  return visible;
}

std::string to_string(const Port& port) {
  const std::string dtype = port.dtype ? to_string(*port.dtype) : "?";
  if (!port.shape) return dtype + "[...]";
  std::vector<std::string> sizes;
  for (const int64_t size : *port.shape) {
    const std::string name = quoted_text(sizes.size() < port.size_names.size() ? port.size_names[sizes.size()] : "");
    sizes.push_back(size != any_dim ? std::to_string(size) : name.size() > 2 ? name.substr(1, name.size() - 2) : "?");
  }
  return fmt::format("{}[{}]", dtype, absl::StrJoin(sizes, ", "));
}

}  // namespace gyre::onnx
