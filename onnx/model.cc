// A model as a jitted function.
#include <absl/strings/str_join.h>
#include <gyre/gyre.h>
#include <gyre/location.h>
#include <gyre/onnx.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <list>
#include <mutex>

#include "onnx/evaluator.h"
#include "onnx/metadata.h"
#include "onnx/open_shapes.h"

namespace gyre::onnx {

// The host part of a call, and so of its cache key.
struct Particulars {
  std::vector<size_t> replaced;  // the graph's inputs whose defaults are replaced, by tensors after the required ones
  Sources fixed = 0;             // the arguments that are taken by value
  std::string bytes;             // their elements, end to end
};

namespace {

using ModelFunction = Function<std::function<Tensors(const Tensors&, const Particulars&)>>;

// Abandons a trace with unknown sizes, in which a rank or an axis turns out to depend on them.
struct NeedsShapes {};

size_t bytes_of(const Tensor& x) { return x.size() * size_of(x.dtype()); }

// Whether an input is small enough to join the cache key, and could sensibly decide a shape.
bool may_be_fixed(const Tensor& x, size_t position) {
  return position < std::bit_width(from_data) - 1U && x.partial_shape().is_known() &&
         x.size() <= (is_float(x.dtype()) ? 1 : max_shape_elements);
}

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

class Model::State {
 public:
  State(Document linked, const std::string& name)
      : document(std::move(linked)),
        function([this](const Tensors& arguments,
                        const Particulars& particulars) { return evaluate(arguments, particulars); },
                 {.name = name}) {
    const Graph& graph = document.graph;
    std::map<std::string_view, const Tensor*> defaults;
    for (const Initializer& initializer : graph.initializers) defaults[initializer.name] = &initializer.value;
    for (size_t i = 0; i < graph.inputs.size(); ++i) {
      const Port& port = graph.inputs[i];
      if (defaults.contains(port.name)) {
        optional_inputs.emplace(port.name, i);
      } else {
        inputs.push_back(port);
        required_.push_back(i);
      }
    }
    for (const SavedVariable& saved : read_metadata(document)) {
      const auto input = optional_inputs.extract(saved.input);
      if (input.empty()) refuse("its metadata names {}, which is no input with a value", quoted_text(saved.input));
      variable_inputs_.push_back(input.mapped());
      if (!saved.output.empty()) assigned_.emplace(saved.output, variables.size());
      variables.emplace_back(*defaults.at(saved.input), saved.name);
    }
    std::ranges::copy_if(graph.outputs, std::back_inserter(outputs),
                         [&](const Port& port) { return !assigned_.contains(port.name); });
    if (outputs.size() + assigned_.size() != graph.outputs.size()) refuse("its metadata does not match its outputs");
  }

  // Calls `use` with the particulars of these arguments, again whenever tracing finds that it needs more values.
  template <class Use>
  auto with_particulars(const Tensors& arguments, std::vector<size_t> replaced, Use use) {
    check_arguments(arguments, replaced);
    Particulars particulars{std::move(replaced)};
    for (;;) {
      if (!bridge::is_tracing()) fix_values(arguments, particulars);
      try {
        return use(particulars);
      } catch (const NeedsValues& needs) {
        by_value_ |= needs.inputs;
        for (size_t i = 0; i < arguments.size(); ++i) {
          if (is_among(needs.inputs, i) && arguments[i].is_traced()) {
            refuse<TraceError>("input {} decides a shape, so its value is needed; pass a concrete tensor",
                               quoted_text(port_of(i, particulars.replaced).name));
          }
        }
      } catch (const Error&) {
        rethrow_in(function.name());
      }
    }
  }

  Tensors call(const Tensors& arguments, std::vector<size_t> replaced = {}) {
    return with_particulars(arguments, std::move(replaced), [&](const Particulars& particulars) {
      // The caller's own trace has no use for this model's cache key.
      return bridge::is_tracing() ? run(values_of(arguments), particulars.replaced) : dispatch(arguments, particulars);
    });
  }

