#include "runtime/interpreter/interpreter.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "runtime/format.h"
#include "runtime/graph/type_rules.h"
#include "runtime/interpreter/evaluate.h"
#include "runtime/log.h"
#include "runtime/threads/stop.h"

namespace gyre::rt {
namespace {

// The builder has checked all that was known then. This checks the sizes that were not.
void require_shape(const Node& node, std::string_view what, const Array& got, const Shape& want) {
  if (want.accepts(got.shape())) return;
  const std::string problem = fmt::format("{} has shape {}, not {}", what, got.shape(), want);
  throw ShapeError(error_message(info(node.op).name, problem, node.where));
}

// The stacks of a loop or a map, each allocated when its first row shows its shape.
class Stacks {
 public:
  Stacks(const Graph& graph, const Node& node, size_t first_result, int64_t length)
      : node_(node), length_(length), stacks_(node.results.size() - first_result) {
    for (size_t i = 0; length == 0 && i < stacks_.size(); ++i) {
      Type type = graph.type(node.results[first_result + i]);
      for (int axis = 0; axis < type.shape.rank(); ++axis) type.shape[axis] = std::max<int64_t>(type.shape[axis], 0);
      stacks_[i] = Array::allocate(type);
    }
  }

  void store(int64_t position, ArraySpan rows) {
    for (size_t i = 0; i < rows.size(); ++i) {
      const Array& row = rows[i];
      if (!stacks_[i]) stacks_[i] = Array::allocate({Shape{length_} + row.shape(), row.dtype()});
      require_shape(node_, "a row to stack", row, stacks_[i].shape().slice(1));
      std::memcpy(stacks_[i].mutable_data<char>() + position * row.bytes(), row.data(), row.bytes());
    }
  }

  Arrays take() && { return std::move(stacks_); }

 private:
  const Node& node_;
  int64_t length_;
  Arrays stacks_;
};

class Interpreter {
 public:
  Interpreter(const Graph& graph, const State& state) : graph_(graph), state_(state), values_(graph.types.size()) {}

  Arrays run(const RegionPlan& plan, Arrays arguments) {
    bind(plan.region->parameters, std::move(arguments));
    for (const PlannedNode& step : plan.steps) {
      Arrays inputs = read(step.operands);
      release(step.consumed);
      bind(step.node->results, perform(step, std::move(inputs)));
      release(step.dead);
    }
    Arrays results = read(plan.region->results);
    release(plan.last_used_by_results);
    return results;
  }

 private:
  void bind(ValueSpan values, Arrays arrays) {
    for (size_t i = 0; i < values.size(); ++i) values_[index_of(values[i])] = std::move(arrays[i]);
  }

  Arrays read(ValueSpan values) const {
    Arrays arrays;
    for (const Value value : values) arrays.push_back(values_[index_of(value)]);
    return arrays;
  }

  void release(ValueSpan values) {
    for (const Value value : values) values_[index_of(value)] = {};
  }

  Arrays perform(const PlannedNode& step, Arrays operands) {
    const Node& node = *step.node;
    if (step.gathered) return {step.gathered->evaluate(graph_, operands)};
    if (node.op == Op::while_loop) return run_loop(step, std::move(operands));
    if (node.op == Op::map) return run_map(step, operands);
    if (node.op == Op::switch_case) return run(step.regions[branch_index(node, to_integer(operands[0]))], {});
    Arrays results;
    Array result = info(node.op).kind == OpKind::effect
                       ? perform_effect(node, operands)
                       : evaluate_in_place(node.op, absl::MakeSpan(operands), node.attributes, node.where);
    if (result) results.push_back(std::move(result));
    return results;
  }

