// Views, slices and joins. Along an axis with a length, a slice is a gather, and a join is a scatter of each part.
#include <algorithm>
#include <utility>

#include "jit/lengths/bounder.h"
#include "runtime/log.h"

namespace gyre::compiler {
namespace {

using Stretches = absl::InlinedVector<Stretch, 4>;

Stretches spans_at_start(const Sizes& sizes) {
  Stretches spans;
  for (const Size& size : sizes) spans.push_back({0, size});
  return spans;
}

}  // namespace

Value Bounder::rearrange(const Node& node, ValueSpan operands) {
  const DType dtype = source.dtype(node.result());
  const auto as_view = [&](Value view) {
    const auto found = facts_.find(operands[0]);
    if (const std::optional<Linear> below = found == facts_.end() ? std::nullopt : found->second.below) {
      facts_[view].below = below;
    }
    return view;
  };
  switch (node.op) {
    case Op::uninitialized: {
      const Sizes sizes = sizes_from_extents(node, operands);
      return from_storage(uninitialized({bounds_of(sizes), dtype}), sizes);
    }
    case Op::iota: {
      const Size count = sizes_from_extents(node, operands).front();
      const Value all = positions({0, count}, dtype);
      facts_[all].below = count.length;
      return all;
    }
    case Op::broadcast: {
      const Sizes sizes = sizes_from_extents(node, operands);
      return as_view(expanded(conform(operands[0], sizes, true), sizes));
    }
    case Op::reshape:
      return as_view(reshape_node(node, operands));
    case Op::transpose: {
      const Sizes from = sizes_of(operands[0]);
      Sizes sizes;
      for (const int axis : node.get<rt::Permutation>().axes) sizes.push_back(from[axis]);
      return inheriting(add(node.op, operands, node.attributes), sizes);
    }
    case Op::slice:
      return as_view(slice_window(operands[0], node.get<rt::Window>()));
    case Op::update_slice: {
      const Sizes sizes = sizes_of(operands[0]);
      Stretches box;
      Sizes window;
      for (const Size& size : sizes) {
        window.push_back(box.emplace_back(resolve_span(size, node.get<rt::Window>().ranges[box.size()])).count);
      }
      const Value base = base_of(operands[0]), updated = write(base, conform(operands[1], window, true), box);
      return updated == base ? operands[0] : from_storage(updated, sizes);
    }
    case Op::pad:
      return pad(operands[0], operands[1], node.get<rt::Padding>());
    case Op::concatenate:
      return concatenate(node, Values(operands.begin(), operands.end()));
    default:
      rt::internal_error("an op has no rule for lengths that are known only at run time");
  }
}

// One that reshape is to infer is the fixed size any_dim.
Sizes Bounder::sizes_from_extents(const Node& node, ValueSpan operands) const {
  Sizes sizes;
  for (const auto& [size, operand, axis] : node.get<rt::NewType>().extents) {
    sizes.push_back(operand < 0 ? Size::fixed(size) : sizes_of(operands[operand])[axis]);
  }
  return sizes;
}

// As rt::Range::resolve. Only the length of the count is filled in.
Stretch Bounder::resolve_span(const Linear& size, const Linear& start, const Linear& stop, int64_t step) {
  const Linear low = step > 0 ? 0 : -1, high = low + size;
  const auto place = [&](const Linear& end) {
    const Linear wrapped = algebra_.select(algebra_.less(end, 0), end + size, end);
    return algebra_.min(algebra_.max(wrapped, low), high);
  };
  const Linear first = place(start), last = place(stop);
  const Linear distance = algebra_.max(step > 0 ? last - first : first - last, 0);
  const int64_t stride = step > 0 ? step : -std::max(step, -INT64_MAX);
  // A step that is never taken must not overflow an address.
  return {first, {algebra_.quotient(distance - 1, stride) + 1, 0}, stride >= algebra_.limits(size).high ? 1 : step};
}

Stretch Bounder::resolve_span(const Size& size, const rt::Range& range) {
  if (size.is_fixed()) {
    const rt::Run run = range.resolve(size.bound);
    return {run.start, Size::fixed(run.count), run.step};
  }
  const bool forward = range.step > 0;
  Stretch span = resolve_span(size.length, range.start.value_or(forward ? 0 : INT64_MAX),
                              range.stop.value_or(forward ? INT64_MAX : INT64_MIN), range.step);
  span.count = span.count.length == size.length ? size : derived(span.count.length, size.typical / std::abs(span.step));
  return span;
}

// The ends of a ragged array's row are nearly always in order and in range. A branch that is predicted says so sooner
// than clamping does, and the loop over the row is waiting for them.
Stretch Bounder::resolve_row(const Linear& size, const Linear& start, const Linear& stop) {
  const auto clamped = [&](ValueSpan /*none*/) {
    // By way of values of this branch, so that the arithmetic stays in it.
    const auto end = [&](const Linear& given) {
      return algebra_.unknown(add(Op::min, {algebra_.value(given), algebra_.value(size)}), algebra_.limits(given));
    };
    const Linear from = end(start), to = end(stop);
    const Stretch span = resolve_span(size, from, to, 1);
    return Values{algebra_.value(span.first), algebra_.value(span.count.length)};
  };
  const auto plain = [&](ValueSpan /*none*/) { return Values{algebra_.value(start), algebra_.value(stop - start)}; };
  const Value is_odd =
      algebra_.either(algebra_.either(algebra_.less(start, 0), algebra_.less(stop, start)), algebra_.less(size, stop));
  std::vector<rt::Region> branches;
  branches.push_back(make_region({}, plain));
  branches.push_back(make_region({}, clamped));
  const Values found = add_control(Op::switch_case, {is_odd}, rt::Label{}, std::move(branches));
  const Limits inside{0, algebra_.limits(size).high};
  return {algebra_.unknown(found[0], inside), {algebra_.unknown(found[1], inside), 0}};
}

Value Bounder::range(const Node& node, ValueSpan operands) {
  constexpr int64_t typical_row = 16, most_typical_in_loop = 256;
  const auto [dtype, step] = node.get<rt::Progression>();
  const Linear given = number(operands[0]), start = number(operands[1]), stop = number(operands[2]);
  const Linear size = algebra_.max(given, 0);

  // A window such as x[i:i + k] is seldom cut short. Ends that a loop reads from data are a row of a ragged array.
  const Linear width = (stop - start) * (step > 0 ? 1 : -1);
  const bool is_window =
      width.is_constant() && width.constant >= 0 && width.constant < INT64_MAX && !start.is_constant();
  const int64_t at_most = is_window ? static_cast<int64_t>(width.constant) : INT64_MAX;
  const auto is_data = [&](const Linear& end) {
    return !end.is_constant() && algebra_.limits(end).high > trusted_bound_;
  };
  const bool is_row = open_loops_ > 0 && !is_window && is_data(start) && is_data(stop);
  Stretch span = is_row && step == 1 ? resolve_row(size, start, stop) : resolve_span(size, start, stop, step);
  int64_t typical = is_window ? at_most : derived(span.count.length, 0).bound / 2;
  if (open_loops_ > 0 && !is_window) typical = std::min(typical, is_row ? typical_row : most_typical_in_loop);

  // A size that is refused must not be guessed at first.
  Size checked = required(Size::fixed(0), algebra_.less(-1, given), "a size of {} is negative", given);
  const Value fits = dtype == i32 ? algebra_.less(given, (int64_t{1} << 31) + 1) : algebra_.truth(true);
  checked = required(checked, fits, "{} positions do not fit i32; use i64", given);
  if (checked.value != Value::none) add(Op::keep, {checked.value});

  span.count = size_for(span.count.length, typical, static_cast<int64_t>(size_of(dtype)), at_most);
  const Value result = positions(span, dtype);
  facts_[result].below = size;
  return result;
}

Value Bounder::positions(const Stretch& span, DType dtype, int trailing_axes) {
  const Sizes sizes = {span.count};
  Value all = with_sizes(add(Op::iota, {}, rt::NewType::of(dtype, {span.count.bound})), sizes);
  if (span.step != 1) all = add(Op::mul, {all, integer(span.step, dtype)});
  if (span.first != 0) all = add(Op::add, {all, cast(algebra_.value(span.first), dtype)});
  return with_unit_axes(inheriting(all, sizes), trailing_axes);
}

Value Bounder::with_unit_axes(Value x, int trailing) {
  const Sizes sizes = sizes_of(x) + Sizes(trailing, Size::fixed(1));
  return inheriting(reshape(x, bounds_of(sizes)), sizes);
}

Value Bounder::slice_window(Value x, const rt::Window& window) {
  const Sizes from = sizes_of(x);
  Sizes sizes = from;
  Box box = whole_box(shape_of(x));
  for (size_t axis = 0; axis < from.size(); ++axis) {
    if (!from[axis].is_fixed()) continue;
    box[axis] = window.ranges[axis].resolve(from[axis].bound);
    sizes[axis] = Size::fixed(box[axis].count);
  }
  if (box != whole_box(shape_of(x))) x = inheriting(slice(x, box), sizes);
  for (int axis = 0; axis < std::ssize(from); ++axis) {
    if (from[axis].is_fixed() || window.ranges[axis] == rt::Range{}) continue;
    const Stretch span = resolve_span(from[axis], window.ranges[axis]);
    sizes[axis] = span.count;
    x = inheriting(add(Op::gather, {x, positions(span)}, rt::Indexing{axis, rt::Bounds::proven}), sizes);
  }
  return x;
}

// The buffer, with a box of it replaced by a part whose axes have the box's sizes or 1.
Value Bounder::write(Value buffer, Value part, absl::Span<const Stretch> box) {
  const Shape shape = shape_of(buffer);
  Sizes window;
  int first = max_rank, last = 0;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    window.push_back(box[axis].count);
    if (box[axis].first == 0 && box[axis].step == 1 && box[axis].count.bound == shape[axis]) continue;
    first = std::min(first, last = axis);
  }
  if (bounds_of(window).elements() == 0 || shape.elements() == 0) return buffer;
  first = std::min(first, last);
  Values operands = {buffer, expanded(part, window)};
  for (int axis = first; axis <= last; ++axis) operands.push_back(positions(box[axis], i64, last - axis));
  return add(Op::scatter, operands, rt::Indexing{first, rt::Bounds::proven});
}