  FunctionStats stats() {
    FunctionStats total = function.stats();
    const std::lock_guard lock(open_mutex_);
    for (const ModelFunction& each : open_functions_) {
      for (const auto count : {&FunctionStats::traces, &FunctionStats::compiles, &FunctionStats::hits,
                               &FunctionStats::entries, &FunctionStats::evictions})
        total.*count += each.stats().*count;
    }
    return total;
  }

  // A caller that bypasses the cache key could bring other values than the fixed ones, and must be `guarded` against.
  Tensors evaluate(const Tensors& arguments, const Particulars& particulars, bool guarded = false) const {
    Values values;
    const char* next = particulars.bytes.data();
    for (size_t i = 0; i < arguments.size(); ++i) {
      const Tensor& x = arguments[i];
      if (!is_among(particulars.fixed, i)) {
        values.push_back({x, may_be_fixed(x, i) ? Sources{1} << i : from_data});
        continue;
      }
      values.push_back({copy_from(std::exchange(next, next + bytes_of(x)), x.partial_shape(), x.dtype())});
      if (!guarded) continue;
      check(widened(x) == widened(values.back().tensor),
            fmt::format("input {} decides a shape, and must keep the value that the function was compiled for",
                        quoted_text(port_of(i, particulars.replaced).name)));
    }
    return run(values, particulars.replaced);
  }

  Document document;
  ModelFunction function;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Variable> variables;
  std::map<std::string, size_t> optional_inputs;  // with their positions among the graph's

 private:
  static bool is_among(Sources sources, size_t i) { return i < 64 && (sources >> i & 1) != 0; }

  Tensors dispatch(const Tensors& arguments, const Particulars& particulars) {
    try {
      if (ModelFunction* open = particulars.replaced.empty() ? open_function_for(arguments) : nullptr)
        return (*open)(arguments, particulars);
    } catch (const NeedsShapes&) {
      needs_shapes_ = true;
    }
    return function(arguments, particulars);
  }

  ModelFunction* open_function_for(const Tensors& arguments) {
    if (needs_shapes_) return nullptr;
    const std::lock_guard lock(open_mutex_);
    const std::vector<Spec>* signature = open_shapes_.signature_for(arguments);
    if (signature == nullptr) return nullptr;
    if (*signature != open_signature_) {
      const auto attempt = [this](const Tensors& given, const Particulars& particulars) {
        if (!bridge::is_tracing()) return evaluate(given, particulars);
        Tensors results;
        if (failure_of([&] { results = evaluate(given, particulars); })) throw NeedsShapes{};
        return results;
      };
      open_signature_ = *signature;
      open_functions_.emplace_back(attempt, FunctionOptions{.name = function.name(), .signature = *signature});
    }
    return &open_functions_.back();
  }

  size_t position_of(size_t argument, const std::vector<size_t>& replaced) const {
    return argument < required_.size() ? required_[argument] : replaced[argument - required_.size()];
  }
  const Port& port_of(size_t argument, const std::vector<size_t>& replaced) const {
    return document.graph.inputs[position_of(argument, replaced)];
  }

  void check_arguments(const Tensors& arguments, const std::vector<size_t>& replaced) const {
    if (arguments.size() != inputs.size() + replaced.size()) {
      refuse<ValueError>("{} takes {} inputs ({}), but is given {}", function.name(), inputs.size(), names_of(inputs),
                         arguments.size());
    }
    for (size_t i = 0; i < arguments.size(); ++i) check_fit(document.graph, port_of(i, replaced), arguments[i]);
  }

  void fix_values(const Tensors& arguments, Particulars& particulars) const {
    const Sources wanted = by_value_;
    particulars.fixed = 0;
    particulars.bytes.clear();
    for (size_t i = 0; i < arguments.size(); ++i) {
      const Tensor& x = arguments[i];
      if (!is_among(wanted, i) || x.is_traced() || !may_be_fixed(x, i)) continue;
      particulars.fixed |= Sources{1} << i;
      if (x.size() > 0) particulars.bytes.append(static_cast<const char*>(x.raw_data()), bytes_of(x));
    }
  }