  // `state` is the limit and then the carries. The index takes the limit's place.
  Arrays run_loop(const PlannedNode& step, Arrays state) {
    const Node& node = *step.node;
    const auto& loop = node.get<Loop>();
    const LoopScope scope(loop.name);
    const int64_t limit = std::max<int64_t>(to_integer(state[0]), 0);
    const size_t carries = state.size() - 1;
    std::vector<Shape> allowed;
    for (size_t i = 0; i < carries; ++i) {
      const Shape& initial = state[i + 1].shape();
      allowed.push_back(loop.invariants.empty() ? initial : loop.invariants[i].value_or(initial));
      require_shape(node, "a loop variable at the start", state[i + 1], allowed[i]);
    }

    Stacks stacks(graph_, node, carries, limit);
    for (int64_t trip = 0; trip < limit; ++trip) {
      poll_stop(node.where);
      const int64_t index = loop.reverse ? limit - 1 - trip : trip;
      state[0] = Array::scalar(index);
      if (step.regions.size() > 1 && to_integer(run(step.regions[1], state)[0]) == 0) break;
      Arrays next = run(step.regions[0], std::exchange(state, Arrays(carries + 1)));
      stacks.store(index, ArraySpan(next).subspan(carries));
      for (size_t i = 0; i < carries; ++i) {
        require_shape(node, "a loop variable after a trip", next[i], allowed[i]);
        state[i + 1] = std::move(next[i]);
      }
    }
    state.erase(state.begin());
    for (Array& stack : std::move(stacks).take()) state.push_back(std::move(stack));
    return state;
  }

  Arrays run_map(const PlannedNode& step, ArraySpan operands) {
    std::vector<const Type*> types;
    for (const Array& operand : operands) types.push_back(&operand.type());
    const int64_t length = mapped_length(types, step.node->where);
    Stacks stacks(graph_, *step.node, 0, length);
    for (int64_t position = 0; position < length; ++position) {
      poll_stop(step.node->where);
      Arrays rows;
      for (const Array& operand : operands) {
        const char* row = operand.data<char>() + position * (operand.bytes() / length);
        rows.push_back(Array::copy_of(row, {operand.shape().slice(1), operand.dtype()}));
      }
      stacks.store(position, run(step.regions[0], std::move(rows)));
    }
    return std::move(stacks).take();
  }

  Array perform_effect(const Node& node, ArraySpan operands) {
    if (node.op == Op::check && to_integer(operands[0]) == 0) {
      throw_check_failed({node.op, node.where}, node.get<Label>().text);
    }
    if (node.op == Op::print) print(node.get<Label>().text, operands);
    const auto* slot = std::get_if<Slot>(&node.attributes);
    if (slot == nullptr) return {};
    const auto index = static_cast<size_t>(slot->index);
    if (node.op == Op::read_variable) return state_.variables[index]->value;
    if (node.op != Op::assign_variable) return use_list(node, operands, *state_.lists[index], graph_.lists[index]);
    Array& value = state_.variables[index]->value;
    require_shape(node, "the value", operands[0], value.shape());
    value = operands[0].is_borrowed() ? Array::copy_of(operands[0].data(), value.type()) : operands[0];
    return {};
  }

  static Array use_list(const Node& node, ArraySpan operands, List& list, const Type& element) {
    if (node.op == Op::list_size) return Array::scalar(list.size);
    if (node.op == Op::list_stack) return list_stack(list, element);
    if (node.op == Op::list_read) return list_read(list, element, to_integer(operands[0]), node.where);
    if (node.op == Op::list_clear) {
      list.size = 0;
      return {};
    }
    require_shape(node, "the element", operands.back(), element.shape);
    if (node.op == Op::list_push) {
      list_push(list, operands[0], node.where);
    } else {
      list_write(list, to_integer(operands[0]), operands[1], node.where);
    }
    return {};
  }

  const Graph& graph_;
  const State& state_;
  std::vector<Array> values_;
};

}  // namespace

Arrays interpret(const Graph& graph, ArraySpan inputs, const State& state) {
  return interpret(graph, make_plan(graph.body), inputs, state);
}

Arrays interpret(const Graph& graph, const RegionPlan& plan, ArraySpan inputs, const State& state) {
  ensure(std::ranges::equal(plan.region->parameters, inputs,
                            [&](Value parameter, const Array& input) {
                              return graph.dtype(parameter) == input.dtype() &&
                                     graph.shape(parameter).accepts(input.shape());
                            }),
         "the inputs do not fit the graph");
  ensure(state.variables.size() == graph.variables.size() && state.lists.size() == graph.lists.size(),
         "the state does not fit the graph");
  return Interpreter(graph, state).run(plan, Arrays(inputs.begin(), inputs.end()));
}

}  // namespace gyre::rt
