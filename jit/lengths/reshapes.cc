// A reshape that leaves each length its own axis stays a view. Any other joins the axes that change into one, and then
// splits that, with a gather wherever the elements do not lie next to each other in the bounded shape.
#include <algorithm>
#include <functional>
#include <utility>

#include "jit/lengths/bounder.h"

namespace gyre::compiler {
namespace {

// Each length, after the product of the fixed sizes since the one before; then the product of the rest.
std::vector<Linear> length_pattern(const Sizes& sizes) {
  std::vector<Linear> pattern = {1};
  for (const Size& size : sizes) {
    if (size.is_fixed()) {
      pattern.back() = pattern.back() * size.bound;
    } else {
      pattern.insert(pattern.end(), {size.length, 1});
    }
  }
  return pattern;
}

bool is_not_unit(const Size& size) { return !size.is(1); }

}  // namespace

Value Bounder::reshape_node(const rt::Node& node, rt::ValueSpan operands) {
  Value x = operands[0];
  Sizes to = sizes_from_extents(node, operands), unmatched = sizes_of(x);
  auto* inferred = std::ranges::find_if(to, [](const Size& size) { return size.is(any_dim); });

  // Lengths on both sides cancel.
  Linear given = 1, wanted = 1;
  Value is_empty = algebra_.truth(false);
  for (const Size& size : to) {
    auto* same = std::ranges::find(unmatched, size.length, &Size::length);
    if (same != unmatched.end()) {
      is_empty = algebra_.either(is_empty, algebra_.equal(size.length, 0));
      unmatched.erase(same);
    } else if (&size != inferred) {
      wanted = algebra_.product(wanted, size.length);
    }
  }
  int64_t typical = 1;
  for (const Size& size : unmatched) {
    given = algebra_.product(given, size.length);
    typical *= size.is_fixed() ? size.bound : size.typical;
  }

  Value holds = algebra_.either(algebra_.equal(given, wanted), is_empty);
  std::string_view problem = "{} elements do not fill {}";
  if (inferred != to.end()) {
    const Linear size = algebra_.quotient(given, algebra_.max(wanted, 1));
    auto* same = std::ranges::find(unmatched, size, &Size::length);
    *inferred =
        same != unmatched.end()
            ? *same
            : derived(size, wanted.is_constant() ? typical / std::max<int64_t>(static_cast<int64_t>(wanted.constant), 1)
                                                 : typical);
    const Value is_ambiguous = algebra_.either(is_empty, algebra_.equal(wanted, 0));
    holds = algebra_.both(algebra_.equal(algebra_.product(size, wanted), given), algebra_.negated(is_ambiguous));
    problem = "a size of -1 cannot be inferred from {} elements in groups of {}, or beside a size of 0";
  }
  if (algebra_.is(holds, true)) return regroup(x, std::move(to));
  if (shape_of(x).rank() == 0) x = reshape(x, {1});
  const Size checked = required(sizes_of(x).front(), holds, problem, given, wanted);
  if (algebra_.is(holds, false) || bounds_of(to).elements() == 0) return never_reached(checked, to, type_of(x).dtype);
  return regroup(resize(x, 0, checked), std::move(to));
}

// Of two with the same number of elements.
Value Bounder::regroup(Value x, Sizes to) {
  const Sizes from = sizes_of(x);
  if (shape_of(x).elements() == 0 || bounds_of(to).elements() == 0) {
    return with_sizes(uninitialized({bounds_of(to), type_of(x).dtype}), to);
  }
  if (length_pattern(from) == length_pattern(to)) {
    const auto* next = from.begin();
    for (Size& size : to) {
      if (size.is_fixed()) continue;
      next = std::find_if_not(next, from.end(), std::mem_fn(&Size::is_fixed));
      size = *next++;
    }
    return inheriting(reshape(x, bounds_of(to)), to);
  }
  const int shorter = static_cast<int>(std::min(from.size(), to.size()));
  int leading = 0, trailing = 0;
  while (leading < shorter && from[leading].length == to[leading].length) ++leading;
  while (leading + trailing < shorter && from.rbegin()[trailing].length == to.rbegin()[trailing].length) ++trailing;
  const Value joined = join_axes(x, leading, static_cast<int>(from.size()) - trailing);
  return split_axis(joined, leading, part_of(to, leading, static_cast<int>(to.size()) - trailing));
}

// Makes one axis of [first, last).
Value Bounder::join_axes(Value x, int first, int last) {
  const Sizes from = sizes_of(x), parts = part_of(from, first, last);
  if (parts.size() == 1) return x;
  Linear length = 1;
  int64_t typical = 1;
  for (const Size& size : parts) {
    length = algebra_.product(length, size.length);
    typical *= size.is_fixed() ? size.bound : size.typical;
  }
  Size joined = derived(length, typical);
  const auto* major = std::ranges::find_if(parts, is_not_unit);
  if (major == parts.end() || std::all_of(major + 1, parts.end(), std::mem_fn(&Size::is_fixed))) {
    const Shape shape = shape_of(x).slice(0, first) + Shape{bounds_of(parts).elements()} + shape_of(x).slice(last);
    return with_sizes(reshape(x, shape), part_of(from, 0, first) + Sizes{joined} + part_of(from, last));
  }
  Values operands(parts.size() + 1, x);
  Value rest = positions({0, joined});
  for (size_t i = parts.size() - 1; i > 0; --i) {
    const Value size = algebra_.value(algebra_.max(parts[i].length, 1));
    operands[i + 1] = add(Op::mod, {rest, size});
    rest = add(Op::floor_div, {rest, size});
  }
  operands[1] = rest;
  return inheriting(add(Op::gather, operands, rt::Indexing{first, rt::Bounds::proven}),
                    part_of(from, 0, first) + Sizes{joined} + part_of(from, last));
}

Value Bounder::split_axis(Value x, int axis, const Sizes& into) {
  const Sizes from = sizes_of(x), sizes = part_of(from, 0, axis) + into + part_of(from, axis + 1);
  if (all_fixed(into) || std::ranges::count_if(into, is_not_unit) == 1) {
    const Size whole =
        all_fixed(into) ? Size::fixed(bounds_of(into).elements()) : *std::ranges::find_if(into, is_not_unit);
    return inheriting(reshape(resize(x, axis, whole), bounds_of(sizes)), sizes);
  }
  Value position = integer(0, i64);
  Linear stride = 1;
  for (int i = static_cast<int>(into.size()) - 1, trailing = 0; i >= 0; --i, ++trailing) {
    const Value along = add(Op::mul, {positions({0, into[i]}, i64, trailing), algebra_.value(stride)});
    position = add(Op::add, {position, along});
    stride = algebra_.product(stride, into[i].length);
  }
  return inheriting(add(Op::gather, {x, position}, rt::Indexing{axis, rt::Bounds::proven}), sizes);
}

}  // namespace gyre::compiler
