// Loops and branches. A value crosses the edge of a region as a whole buffer, followed by those of its lengths
// that the other side cannot know.
#include <algorithm>
#include <bit>
#include <utility>

#include "jit/analysis/domain.h"
#include "jit/lengths/bounder.h"

namespace gyre::compiler {

struct Bounder::Carry {
  Sizes sizes;           // of an axis that changes, only the bound, the typical length and the guess
  uint32_t changes = 0;  // by axis
  DType dtype = f32;

  bool changes_along(size_t axis) const { return (changes >> axis & 1U) != 0; }
};

namespace {

// With each unknown size but the given axis's taken to be a few hundred.
int64_t bytes_along(const rt::Type& type, int axis) {
  constexpr double unknown = 512;
  auto bytes = static_cast<double>(size_of(type.dtype));
  for (int other = 0; other < type.shape.rank(); ++other) {
    if (other != axis) bytes *= type.shape[other] == any_dim ? unknown : static_cast<double>(type.shape[other]);
  }
  return static_cast<int64_t>(std::min(bytes, static_cast<double>(rt::max_array_bytes)));
}

// Follows a value back through whatever extends it, and collects the concatenations on the way.
void follow_appends(Value value, const ValueMap<const Node*>& defined, absl::flat_hash_set<Value>& seen,
                    absl::flat_hash_set<const Node*>& appends) {
  const Node* node = defined[value];
  if (node == nullptr || !seen.insert(value).second) return;
  const auto position = static_cast<size_t>(std::ranges::find(node->results, value) - node->results.begin());
  if (node->op == Op::concatenate) appends.insert(node);
  if (node->op == Op::concatenate || is_update(node->op)) follow_appends(node->operands[0], defined, seen, appends);
  if (node->op == Op::while_loop && position + 1 < node->operands.size()) {
    follow_appends(node->operands[position + 1], defined, seen, appends);
  }
  if (node->op != Op::switch_case) return;
  for (const Region& branch : node->regions) follow_appends(branch.results[position], defined, seen, appends);
}

}  // namespace

void Bounder::find_appends(const Region& region) {
  const ValueMap<const Node*> defined = definitions(source);
  absl::flat_hash_set<Value> seen;
  for_each_node(region, [&](const Node& node) {
    if (node.op != Op::while_loop) return;
    const auto& invariants = node.get<rt::Loop>().invariants;
    for (size_t i = 0; i < invariants.size(); ++i) {
      if (invariants[i]) follow_appends(node.regions[0].results[i], defined, seen, appends_);
    }
  });
}

Values Bounder::rewrite_loop(const Node& node) {
  const LoopParts loop(node);
  const std::string outer = loop_name_;
  const auto& attributes = node.get<rt::Loop>();
  if (!attributes.name.empty()) loop_name_ = attributes.name;
  const auto body = [&](ValueSpan arguments) { return inline_inner(loop.body, arguments); };
  const auto test = [&](ValueSpan arguments) { return inline_inner(*loop.condition, arguments); };
  const Trip condition = test;
  const LoopPlan plan{number(mapped(loop.limit())), mapped(ValueSpan(node.operands).subspan(1)), attributes,
                      loop.has_stacks()};
  Values results = add_loop(plan, body, loop.condition != nullptr ? &condition : nullptr);
  loop_name_ = outer;
  return results;
}

Bounder::Carry Bounder::start_carry(Value initial, const std::optional<Shape>& invariant, size_t position,
                                    Values& operands) {
  Carry carry{sizes_of(initial), 0, type_of(initial).dtype};
  Values lengths;
  for (int axis = 0; invariant && axis < invariant->rank(); ++axis) {
    Size& size = carry.sizes[axis];
    if ((*invariant)[axis] != any_dim) {
      initial = conform(initial, axis, size = Size::fixed((*invariant)[axis]), false);
      continue;
    }
    carry.changes |= 1U << axis;
    lengths.push_back(value_of(size));
    if (size.guess && base_of(initial) != initial) continue;  // it goes on growing in an outer loop's buffer
    const int guess = guess_number(node_->results[position], axis);
    size.guess = guess;
    size.bound = std::max(size.bound, guessed_bound(guess, bytes_along({*invariant, carry.dtype}, axis)));
    size.typical = std::min(std::max(size.typical, guessed_typical(guess)), size.bound);
  }
  operands.push_back(storage_of(initial, bounds_of(carry.sizes)));
  operands.insert(operands.end(), lengths.begin(), lengths.end());
  return carry;
}

// Puts a carry together from its parameters, or from its results.
Value Bounder::receive(const Carry& carry, absl::FunctionRef<Value(const rt::Type&)> next) {
  Sizes sizes = carry.sizes;
  const Value buffer = next({bounds_of(sizes), carry.dtype});
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if (!carry.changes_along(axis)) continue;
    sizes[axis].value = next({{}, i64});
    sizes[axis].length = algebra_.settled(sizes[axis].value, {0, sizes[axis].bound});
  }
  note_unknowns({buffer});
  return from_storage(buffer, sizes);
}

