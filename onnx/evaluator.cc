#include "onnx/evaluator.h"

#include <algorithm>

#include "onnx/operators.h"

namespace gyre::onnx {
namespace {

// Loop bodies and branches are traced more than once, so the work can double with each level of nesting.
constexpr int64_t base_steps = 50'000;
constexpr int64_t steps_per_value = 32;

Values perform(const Call& call) {
  const Operator& definition = *call.node.definition;
  const auto is_narrow = [](const Value& input) {
    return input.tensor.is_defined() && onnx::is_narrow(input.tensor.dtype());
  };
  if (definition.role != Role::computes || std::ranges::none_of(call.inputs, is_narrow))
    return definition.run(call).values;

  Call wide = call;
  for (Value& input : wide.inputs) {
    if (is_narrow(input)) input.tensor = widened(input.tensor);
  }
  Values outputs = definition.run(wide).values;
  for (Value& output : outputs) {
    if (output.tensor.dtype() == wide[0].dtype()) output.tensor = astype(output.tensor, call[0].dtype());
  }
  return outputs;
}

// The outputs of a node whose inputs are all concrete, computed now. There are none if that would store more than the
// inputs do, or would fault: a fault belongs to the run, which may never reach the node.
std::optional<Values> fold(const Call& call) {
  int64_t room = 0;
  for (const Value& input : call.inputs) {
    if (input.tensor.is_traced()) return std::nullopt;
    if (input.tensor.is_defined()) room += input.tensor.partial_shape().elements();
  }
  if (call.inputs.empty()) return std::nullopt;
  room = std::max(room, max_shape_elements);

  Tensors results;
  const std::optional<std::string> failure = failure_of([&] {
    bridge::outside_trace([&] {
      bridge::rehearse({}, [&](const Tensors&) {
        for (const Value& output : perform(call)) room -= output.tensor.partial_shape().elements();
      });
      if (room >= 0) results = tensors_of(perform(call));
    });
  });
  if (failure || room < 0) return std::nullopt;
  Values outputs;
  for (Tensor& result : results) outputs.push_back({bridge::precomputed([&] { return std::move(result); })});
  return outputs;
}

bool could_be_shape(const Tensor& x) {
  return x.is_defined() && x.dtype() == i64 && x.partial_shape().is_known() && x.size() <= max_shape_elements;
}

// Finds where an operator that only moves elements puts each, by running it on their numbers.
std::optional<std::vector<Term>> moved_terms(const Call& call) {
  Call numbered = call;
  std::vector<Term> pool;
  for (size_t i = 0; i < call.size(); ++i) {
    const bool is_data = i == 0 || call.node.op == "Concat";
    if (is_data ? !could_be_shape(call[i]) : call.inputs[i].tensor.is_traced()) return std::nullopt;
    if (!is_data) continue;
    const Integers numbers = counting(std::ssize(pool), std::ssize(pool) + call[i].size());
    std::ranges::copy(terms_of(call.value(i)), std::back_inserter(pool));
    numbered.inputs[i] = {tensor(call[i].partial_shape(), numbers)};
  }
  const std::optional<Values> moved = fold(numbered);
  if (!moved) return std::nullopt;
  std::vector<Term> terms;
  for (const int64_t number : to_integers(moved->front().tensor)) terms.push_back(pool[number]);
  return terms;
}

std::optional<Term> combined(std::string_view op, Term a, Term b) {
  if (op == "Mul") {
    if (a.is_known()) std::swap(a, b);
    const bool fits = b.is_known() && !__builtin_mul_overflow(a.offset, b.offset, &a.offset) &&
                      !__builtin_mul_overflow(a.scale, b.offset, &a.scale);
    return fits ? std::optional(a) : std::nullopt;
  }
  if (op == "Sub") {
    const std::optional<Term> negated = combined("Mul", b, {-1});
    return negated ? combined("Add", a, *negated) : std::nullopt;
  }
  if (a.is_known()) std::swap(a, b);
  return b.is_known() && !__builtin_add_overflow(a.offset, b.offset, &a.offset) ? std::optional(a) : std::nullopt;
}

std::optional<std::vector<Term>> computed_terms(const Call& call, int64_t count) {
  const std::string& op = call.node.op;
  if (op != "Add" && op != "Sub" && op != "Mul") return std::nullopt;
  if (call[0].rank() > 1 || call[1].rank() > 1 || !could_be_shape(call[0]) || !could_be_shape(call[1]))
    return std::nullopt;
  const std::vector<Term> a = terms_of(call.value(0)), b = terms_of(call.value(1));
  std::vector<Term> terms;
  for (int64_t i = 0; i < count; ++i)
    terms.push_back(combined(op, a[i % a.size()], b[i % b.size()]).value_or(Term::of({})));
  return terms;
}

Values record(const Call& call) {
  const Role role = call.node.definition->role;
  if (call.node.calls_function) return perform(call);
  if (role != Role::controls && role != Role::draws) {
    if (std::optional<Values> folded = fold(call)) return *std::move(folded);
  }
  Values outputs = perform(call);
  Sources sources = role == Role::draws ? from_data : 0;
  for (const Value& input : call.inputs) sources |= input.tensor.is_traced() ? input.sources : 0;
  for (Value& output : outputs) {
    output.sources |= sources;
    if (output.sources == 0) output.sources = from_data;
  }
  if (outputs.size() == 1 && outputs[0].tensor.is_traced() && could_be_shape(outputs[0].tensor)) {
    auto terms = role == Role::moves ? moved_terms(call) : computed_terms(call, outputs[0].tensor.size());
    if (terms) outputs[0] = with_terms(outputs[0].tensor, outputs[0].sources, *std::move(terms));
  }
  return outputs;
}

template <class... Kinds>
void throw_alike(const Error& error, const std::string& message) {
  ((typeid(error) == typeid(Kinds) ? throw Kinds(message) : void()), ...);
}

}  // namespace

Evaluator::Evaluator(const Document& document)
    : document_(document), values_(document.slots), steps_left_(base_steps + steps_per_value * std::ssize(values_)) {}

Values Evaluator::run(const Graph& graph, const Values& inputs) {
  if (inputs.size() != graph.inputs.size()) {
    refuse("subgraph {} has {} inputs, but is given {}", quoted_text(graph.name), graph.inputs.size(), inputs.size());
  }
  for (const Initializer& each : graph.initializers) values_[each.slot].emplace(Value{bridge::constant(each.value)});
  for (size_t i = 0; i < inputs.size(); ++i) {
    std::optional<Value>& slot = values_[graph.input_slots[i]];
    if (inputs[i].tensor.is_defined() || !slot) slot.emplace(inputs[i]);
  }
  for (const Node& node : graph.nodes) run(node);
  Values outputs;
  for (const Slot slot : graph.output_slots) outputs.push_back(*values_[slot]);
  return outputs;
}

void Evaluator::run(const Node& node) {
  spend_step();
  Values inputs;
  inputs.reserve(node.inputs.size());
  for (const Slot slot : node.input_slots) inputs.push_back(slot == no_slot ? Value() : *values_[slot]);
  const Call call(node, *this, std::move(inputs));
  const LocationScope scope(node.place);
  try {
    Values outputs = bridge::is_tracing() ? record(call) : perform(call);
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (node.output_slots[i] == no_slot) continue;
      if (i >= outputs.size()) refuse("it names {} outputs, but gives {}", node.outputs.size(), outputs.size());
      values_[node.output_slots[i]].emplace(std::move(outputs[i]));
    }
  } catch (const Error& error) {
    // An op's error names its node, and the innermost node is enough.
    if (std::string_view(error.what()).find(" node ") != std::string_view::npos) throw;
    rethrow_in("in " + node.place);
  }
  for (const Slot slot : node.last_uses) values_[slot].reset();
}

void Evaluator::spend_step() {
  bridge::poll_stop();
  if (bridge::is_tracing() && --steps_left_ < 0) {
    refuse<LimitError>("its loops and branches nest too deeply to be traced; run the model eagerly");
  }
}

std::optional<std::string> failure_of(Callback<void()> work) {
  try {
    work();
    return std::nullopt;
  } catch (const Cancelled&) {
    throw;
  } catch (const OutOfMemory&) {
    throw;
  } catch (const InternalError&) {
    throw;
  } catch (const Error& error) {
    return error.what();
  }
}

void rethrow_in(std::string_view context) {
  try {
    throw;
  } catch (const Error& error) {
    throw_alike<InvalidModel, Unsupported, ShapeError, DTypeError, IndexError, ValueError, TraceError, CheckError,
                ZeroDivisionError, Cancelled, LimitError, OutOfMemory, FileError>(
        error, fmt::format("{}: {}", context, error.what()));
    throw;
  }
}

}  // namespace gyre::onnx
