// Where bounds come from, and how a value is given sizes or made to agree with them.
#include <algorithm>
#include <bit>
#include <utility>

#include "jit/lengths/bounder.h"
#include "runtime/graph/type_rules.h"

namespace gyre::compiler {

Shape bounds_of(const Sizes& sizes) {
  Shape shape;
  for (const Size& size : sizes) shape.push_back(size.bound);
  return shape;
}

bool all_fixed(const Sizes& sizes) { return std::ranges::all_of(sizes, &Size::is_fixed); }

Sizes part_of(const Sizes& sizes, int first, int last) {
  return {sizes.begin() + first, sizes.begin() + std::min<ptrdiff_t>(last, std::ssize(sizes))};
}

Sizes operator+(Sizes front, const Sizes& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

Sizes Bounder::sizes_of(Value x) const {
  if (const auto found = facts_.find(x); found != facts_.end() && !found->second.sizes.empty()) {
    return found->second.sizes;
  }
  Sizes sizes;
  for (const int64_t size : builder.type(x).shape) sizes.push_back(Size::fixed(size));
  return sizes;
}

// For a length whose limits are small enough to be its bound.
Size Bounder::derived(const Linear& length, int64_t typical, int64_t at_most) {
  if (length.is_constant()) return Size::fixed(static_cast<int64_t>(length.constant));
  const int64_t bound =
      std::max(min_bound, static_cast<int64_t>(std::min<absl::int128>(algebra_.limits(length).high, at_most)));
  return {length, bound, std::clamp(typical, min_bound, bound), algebra_.value(length)};
}

Size Bounder::size_for(const Linear& length, int64_t typical, int64_t row_bytes, int64_t at_most) {
  Size exact = derived(length, typical, at_most);
  constexpr int64_t below_any_dtype = int64_t{1} << 30;
  if (exact.is_fixed() || exact.bound <= trusted_bound_) return exact;
  if (algebra_.follows_settled(length) && exact.bound < below_any_dtype) return exact;
  const auto earlier = std::ranges::find(guessed_, length, &std::pair<Linear, Size>::first);
  if (earlier != guessed_.end()) return earlier->second;
  const int guess = guess_number(node_->results.back(), max_rank);
  const int64_t bound = guessed_bound(guess, row_bytes);
  if (exact.bound <= bound) return exact;
  const Linear checked = algebra_.settled(within_guess(exact, bound, guess), {0, bound});
  return guessed_.emplace_back(length, derived(checked, guessed_typical(guess))).second;
}

// The same whatever the plan, so that what one compilation learns serves the next.
int Bounder::guess_number(Value old, int axis) const { return static_cast<int>(old) * (max_rank + 1) + axis; }

// Memory that is never touched costs nothing, so a first guess is generous.
int64_t Bounder::guessed_bound(int guess, int64_t row_bytes) const {
  constexpr int64_t first_bytes = int64_t{1} << 20, most_at_first = int64_t{1} << 16;
  const auto found = plan_.reached.find(guess);
  const int64_t reached = std::min(found == plan_.reached.end() ? 0 : found->second, rt::max_array_bytes);
  const int64_t wanted =
      plan_.is_tight ? std::max(reached, plan_.tight_guess)
                     : std::max(2 * reached, std::min(first_bytes / std::max<int64_t>(row_bytes, 1), most_at_first));
  return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(std::max(wanted, min_bound))));
}

int64_t Bounder::guessed_typical(int guess) const {
  constexpr int64_t at_first = 128;
  const auto found = plan_.reached.find(guess);
  return found == plan_.reached.end() ? at_first : found->second;
}

Value Bounder::within_guess(const Size& size, int64_t bound, int guess) {
  const Value length = value_of(size), fits = algebra_.less(size.length, bound + 1);
  if (size.bound <= bound || algebra_.is(fits, true)) return length;
  return require(length, fits, length, length, {rt::Requirement::Kind::guess, guess});
}

Value Bounder::value_of(const Size& size) {
  return size.value != Value::none ? size.value : algebra_.value(size.length);
}

Value Bounder::require(Value x, Value holds, Value a, Value b, rt::Requirement requirement) {
  requirement.origin = {node_->op, loop_name_};
  return add(Op::require, {x, holds, a, b}, std::move(requirement));
}

// The size, with a ShapeError on the way to its length unless the condition holds.
Size Bounder::required(Size size, Value holds, std::string_view problem, const Linear& a, const Linear& b) {
  if (algebra_.is(holds, true)) return size;
  size.value = require(value_of(size), holds, algebra_.value(a), algebra_.value(b),
                       {rt::Requirement::Kind::shape, 0, std::string(problem)});
  algebra_.unknown(size.value, algebra_.limits(size.length));
  return size;
}

Value Bounder::resize(Value x, int axis, const Size& to, Value stretches) {
  Sizes sizes = sizes_of(x);
  sizes[axis] = to.is_fixed() ? Size::fixed(to.bound) : to;
  rt::Type type = type_of(x);
  // Nothing is read of an empty tensor, and nothing would be left of the checks behind its length.
  if (type.shape.elements() == 0 || to.bound == 0) {
    if (to.value != Value::none) add(Op::keep, {to.value});
    type.shape[axis] = to.bound;
    x = uninitialized(type);
    stretches = Value::none;
  }
  Values operands = {x, value_of(to)};
  if (stretches != Value::none) operands.push_back(stretches);
  const Value result = add(Op::resize, operands, rt::Resize{axis, to.bound, to.typical});
  const auto old = facts_.find(x);
  const bool is_resized = old != facts_.end() && old->second.is_resized;
  facts_[result] = {.sizes = std::move(sizes), .is_resized = is_resized};
  return result;
}