// A carry with lengths is always updated in place, so that no trip copies what lies past them.
void Bounder::hand_on(const Carry& carry, Value current, Value next, Values& results) {
  Values lengths;
  for (int axis = 0; axis < std::ssize(carry.sizes); ++axis) {
    const Size& room = carry.sizes[axis];
    if (!carry.changes_along(axis)) {
      next = conform(next, axis, room, false);
      continue;
    }
    const Size size = sizes_of(next)[axis];
    lengths.push_back(within_guess(size, room.bound, *room.guess));
    if (size.bound > room.bound) next = resize(next, axis, {size.length, room.bound, room.typical, lengths.back()});
  }
  const bool is_whole = base_of(next) != next || all_fixed(sizes_of(next));
  const bool fits = is_whole && shape_of(base_of(next)) == bounds_of(carry.sizes);
  results.push_back(fits ? base_of(next) : write_at_start(base_of(current), next));
  results.insert(results.end(), lengths.begin(), lengths.end());
}

// Gives the carries and then the stacks. Unless all its sizes are fixed, a stack is one more carry, filled row by row.
Values Bounder::add_loop(const LoopPlan& plan, Trip body, const Trip* condition) {
  constexpr int64_t most_typical_trips = 256;
  const Linear trips = algebra_.max(plan.limit, 0);
  Size count = Size::fixed(0);
  if (plan.has_stacks) {
    const rt::Type& last = source.type(node_->results.back());
    count = size_for(trips, std::min(derived(trips, 0).bound / 2, most_typical_trips), bytes_along(last, 0));
  }
  Values operands = {plan.has_stacks ? value_of(count) : algebra_.value(plan.limit)};
  std::vector<Carry> carries;
  for (const Value initial : plan.initial) {
    const auto& invariants = plan.attributes.invariants;
    const size_t position = carries.size();
    carries.push_back(
        start_carry(initial, invariants.empty() ? std::nullopt : invariants[position], position, operands));
  }
  const auto parameter = [&](const rt::Type& type) { return builder.parameter(type); };
  const auto enter = [&] {
    builder.open_region();
    Values arguments = {parameter({{}, i64})};
    const absl::int128 most = plan.has_stacks ? std::min<absl::int128>(count.bound, algebra_.limits(trips).high)
                                              : algebra_.limits(trips).high;
    numbers_[arguments[0]] = algebra_.unknown(arguments[0], {0, std::max<absl::int128>(most - 1, 1)});
    for (const Carry& carry : carries) arguments.push_back(receive(carry, parameter));
    return arguments;
  };

  ++open_loops_;
  const int outside = builder.depth();
  std::vector<Region> regions;
  std::vector<std::optional<Carry>> stacks;
  {
    const Scope scope(*this);
    const Values arguments = enter(), given = body(arguments);
    Values results, rows;
    for (size_t i = 0; i < carries.size(); ++i) hand_on(carries[i], arguments[i + 1], given[i], results);
    for (const Value row : ValueSpan(given).subspan(carries.size())) {
      if (count.is_fixed() && all_fixed(sizes_of(row))) {
        stacks.emplace_back();
        rows.push_back(row);
      } else {
        stacks.emplace_back(stack_row(row, arguments[0], count, outside, plan.attributes.reverse, results));
      }
    }
    results.insert(results.end(), rows.begin(), rows.end());
    regions.push_back(builder.close_region(std::move(results)));
  }
  if (condition != nullptr) {
    const Scope scope(*this);
    const Values arguments = enter();
    regions.push_back(builder.close_region((*condition)(arguments)));
  }
  --open_loops_;

  for (const std::optional<Carry>& stack : stacks) {
    if (!stack) continue;
    operands.push_back(uninitialized({bounds_of(stack->sizes), stack->dtype}));
    operands.insert(operands.end(), std::popcount(stack->changes), integer(0, i64));
  }
  const size_t first_row = operands.size() - 1;
  const Values all = add_control(Op::while_loop, std::move(operands),
                                 rt::Loop{plan.attributes.name, plan.attributes.reverse, {}}, std::move(regions));
  const Value *next = all.data(), *next_row = all.data() + first_row;
  const auto result = [&](const rt::Type& /*type*/) { return *next++; };
  Values results;
  for (const Carry& carry : carries) results.push_back(receive(carry, result));
  for (const std::optional<Carry>& stack : stacks) results.push_back(stack ? receive(*stack, result) : *next_row++);
  return results;
}