  Tensors run(const Values& arguments, const std::vector<size_t>& replaced) const {
    const Graph& graph = document.graph;
    Values all(graph.inputs.size());
    for (size_t i = 0; i < arguments.size(); ++i) all[position_of(i, replaced)] = arguments[i];
    for (size_t i = 0; i < variables.size(); ++i) all[variable_inputs_[i]] = {variables[i].value()};
    const detail::SingleTrace once;  // a model has no C++ state
    const Values results = Evaluator(document).run(graph, all);
    Tensors visible;
    for (size_t i = 0; i < results.size(); ++i) {
      const auto variable = assigned_.find(graph.outputs[i].name);
      variable == assigned_.end() ? visible.push_back(results[i].tensor)
                                  : variables[variable->second].assign(results[i].tensor);
    }
    return visible;
  }

  std::vector<size_t> required_;            // positions among the graph's inputs
  std::vector<size_t> variable_inputs_;     // likewise
  std::map<std::string, size_t> assigned_;  // from an output to the variable that it is the new value of
  std::atomic<Sources> by_value_ = 0;       // the arguments that have been found to decide shapes

  std::atomic<bool> needs_shapes_ = false;
  std::mutex open_mutex_;
  OpenShapes open_shapes_;
  std::vector<Spec> open_signature_;
  std::list<ModelFunction> open_functions_;  // the last has that signature; other threads may be in the earlier ones
};

const std::vector<Port>& Model::inputs() const { return state_->inputs; }
const std::vector<Port>& Model::outputs() const { return state_->outputs; }
const std::vector<Variable>& Model::variables() const { return state_->variables; }
int64_t Model::opset() const { return state_->document.opset; }
std::map<std::string, int64_t> Model::operators() const { return state_->document.operator_counts; }
FunctionStats Model::stats() const { return state_->stats(); }

Tensors Model::operator()(const Tensors& inputs) const { return state_->call(inputs); }

NamedTensors Model::operator()(const NamedTensors& named) const {
  Tensors replacements;
  std::vector<size_t> replaced;
  for (const auto& [name, value] : named) {
    if (const auto found = state_->optional_inputs.find(name); found != state_->optional_inputs.end()) {
      replaced.push_back(found->second);
      replacements.push_back(value);
    } else if (std::ranges::find(inputs(), name, &Port::name) == inputs().end()) {
      refuse<ValueError>("the model has no input {}; it has {}", quoted_text(name), names_of(inputs()));
    }
  }
  Tensors arguments;
  for (const Port& port : inputs()) {
    const auto found = named.find(port.name);
    if (found == named.end())
      refuse<ValueError>("input {}, which is {}, is missing", quoted_text(port.name), to_string(port));
    arguments.push_back(found->second);
  }
  std::ranges::copy(replacements, std::back_inserter(arguments));
  const Tensors results = state_->call(arguments, std::move(replaced));
  NamedTensors by_name;
  for (size_t i = 0; i < results.size(); ++i) by_name.emplace(outputs()[i].name, results[i]);
  return by_name;
}

ConcreteFunction<Tensors(Tensors)> Model::concrete(const Tensors& inputs) const {
  if (bridge::is_tracing()) throw TraceError("Model::concrete: inside a trace, call the model itself");
  return state_->with_particulars(inputs, {}, [&](const Particulars& particulars) {
    const auto guarded = [&](const Tensors& arguments) { return state_->evaluate(arguments, particulars, true); };
    return jit(guarded, {.name = state_->function.name()}).concrete(inputs);
  });
}

Model load(const std::filesystem::path& path) {
  std::shared_ptr<Model::State> state;
  try {
    bridge::outside_trace([&] {
      Document document = decode_model(path);
      link(document);
      state = std::make_shared<Model::State>(std::move(document), path.filename().string());
    });
  } catch (const Error&) {
    rethrow_in("cannot load " + path.string());
  }
  return Model(std::move(state));
}

Tensor load_tensor(const std::filesystem::path& path) {
  try {
    return decode_tensor(path);
  } catch (const Error&) {
    rethrow_in("cannot load " + path.string());
  }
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
