// Gathers, scatters and masks.
//
// What a mask selects is made twice: from the list of its positions, and as a Selection, which is the same formula over
// the whole axis. A reduction or an update takes the second, and if nothing else wants the list it is dead code.
#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "jit/lengths/bounder.h"

namespace gyre::compiler {

using rt::Bounds;

Value Bounder::index(const Node& node, Values operands) {
  auto [first_axis, bounds] = node.get<rt::Indexing>();
  const bool gathers = node.op == Op::gather;
  const absl::Span<Value> indices = absl::MakeSpan(operands).subspan(gathers ? 1 : 2);
  const int end_axis = first_axis + static_cast<int>(indices.size());
  const Value data = operands[0];
  const Sizes sizes = sizes_of(data);

  std::optional<Selection> selection;
  const Selection* chosen = selection_of(indices[0]);
  if (indices.size() == 1 && chosen != nullptr && chosen->is_positions &&
      sizes_of(chosen->mask)[0].length == sizes[first_axis].length) {
    selection = {chosen->mask, static_cast<int>(sizes.size()) - end_axis, data};
    if (const std::optional<Value> updated = gathers ? std::nullopt : update_selection(node, operands, *selection)) {
      return *updated;
    }
  }

  rt::PerAxis<bool> is_inside;
  for (const Value each : indices) {
    const auto found = facts_.find(each);
    const Linear& size = sizes[first_axis + is_inside.size()].length;
    is_inside.push_back(bounds == Bounds::proven || (found != facts_.end() && found->second.below &&
                                                     algebra_.limits(size - *found->second.below).low >= 0));
  }
  const Sizes window = part_of(sizes, 0, first_axis) + broadcast_together(indices) + part_of(sizes, end_axis);
  for (size_t i = 0; i < indices.size(); ++i) {
    const int axis = first_axis + static_cast<int>(i);
    indices[i] = checked_index(indices[i], sizes[axis], axis, bounds, is_inside[i]);
  }
  if (bounds == Bounds::raise) bounds = Bounds::proven;
  if (!gathers) operands[1] = expanded(conform(operands[1], window, true), window);
  if (bounds_of(window).elements() == 0 || shape_of(data).elements() == 0) {
    for (const Value each : bounds == Bounds::zero ? ValueSpan() : indices) add(Op::keep, {each});
    return gathers ? expanded(integer(0, type_of(data).dtype), window) : data;
  }

  const rt::Indexing indexing{first_axis, bounds};
  if (!gathers) {
    operands[0] = base_of(data);
    return from_storage(add(node.op, operands, indexing), sizes);
  }
  // A position that reads zero is loaded all the same, from the end of the bound.
  const bool reads_past = bounds == Bounds::zero && !all_fixed(part_of(sizes, first_axis, end_axis));
  if (reads_past) operands[0] = storage_of(data, shape_of(data));
  const Value gathered = add(node.op, operands, indexing);
  const Value result = reads_past ? with_sizes(gathered, window) : inheriting(gathered, window);
  if (selection && !all_fixed(window)) facts_[result].selection = selection;
  return result;
}

// An index that the op may use on the bounded axis, with Bounds::raise taken for proven.
Value Bounder::checked_index(Value index, const Size& size, int axis, Bounds bounds, bool is_inside) {
  if (is_inside || shape_of(index).elements() == 0) return index;
  if (size.bound > INT32_MAX) index = cast(index, i64);
  if (size.is_fixed()) {
    const bool raises = bounds == Bounds::raise || (bounds == Bounds::clamp && size.is(0));
    return raises ? add(Op::check_index, {index}, rt::IndexCheck{size.bound, axis, {node_->op, loop_name_}}) : index;
  }
  const DType dtype = type_of(index).dtype;
  const Value length = cast(size.value, dtype), zero = integer(0, dtype);
  const Value wrapped = add(Op::select, {add(Op::less, {index, zero}), add(Op::add, {index, length}), index});
  const Value holds = add(Op::bit_and, {add(Op::less_equal, {zero, wrapped}), add(Op::less, {wrapped, length})});
  if (bounds == Bounds::zero) return add(Op::select, {holds, wrapped, integer(size.bound, dtype)});
  const rt::Requirement in_range{rt::Requirement::Kind::index, axis};
  if (bounds == Bounds::raise) return require(wrapped, holds, index, size.value, in_range);
  const Value clamped = add(Op::min, {add(Op::max, {wrapped, zero}), add(Op::sub, {length, integer(1, dtype)})});
  return require(clamped, algebra_.less(0, size.length), index, size.value, in_range);
}

// Every position is written, and the next overwrites it unless it was chosen. The count does not wait for the list.
Value Bounder::nonzero(Value mask) {
  const Size size = sizes_of(mask).front();
  if (size.is(0)) return uninitialized({{0}, i64});
  const Value ones = with_sizes(cast(mask, size.bound > INT32_MAX ? i64 : i32), {size});
  const Linear length = algebra_.unknown(add(Op::reduce_sum, {ones}, rt::Reduction{1}), {0, size.bound});
  const Size count = derived(length, (size.is_fixed() ? size.bound : size.typical) / 2);

  const auto visit = [&](ValueSpan in) {
    const Value list = add(Op::scatter, {in[1], in[0], in[2]}, rt::Indexing{0, Bounds::proven});
    return Values{list, add(Op::add, {in[2], cast(row(mask, in[0]), i64)})};
  };
  const Values start = {uninitialized({{std::max(size.bound, min_bound)}, i64}), integer(0, i64)};
  const Value list = add_loop({.limit = size.length, .initial = start, .has_stacks = false}, visit).front();
  if (count.is_fixed()) return slice(list, {{0, count.bound}});
  const Value result = from_storage(list, {count}), all = positions({0, size});
  facts_[result].below = size.length;
  facts_[result].selection = {mask, 0, all, true};
  return result;
}

const Bounder::Selection* Bounder::selection_of(Value x) const {
  const auto found = facts_.find(x);
  return found != facts_.end() && found->second.selection ? &*found->second.selection : nullptr;
}

// What stands for x over the whole axis: it is selected likewise, or is the same all along the axis.
std::optional<Value> Bounder::whole_of(Value x, const Selection& like) const {
  const Selection* own = selection_of(x);
  if (own != nullptr && own->mask == like.mask && own->axis == like.axis) return own->whole;
  const Sizes sizes = sizes_of(x);
  return std::ssize(sizes) <= like.axis || sizes.rbegin()[like.axis].is(1) ? std::optional(x) : std::nullopt;
}

void Bounder::select_elementwise(const Node& node, ValueSpan operands, Value result) {
  const auto* selected = std::ranges::find_if(operands, [&](Value x) { return selection_of(x) != nullptr; });
  const rt::Array* divisor = builder.constant_of(operands.back());
  const bool may_fault = (node.op == Op::floor_div || node.op == Op::mod) && is_integer(type_of(result).dtype) &&
                         (divisor == nullptr || divisor->size() != 1 || rt::to_integer(*divisor) == 0);
  if (selected == operands.end() || may_fault || is_check(node.op)) return;
  const Selection like = *selection_of(*selected);
  Values wholes;
  for (const Value x : operands) {
    const std::optional<Value> whole = whole_of(x, like);
    if (!whole) return;
    wholes.push_back(*whole);
  }
  const Value whole = elementwise(node, std::move(wholes));
  facts_[result].selection = {like.mask, like.axis, whole};
}

Value Bounder::choose(const Selection& selection, Value chosen, Value others) {
  Values operands = {with_unit_axes(selection.mask, selection.axis), chosen, others};
  const Sizes sizes = broadcast_together(absl::MakeSpan(operands));
  return inheriting(add(Op::select, operands), sizes);
}

std::optional<Value> Bounder::reduce_selection(const Node& node, Value x) {
  if (selection_of(x) == nullptr) return std::nullopt;
  Selection selection = *selection_of(x);
  const auto& reduction = node.get<rt::Reduction>();
  const Sizes sizes = sizes_of(x);
  const int axis = static_cast<int>(sizes.size()) - 1 - selection.axis;
  if (!reduction.reduces(axis)) {
    const Value result = reduce(node, x), whole = reduce(node, selection.whole);
    facts_[result].selection = {selection.mask, selection.axis - std::popcount(reduction.axes >> axis), whole};
    return result;
  }
  if (node.op == Op::argmin || node.op == Op::argmax) return std::nullopt;

  const DType dtype = type_of(x).dtype;
  const bool is_extreme = node.op == Op::reduce_min || node.op == Op::reduce_max;
  Value identity = integer(node.op == Op::reduce_prod || node.op == Op::reduce_min ? 1 : 0, dtype);
  if (!is_extreme || dtype == boolean) return reduce(node, choose(selection, selection.whole, identity));
  // A cast of an infinity saturates.
  identity = cast(builder.constant(rt::Array::scalar(node.op == Op::reduce_min ? HUGE_VAL : -HUGE_VAL)), dtype);
  const Size checked =
      required(sizes[axis], algebra_.less(0, sizes[axis].length), "axis {} is empty, so it has no extreme", axis);
  add(Op::keep, {value_of(checked)});
  return reduce(node, choose(selection, selection.whole, identity));
}

std::optional<Value> Bounder::update_selection(const Node& node, ValueSpan operands, const Selection& chosen) {
  std::optional<Value> update = whole_of(operands[1], chosen);
  if (!update) return std::nullopt;
  const Value base = operands[0];
  const Sizes sizes = sizes_of(base);
  update = conform(*update, sizes, true);
  if (node.op == Op::scatter_add) update = inheriting(add(Op::add, {base, *update}), sizes);
  return choose(chosen, *update, base);
}

}  // namespace gyre::compiler