// Adds a stack's parameters and results to the open body. A length that a trip decides must be the same in all of them.
Bounder::Carry Bounder::stack_row(Value row, Value index, const Size& count, int outside, bool is_reversed,
                                  Values& results) {
  Carry stack{Sizes{count} + sizes_of(row), 0, type_of(row).dtype};
  const Value buffer = builder.parameter({bounds_of(stack.sizes), stack.dtype});
  const bool is_empty = bounds_of(stack.sizes).elements() == 0;
  results.push_back(is_empty ? buffer
                             : add(Op::scatter, {buffer, resized(row), index}, rt::Indexing{0, rt::Bounds::proven}));
  for (size_t axis = 1; axis < stack.sizes.size(); ++axis) {
    const Size& size = stack.sizes[axis];
    if (size.is_fixed() || algebra_.depth_of(size.value) <= outside) continue;
    stack.changes |= 1U << axis;
    const Linear before = algebra_.unknown(builder.parameter({{}, i64}), {0, size.bound});
    const Value is_first = algebra_.equal(number(index), is_reversed ? count.length - 1 : 0);
    const Size checked = required(size, algebra_.either(is_first, algebra_.equal(size.length, before)),
                                  "a row to stack has a size of {}, not {}", size.length, before);
    add(Op::keep, {checked.value});
    results.push_back(checked.value);
  }
  return stack;
}

Values Bounder::rewrite_branch(const Node& node) {
  // As where two lengths have turned out to be equal.
  if (algebra_.is(mapped(node.operands[0]), true)) return inline_inner(node.regions[rt::branch_index(node, 1)], {});
  std::vector<Region> branches;
  for (const Region& region : node.regions) {
    const Scope scope(*this);
    branches.push_back(make_region({}, [&](ValueSpan) { return inline_inner(region, {}); }));
  }
  std::vector<Carry> joined;
  for (size_t i = 0; i < node.results.size(); ++i) {
    Carry& result = joined.emplace_back(Carry{sizes_of(branches[0].results[i]), 0, source.dtype(node.results[i])});
    for (const Region& branch : branches) {
      const Sizes own = sizes_of(branch.results[i]);
      for (size_t axis = 0; axis < own.size(); ++axis) {
        Size& size = result.sizes[axis];
        const bool is_outer = size.is_fixed() || algebra_.depth_of(size.value) <= builder.depth();
        if (!result.changes_along(axis) && is_outer && own[axis].bound == size.bound && own[axis].value == size.value)
          continue;
        result.changes |= 1U << axis;
        if (own[axis].bound > size.bound) size.guess = own[axis].guess;
        size.bound = std::max({size.bound, own[axis].bound, min_bound});
        size.typical = std::max({size.typical, own[axis].is_fixed() ? own[axis].bound : own[axis].typical, min_bound});
      }
    }
  }
  for (Region& branch : branches) {
    const Values given = branch.results;
    builder.reopen_region(std::move(branch));
    Values results;
    for (size_t i = 0; i < given.size(); ++i) {
      results.push_back(storage_of(given[i], bounds_of(joined[i].sizes)));
      const Sizes own = sizes_of(given[i]);
      for (size_t axis = 0; axis < own.size(); ++axis) {
        if (joined[i].changes_along(axis)) results.push_back(value_of(own[axis]));
      }
    }
    branch = builder.close_region(std::move(results));
  }
  const Values all = add_control(node.op, mapped(node.operands), node.attributes, std::move(branches));
  const Value* next = all.data();
  Values results;
  for (const Carry& result : joined) results.push_back(receive(result, [&](const rt::Type&) { return *next++; }));
  return results;
}

}  // namespace gyre::compiler