Value Bounder::with_sizes(Value x, const Sizes& sizes) {
  if (all_fixed(sizes)) return x;
  for (int axis = 0; axis < std::ssize(sizes); ++axis) {
    if (!sizes[axis].is_fixed()) x = resize(x, axis, sizes[axis]);
  }
  facts_[x].is_resized = true;
  return x;
}

Value Bounder::from_storage(Value buffer, const Sizes& sizes) {
  const Value x = with_sizes(buffer, sizes);
  if (x != buffer) facts_[x].storage = buffer;
  return x;
}

// For a view or a formula, whose lengths follow from its operands'.
Value Bounder::inheriting(Value x, const Sizes& sizes) {
  if (!all_fixed(sizes)) facts_[x].sizes = sizes;
  return x;
}

// Whatever consumes a length is told it outright, since a later pass may fold away the operand that it came by.
Value Bounder::resized(Value x) {
  const auto found = facts_.find(x);
  return found == facts_.end() || found->second.is_resized ? x : with_sizes(x, sizes_of(x));
}

// Of a value whose axes have these sizes or 1.
Value Bounder::expanded(Value x, const Sizes& sizes) { return with_sizes(broadcast(x, bounds_of(sizes)), sizes); }

Value Bounder::never_reached(const Size& failing, const Sizes& sizes, DType dtype) {
  add(Op::keep, {failing.value});
  return expanded(integer(0, dtype), sizes);
}

// Afterwards the axis has that size, or if it may stretch perhaps 1.
Value Bounder::conform(Value x, int axis, const Size& to, bool may_stretch) {
  Sizes sizes = sizes_of(x);
  const Size from = std::exchange(sizes[axis], to);
  if (may_stretch && from.is(1)) return x;
  if (from.length == to.length) return from.bound == to.bound ? x : resize(x, axis, to);
  const Value same = algebra_.equal(from.length, to.length);
  const Value single = may_stretch && !to.is(1) ? algebra_.equal(from.length, 1) : algebra_.truth(false);
  const std::string_view problem =
      may_stretch ? "a size of {} does not broadcast to {}; sizes must be equal or 1" : "a size of {} must be {}";
  const auto checked = [&](const Size& size) {
    return required(size, algebra_.either(same, single), problem, from.length, to.length);
  };
  if (!algebra_.is(same, false)) {
    return resize(x, axis, checked(to), algebra_.is(single, false) ? Value::none : algebra_.negated(same));
  }
  if (!algebra_.is(single, false)) return resize(x, axis, checked(Size::fixed(1)));
  return never_reached(checked(to), sizes, type_of(x).dtype);
}

// The last axes line up.
Value Bounder::conform(Value x, const Sizes& to, bool may_stretch) {
  const int rank = shape_of(x).rank();
  for (int axis = 0; axis < rank; ++axis) x = conform(x, axis, to[to.size() - rank + axis], may_stretch);
  return x;
}

// What they broadcast to if they do. Conforming each to it finds out.
Size Bounder::broadcast_size(const Size& a, const Size& b) {
  if (a.is(1) || b.is(1)) return a.is(1) ? b : a;
  if (a.is_fixed() || b.is_fixed()) return a.is_fixed() ? a : b;
  if (a.length == b.length) return a.bound <= b.bound ? a : b;
  const Value first = algebra_.value(a.length), second = algebra_.value(b.length);
  const Value is_single = algebra_.equal(a.length, 1);
  if (algebra_.is(is_single, false) || broadcast_from_.contains({first, second})) return a;
  if (algebra_.is(algebra_.equal(b.length, 1), false) || broadcast_from_.contains({second, first})) return b;

  Size both = derived(algebra_.select(is_single, b.length, a.length), std::max(a.typical, b.typical));
  for (const Value each : {first, second}) broadcast_from_.emplace(both.value, each);
  return both;
}

Sizes Bounder::broadcast_sizes(Sizes a, Sizes b) {
  const size_t rank = std::max(a.size(), b.size());
  a.insert(a.begin(), rank - a.size(), Size::fixed(1));
  b.insert(b.begin(), rank - b.size(), Size::fixed(1));
  for (size_t axis = 0; axis < rank; ++axis) a[axis] = broadcast_size(a[axis], b[axis]);
  return a;
}

// Afterwards the values' shapes broadcast to the bounds of the result.
Sizes Bounder::broadcast_together(absl::Span<Value> values) {
  Sizes sizes;
  for (const Value x : values) sizes = broadcast_sizes(std::move(sizes), sizes_of(x));
  Shape shape;
  for (Value& x : values) {
    x = conform(x, sizes, true);
    shape = *rt::broadcast_shapes(shape, shape_of(x));
  }
  if (shape != bounds_of(sizes)) values[0] = expanded(values[0], sizes);
  return sizes;
}

}  // namespace gyre::compiler
