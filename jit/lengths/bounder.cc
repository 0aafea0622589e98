// The walk over the graph, its integer scalars, arithmetic and effects.
#include "jit/lengths/bounder.h"

#include <algorithm>
#include <utility>

#include "jit/passes/passes.h"

namespace gyre::compiler {
namespace {

bool is_integer_scalar(const rt::Type& type) {
  return type.shape.rank() == 0 && (type.dtype == i32 || type.dtype == i64);
}

int64_t largest_trusted_bound(const rt::Graph& graph, const LengthPlan& plan) {
  constexpr int64_t small = 64, modest = int64_t{1} << 16;
  if (plan.is_tight) return small;
  int64_t largest = 0;
  for (const rt::Type& type : graph.types) largest = std::max(largest, type.shape.elements());
  return std::max(modest, 4 * largest);
}

}  // namespace

Bounder::Bounder(const rt::Graph& graph, const LengthPlan& plan)
    : Rewriter(graph),
      plan_(plan),
      algebra_(builder),
      known_(graph),
      trusted_bound_(largest_trusted_bound(graph, plan)) {}

BoundedGraph Bounder::bound() && {
  find_appends(source.body);
  const auto slot = [&](size_t input, int axis) {
    return plan_.inputs.empty() ? no_length : plan_.inputs[input][axis];
  };
  Values inputs;
  for (const Value old : source.body.parameters) {
    rt::Type type = source.type(old);
    for (int axis = 0; axis < type.shape.rank(); ++axis) {
      if (const int at = slot(inputs.size(), axis); at != no_length) type.shape[axis] = plan_.input_lengths[at].bound;
    }
    inputs.push_back(builder.parameter(type));
  }
  note_unknowns(inputs);
  Sizes lengths;
  for (const auto& [least, bound, typical] : plan_.input_lengths) {
    lengths.push_back(derived(algebra_.settled(builder.parameter({{}, i64}), {least, bound}), typical));
  }
  // An input is not storage, since the caller's buffer may end at its length.
  for (size_t i = 0; i < inputs.size(); ++i) {
    Sizes sizes = sizes_of(inputs[i]);
    for (int axis = 0; axis < std::ssize(sizes); ++axis) {
      if (slot(i, axis) != no_length) sizes[axis] = lengths[slot(i, axis)];
    }
    inputs[i] = with_sizes(inputs[i], sizes);
  }

  BoundedGraph bounded;
  Values results = inline_region(source.body, inputs), result_lengths;
  for (Value& result : results) {
    LengthSlots& slots = bounded.results.emplace_back();
    for (const Size& size : sizes_of(result)) {
      slots.push_back(size.is_fixed() ? no_length : static_cast<int>(result_lengths.size()));
      if (!size.is_fixed()) result_lengths.push_back(size.value);
    }
    result = base_of(result);
  }
  results.insert(results.end(), result_lengths.begin(), result_lengths.end());
  bounded.graph = eliminate_dead(std::move(builder).finish(std::move(results)), {.faults = plan_.faults});
  bounded.has_guesses = any_node(bounded.graph.body, [](const Node& node) {
    return node.op == Op::require && node.get<rt::Requirement>().kind == rt::Requirement::Kind::guess;
  });
  return bounded;
}

Values Bounder::inline_inner(const rt::Region& region, ValueSpan arguments) {
  const Node* outer = node_;
  Values results = inline_region(region, arguments);
  node_ = outer;
  return results;
}

Values Bounder::rewrite(const Node& node) {
  node_ = &node;
  if (!node.regions.empty() || rt::has_effect(node)) {
    const Values results = node.op == Op::while_loop    ? rewrite_loop(node)
                           : node.op == Op::switch_case ? rewrite_branch(node)
                           : node.op == Op::map         ? rewrite_map(node)
                                                        : rewrite_effect(node);
    note_unknowns(results);
    return results;
  }
  // Lengths that come of equal values must be equal as formulas.
  Recipe recipe{&node, mapped(node.operands)};
  if (const std::optional<Value> known = known_.find(recipe)) return {*known};
  Value value = rewrite_pure(node);
  if (is_integer_scalar(type_of(value))) value = note_number(node, value);
  known_.add(std::move(recipe), value);
  return {value};
}

Value Bounder::rewrite_pure(const Node& node) {
  const Values operands = mapped(node.operands);
  if (node.op == Op::equal && numbers_.contains(operands[0]) && numbers_.contains(operands[1]) &&
      number(operands[0]) == number(operands[1])) {
    return algebra_.truth(true);
  }
  const auto is_known = [&](Value old) { return source.shape(old).is_known(); };
  if (is_known(node.result()) && std::ranges::all_of(node.operands, is_known)) {
    const Value value = copy(node).front();
    if (node.op == Op::iota) facts_[value].below = shape_of(value)[0];
    if (const auto found = is_view(node.op) ? facts_.find(operands[0]) : facts_.end(); found != facts_.end()) {
      const std::optional<Linear> below = found->second.below;
      facts_[value].below = below;
    }
    return value;
  }
  if (is_elementwise(node.op)) {
    const Value result = elementwise(node, operands);
    select_elementwise(node, operands, result);
    return result;
  }
  switch (node.op) {
    case Op::dim:
      return value_of(sizes_of(operands[0])[node.get<rt::Axis>().axis]);
    case Op::range:
      return range(node, operands);
    case Op::nonzero:
      return nonzero(operands[0]);
    case Op::gather:
    case Op::scatter:
    case Op::scatter_add:
      return index(node, operands);
    case Op::cumsum:
      return cumsum(operands[0], node.get<rt::Axis>().axis);
    case Op::matmul:
      return matmul(operands[0], operands[1]);
    case Op::sort:
      return sort(operands[0], operands[1], node.get<rt::Sorting>());
    default:
      if (!std::holds_alternative<rt::Reduction>(node.attributes)) return rearrange(node, operands);
      if (const std::optional<Value> masked = reduce_selection(node, operands[0])) return *masked;
      return reduce(node, operands[0]);
  }
}

void Bounder::note_unknowns(ValueSpan values) {
  for (const Value value : values) {
    if (!is_integer_scalar(type_of(value)) || numbers_.contains(value)) continue;
    numbers_[value] = algebra_.unknown(value, Limits::of(type_of(value).dtype));
  }
}

Linear Bounder::number(Value scalar) const { return numbers_.at(scalar); }

// One that turns out to be a constant becomes one, since it may be a loop's limit.
Value Bounder::note_number(const Node& node, Value value) {
  if (numbers_.contains(value)) return value;
  const DType dtype = type_of(value).dtype;
  const Limits whole = Limits::of(dtype);
  std::optional<Linear> formula = formula_for(node);
  if (!formula || !algebra_.limits(*formula).within(whole)) {
    const Limits limits = limits_for(node);
    formula = algebra_.unknown(value, limits.within(whole) ? limits : whole);
  } else if (formula->is_constant() && builder.constant_of(value) == nullptr) {
    value = integer(static_cast<int64_t>(formula->constant), dtype);
  }
  numbers_[value] = *formula;
  return value;
}

std::optional<Linear> Bounder::formula_for(const Node& node) {
  if (node.op == Op::dim) return sizes_of(mapped(node.operands[0]))[node.get<rt::Axis>().axis].length;
  const auto is_number = [&](Value old) { return is_integer_scalar(source.type(old)); };
  if (node.operands.empty() || !std::ranges::all_of(node.operands, is_number)) return std::nullopt;
  Linear a = number(mapped(node.operands.front())), b = number(mapped(node.operands.back()));
  switch (node.op) {
    case Op::cast:
    case Op::reshape:
      return a;
    case Op::neg:
      return a * -1;
    case Op::add:
      return a + b;
    case Op::sub:
      return a - b;
    case Op::min:
      return algebra_.min(a, b);
    case Op::max:
      return algebra_.max(a, b);
    case Op::mul:
      if (a.is_constant() || b.is_constant()) return algebra_.product(a, b);
      return std::nullopt;
    case Op::floor_div:
      if (b.is_constant() && b.constant > 0) return algebra_.quotient(a, b);
      return std::nullopt;
    default:
      return std::nullopt;
  }
}

Limits Bounder::limits_for(const Node& node) const {
  const Limits any = Limits::of(i64);
  if (node.op == Op::cast && !is_float(source.dtype(node.operands[0])))
    return Limits::of(source.dtype(node.operands[0]));
  if (node.op == Op::argmin || node.op == Op::argmax) return {0, shape_of(mapped(node.operands[0])).elements()};
  if (node.op != Op::mod && node.op != Op::mul) return any;
  const Limits a = algebra_.limits(number(mapped(node.operands[0])));
  const Limits b = algebra_.limits(number(mapped(node.operands[1])));
  if (node.op == Op::mod) return b.low > 0 ? Limits{0, b.high - 1} : any;
  return a.low >= 0 && b.low >= 0 ? Limits{a.low * b.low, a.high * b.high} : any;
}

Value Bounder::elementwise(const Node& node, Values operands) {
  const Sizes sizes = broadcast_together(absl::MakeSpan(operands));
  return inheriting(add(node.op, operands, node.attributes), sizes);
}

Value Bounder::reduce(const Node& node, Value x) {
  const auto& reduction = node.get<rt::Reduction>();
  const bool has_identity = node.op == Op::reduce_sum || node.op == Op::reduce_prod || type_of(x).dtype == boolean;
  const Sizes all = sizes_of(x);
  Sizes kept;
  for (int axis = 0; axis < std::ssize(all); ++axis) {
    if (!reduction.reduces(axis)) kept.push_back(all[axis]);
  }
  x = resized(x);
  for (int axis = 0; axis < std::ssize(all) && !has_identity; ++axis) {
    const Value has_elements = algebra_.less(0, all[axis].length);
    if (!reduction.reduces(axis) || algebra_.is(has_elements, true)) continue;
    const Size checked = required(all[axis], has_elements, "axis {} is empty, so it has no extreme", axis);
    if (checked.is(0)) return never_reached(checked, kept, source.dtype(node.result()));
    x = resize(x, axis, checked);
  }
  const Value result = add(node.op, {x}, reduction);
  return shape_of(x).elements() == 0 ? with_sizes(result, kept) : inheriting(result, kept);
}

Value Bounder::matmul(Value a, Value b) {
  const Sizes left = sizes_of(a), right = sizes_of(b);
  const int row_axis = static_cast<int>(left.size()) - 2, depth_axis = static_cast<int>(right.size()) - 2;
  const Size& depth = right[depth_axis].is_fixed() ? right[depth_axis] : left.back();
  const Sizes batch = broadcast_sizes(part_of(left, 0, row_axis), part_of(right, 0, depth_axis));
  const auto fitted = [&](Value x, int leading, int inner) {
    for (int axis = 0; axis < leading; ++axis) x = conform(x, axis, batch[batch.size() - leading + axis], true);
    return resized(conform(x, inner, depth, false));
  };
  const Values operands = {fitted(a, row_axis, row_axis + 1), fitted(b, depth_axis, depth_axis)};
  const Sizes sizes = batch + Sizes{left[row_axis], right.back()};
  const Value product = add(Op::matmul, operands);
  return depth.is(0) || shape_of(product) != bounds_of(sizes) ? expanded(product, sizes) : inheriting(product, sizes);
}

Value Bounder::sort(Value x, Value first, const rt::Sorting& sorting) {
  Sizes sizes = sizes_of(x);
  if (sorting.count != any_dim) sizes.back() = Size::fixed(sorting.count);
  const Value result = from_storage(add(Op::sort, {resized(x), first}, sorting), sizes);
  if (sorting.gives_positions && sorting.count == any_dim) facts_[result].below = sizes.back().length;
  return result;
}

Values Bounder::rewrite_effect(const Node& node) {
  Values operands = mapped(node.operands);
  rt::Attributes attributes = node.attributes;
  const auto fit_last = [&](const std::vector<rt::Type>& slots) {
    Sizes sizes;
    for (const int64_t size : slots[node.get<rt::Slot>().index].shape) sizes.push_back(Size::fixed(size));
    operands.back() = conform(operands.back(), sizes, false);
  };
  if (node.op == Op::assign_variable) fit_last(source.variables);
  if (node.op == Op::list_push || node.op == Op::list_write) fit_last(source.lists);
  if (node.op == Op::list_stack) {
    const Value size = add(Op::list_size, {}, attributes);
    const auto element = [&](ValueSpan index) { return Values{add(Op::list_read, index, attributes)}; };
    return add_loop({algebra_.unknown(size, {0, INT64_MAX})}, element);
  }
  if (node.op == Op::print && !std::ranges::all_of(operands, [&](Value x) { return all_fixed(sizes_of(x)); })) {
    Values lengths;
    for (const Value x : operands) {
      for (const Size& size : sizes_of(x)) lengths.push_back(reshape(value_of(size), {1}));
    }
    operands.push_back(add(Op::concatenate, lengths, rt::Axis{0}));
    std::get<rt::Label>(attributes).crops = true;
  }
  return add_control(node.op, std::move(operands), std::move(attributes), {});
}

BoundedGraph bound_lengths(const rt::Graph& graph, const LengthPlan& plan) { return Bounder(graph, plan).bound(); }

}  // namespace gyre::compiler