Value Bounder::write_at_start(Value buffer, Value part) { return write(buffer, part, spans_at_start(sizes_of(part))); }

// A buffer of this shape that starts with x.
Value Bounder::storage_of(Value x, const Shape& shape) {
  const Value base = base_of(x);
  const bool is_whole = base != x || all_fixed(sizes_of(x));
  return is_whole && shape_of(base) == shape ? base : write_at_start(uninitialized({shape, type_of(x).dtype}), x);
}

// What an update of x takes over.
Value Bounder::base_of(Value x) {
  const auto found = facts_.find(x);
  return found != facts_.end() && found->second.storage != Value::none ? found->second.storage : x;
}

Value Bounder::concatenate(const Node& node, Values parts) {
  const int joined = node.get<rt::Axis>().axis;
  Sizes sizes = sizes_of(parts[0]);
  const Size head = sizes[joined];
  Linear total = 0;
  int64_t typical = 0;
  for (const Value part : parts) {
    const Sizes own = sizes_of(part);
    for (size_t axis = 0; axis < own.size(); ++axis) {
      if (own[axis].is_fixed() && !sizes[axis].is_fixed()) sizes[axis] = own[axis];
    }
    total = total + own[joined].length;
    typical += own[joined].is_fixed() ? own[joined].bound : own[joined].typical;
  }
  for (Value& part : parts) {
    for (int axis = 0; axis < std::ssize(sizes); ++axis) {
      if (axis != joined) part = conform(part, axis, sizes[axis], false);
    }
  }
  Size& result = sizes[joined] = derived(total, typical);
  if (std::ranges::all_of(parts, [&](Value part) { return sizes_of(part)[joined].is_fixed(); })) {
    return with_sizes(add(node.op, parts, node.attributes), sizes);
  }

  Stretches box = spans_at_start(sizes);
  const bool appends = appends_.contains(&node) && head.guess && base_of(parts[0]) != parts[0] && !result.is_fixed();
  Value buffer = appends ? base_of(parts[0]) : uninitialized({bounds_of(sizes), type_of(parts[0]).dtype});
  if (appends) {
    result = {total, head.bound, head.typical, within_guess(result, head.bound, *head.guess), head.guess};
    // Reckoned back from the checked length, so that the writes wait for the check.
    box[joined].first = algebra_.unknown(result.value, {0, head.bound}) - total + head.length;
  }
  for (const Value part : ValueSpan(parts).subspan(appends ? 1 : 0)) {
    box[joined].count = sizes_of(part)[joined];
    buffer = write(buffer, part, box);
    box[joined].first = box[joined].first + box[joined].count.length;
  }
  return from_storage(buffer, sizes);
}

Value Bounder::pad(Value x, Value fill, const rt::Padding& padding) {
  Sizes sizes = sizes_of(x);
  Stretches box = spans_at_start(sizes);
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    box[axis].first = padding.before[axis];
    const int64_t added = padding.before[axis] + padding.after[axis];
    if (added != 0) sizes[axis] = derived(sizes[axis].length + added, sizes[axis].typical + added);
  }
  return from_storage(write(expanded(fill, sizes), x, box), sizes);
}

}  // namespace gyre::compiler
