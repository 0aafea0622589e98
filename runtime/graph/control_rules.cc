// The rules of control flow and effects, which look at regions and slots as well as operands.
#include <algorithm>

#include "runtime/graph/rule.h"
#include "runtime/graph/type_rules.h"
#include "runtime/log.h"

namespace gyre::rt {
namespace {

void require_fit(const Rule& rule, std::string_view what, const Type& got, const Type& want,
                 std::string_view remedy = "") {
  if (got.dtype != want.dtype) rule.fail<DTypeError>("{} is {}, not {}; convert it with astype", what, got, want);
  if (!compatible(got.shape, want.shape)) rule.fail<ShapeError>("{} is {}, not {}{}", what, got, want, remedy);
}

Type stack_of(const Rule& rule, int64_t length, const Type& row) {
  const Type stack{Shape{length} + row.shape, row.dtype};
  rule.require_size_limit(stack);
  return stack;
}

Types loop_results(const Rule& rule, const Graph& graph, const Node& node, const Array* limit) {
  const auto& loop = rule.get<Loop>();
  const LoopScope scope(loop.name);
  const size_t carries = node.operands.size() - 1;
  ensure(node.regions.size() == 1 || node.regions.size() == 2, "a loop has a body, and at most a condition besides");
  ensure(loop.invariants.empty() || loop.invariants.size() == carries, "a loop has no invariants, or one a carry");
  const Region& body = node.regions.front();
  ensure(body.results.size() >= carries, "a loop's body gives every carry");
  require_fit(rule, "the limit", *rule.operands[0], {{}, i64});
  for (const Region& region : node.regions) {
    ensure(region.parameters.size() == carries + 1 && graph.type(region.parameters[0]) == Type{{}, i64},
           "a loop's regions take the index and the carries");
  }

  Types types;
  for (size_t i = 0; i < carries; ++i) {
    const Type &initial = *rule.operands[i + 1], &next = graph.type(body.results[i]);
    Type carry = initial;
    if (!loop.invariants.empty() && loop.invariants[i]) carry.shape = *loop.invariants[i];
    if (initial != carry || next != carry) {
      const std::string name = fmt::format("loop variable {}", i);
      require_fit(rule, name + " at the start", initial, carry, " as its shape invariant requires");
      require_fit(rule, name + " after a trip", next, carry, "; keep its shape, or allow it with shape_invariants");
    }
    for (const Region& region : node.regions) {
      ensure(graph.type(region.parameters[i + 1]) == carry, "a loop's parameter has its carry's type");
    }
    types.push_back(carry);
  }

  if (node.regions.size() == 2) {
    ensure(node.regions[1].results.size() == 1, "a loop's condition gives one value");
    ensure(body.results.size() == carries, "a loop with stacks has no condition");
    require_fit(rule, "the condition", graph.type(node.regions[1].results[0]), {{}, boolean}, "; use any or all");
  }
  const int64_t trips = limit == nullptr ? any_dim : std::max<int64_t>(to_integer(*limit), 0);
  for (const Value row : ValueSpan(body.results).subspan(carries)) {
    types.push_back(stack_of(rule, trips, graph.type(row)));
  }
  return types;
}

// Sizes on which the branches disagree are unknown.
Types switch_results(const Rule& rule, const Graph& graph, const Node& node) {
  const Type& selector = *rule.operands[0];
  if (is_float(selector.dtype) || !is_arithmetic(selector.dtype)) {
    rule.fail<DTypeError>("the selector is {}; give a boolean, i32 or i64", selector);
  }
  if (selector.shape.rank() != 0) rule.fail<ShapeError>("the selector is {}; give a scalar, or use where", selector);
  ensure(!node.regions.empty(), "a switch has a branch");
  Types types;
  for (const Value value : node.regions.front().results) types.push_back(graph.type(value));
  for (const Region& branch : node.regions) {
    ensure(branch.parameters.empty() && branch.results.size() == types.size(), "branches take nothing and give alike");
    for (size_t i = 0; i < types.size(); ++i) {
      Type& joined = types[i];
      const Type& type = graph.type(branch.results[i]);
      if (type.dtype != joined.dtype) {
        rule.fail<DTypeError>("result {} is {} in one branch and {} in another; convert one", i, joined, type);
      }
      if (type.shape.rank() != joined.shape.rank()) {
        rule.fail<ShapeError>("result {} is {} in one branch and {} in another; give both one rank", i, joined, type);
      }
      for (int axis = 0; axis < type.shape.rank(); ++axis) {
        if (type.shape[axis] != joined.shape[axis]) joined.shape[axis] = any_dim;
      }
    }
  }
  return types;
}

Types map_results(const Rule& rule, const Graph& graph, const Node& node) {
  ensure(node.regions.size() == 1 && node.regions[0].parameters.size() == node.operands.size(),
         "a map has one region, which takes a row of each operand");
  const int64_t length = mapped_length(rule.operands, rule.where);
  for (size_t i = 0; i < node.operands.size(); ++i) {
    ensure(graph.type(node.regions[0].parameters[i]) == Type{rule.shape(i).slice(1), rule.dtype(i)},
           "a map's parameter is a row of its operand");
  }
  Types types;
  for (const Value row : node.regions[0].results) types.push_back(stack_of(rule, length, graph.type(row)));
  return types;
}

Types effect_results(const Rule& rule, const Graph& graph) {
  const auto slot_type = [&](const std::vector<Type>& slots) -> const Type& {
    const auto index = static_cast<size_t>(rule.get<Slot>().index);
    ensure(index < slots.size(), "no such slot");
    return slots[index];
  };
  const auto moved = [&] {
    Type type = slot_type(graph.lists);
    if (const int lanes = rule.get<Slot>().lanes; lanes != 0) type.shape = Shape{lanes} + type.shape;
    return type;
  };
  switch (rule.op) {
    case Op::check:
      require_fit(rule, "the condition", *rule.operands[0], {{}, boolean}, "; use any or all");
      return {};
    case Op::print:
      if (const size_t places = count_placeholders(rule.get<Label>().text);
          places + (rule.get<Label>().crops ? 1 : 0) != rule.operands.size()) {
        rule.fail<ValueError>("the text has {} of \"{{}}\" for {} tensors", places, rule.operands.size());
      }
      return {};
    case Op::read_variable:
      return {slot_type(graph.variables)};
    case Op::assign_variable:
      require_fit(rule, "the value", *rule.operands[0], slot_type(graph.variables));
      return {};
    case Op::list_read:
      require_fit(rule, "the index", *rule.operands[0], {{}, i64});
      return {moved()};
    case Op::list_write:
      require_fit(rule, "the index", *rule.operands[0], {{}, i64});
      [[fallthrough]];
    case Op::list_push:
      require_fit(rule, "the element", *rule.operands.back(), moved());
      return {};
    case Op::list_size:
      return {Type{{}, i64}};
    case Op::list_stack:
      return {stack_of(rule, any_dim, slot_type(graph.lists))};
    default:
      return {};
  }
}

}  // namespace

int64_t mapped_length(TypeSpan operands, Location where) {
  const Attributes none;
  const Rule rule{Op::map, operands, none, where};
  int64_t length = any_dim;
  for (const Type* operand : operands) {
    if (operand->shape.rank() == 0) rule.fail<ShapeError>("{} has no axis to map over", *operand);
    const int64_t size = operand->shape[0];
    if (size != length && size != any_dim && length != any_dim) {
      rule.fail<ShapeError>("{} does not have the {} rows of the other operands", *operand, length);
    }
    length = std::max(length, size);
  }
  return length;
}

Types result_types(const Graph& graph, const Node& node, const Array* first_operand) {
  absl::InlinedVector<const Type*, 8> operands;
  for (const Value value : node.operands) operands.push_back(&graph.type(value));
  const OpKind kind = info(node.op).kind;
  if (kind != OpKind::control && kind != OpKind::effect) {
    return {result_type(node.op, operands, node.attributes, node.where)};
  }
  const Rule rule{node.op, operands, node.attributes, node.where};
  rule.require_operand_count();
  if (kind == OpKind::effect) return effect_results(rule, graph);
  if (node.op == Op::while_loop) return loop_results(rule, graph, node, first_operand);
  if (node.op == Op::map) return map_results(rule, graph, node);
  if (node.op == Op::switch_case) return switch_results(rule, graph, node);
  Types marked;
  for (const Value result : node.regions.front().results) marked.push_back(graph.type(result));
  return marked;
}

}  // namespace gyre::rt
