// Maps and running sums. Along an axis with a length, each becomes a loop.
#include <utility>
#include <vector>

#include "jit/lengths/bounder.h"

namespace gyre::compiler {

// Over a length, a loop takes a block of rows at a time. The last block repeats the last row.
Values Bounder::rewrite_map(const Node& node) {
  constexpr int64_t rows_in_block = 8;
  Values operands = mapped(node.operands);
  Size count = sizes_of(operands[0]).front();
  for (const Value x : operands) {
    if (sizes_of(x).front().is_fixed()) count = sizes_of(x).front();
  }
  for (Value& x : operands) x = conform(x, 0, count, false);
  if (count.is_fixed()) return add_map(node, operands);

  const int64_t rows = rt::has_effect(node) ? 1 : rows_in_block;
  const auto block = [&](ValueSpan index) {
    const Value all = positions({number(index[0]) * rows, Size::fixed(rows)});
    // Never negative, since a load of the last row may be hoisted out of a loop of no trips.
    const Value inside = add(Op::min, {all, algebra_.value(algebra_.max(count.length - 1, 0))});
    Values blocks;
    for (const Value x : operands)
      blocks.push_back(inheriting(row(x, inside), Sizes{Size::fixed(rows)} + part_of(sizes_of(x), 1)));
    return add_map(node, blocks);
  };
  // By way of its value, so that the loop waits for the checks of the count.
  const Linear checked = algebra_.settled(count.value, {0, count.bound});
  Values results = add_loop(
      {algebra_.quotient(checked + (rows - 1), rows), {}, {node.get<rt::Label>().text}, !node.results.empty()}, block);
  for (Value& result : results) result = resize(join_axes(result, 0, 2), 0, count);
  return results;
}

// For operands with a fixed number of rows.
Values Bounder::add_map(const Node& node, ValueSpan operands) {
  const int64_t count = shape_of(operands[0])[0];
  const int outside = builder.depth();
  std::vector<rt::Type> types;
  for (const Value x : operands) types.push_back({shape_of(x).slice(1), type_of(x).dtype});
  std::vector<Sizes> row_sizes;
  const auto is_inner = [&](const Size& size) { return !size.is_fixed() && algebra_.depth_of(size.value) > outside; };
  const auto body = [&](ValueSpan parameters) {
    const Scope scope(*this);
    note_unknowns(parameters);
    Values rows;
    for (const Value x : operands) rows.push_back(with_sizes(parameters[rows.size()], part_of(sizes_of(x), 1)));
    Values results;
    for (const Value result : inline_inner(node.regions[0], rows)) {
      results.push_back(result);
      for (const Size& size : row_sizes.emplace_back(sizes_of(result))) {
        if (is_inner(size)) results.push_back(size.value);
      }
    }
    return results;
  };
  ++open_loops_;
  std::vector<Region> regions;
  regions.push_back(make_region(types, body));
  --open_loops_;
  const Values all =
      add_control(Op::map, Values(operands.begin(), operands.end()), node.attributes, std::move(regions));

  const Value* next = all.data();
  Values results;
  for (Sizes& sizes : row_sizes) {
    const Value stack = *next++;
    for (Size& size : sizes) {
      if (!is_inner(size)) continue;
      const Value lengths = *next++;
      const auto extreme = [&](Op op) {
        return algebra_.unknown(count == 0 ? integer(0, i64) : add(op, {lengths}, rt::Reduction{1}), {0, size.bound});
      };
      const Linear longest = extreme(Op::reduce_max), shortest = extreme(Op::reduce_min);
      size = required({longest, size.bound, size.typical, algebra_.value(longest)}, algebra_.equal(shortest, longest),
                      "a row to stack has a size of {}, not {}", shortest, longest);
    }
    results.push_back(with_sizes(stack, Sizes{Size::fixed(count)} + sizes));
  }
  return results;
}

Value Bounder::cumsum(Value x, int axis) {
  const auto moved = [&](Value value, int from, int to) {
    Sizes sizes = sizes_of(value);
    const Size size = sizes[from];
    sizes.erase(sizes.begin() + from);
    sizes.insert(sizes.begin() + to, size);
    return inheriting(move_axis(value, from, to), sizes);
  };
  if (shape_of(x).elements() == 0) return x;
  const Value rows = moved(x, axis, 0);
  const Size count = sizes_of(rows).front();
  const Sizes rest = part_of(sizes_of(rows), 1);
  const auto step = [&](ValueSpan in) {
    const Value total = inheriting(add(Op::add, {in[1], row(rows, in[0])}), rest);
    return Values{total, total};
  };
  const Value sums = add_loop({count.length, {expanded(integer(0, type_of(x).dtype), rest)}}, step).back();
  return moved(resize(sums, 0, count), 0, axis);
}

}  // namespace gyre::compiler
