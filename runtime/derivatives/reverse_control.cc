// Loops run backward, branches take the same arm, and maps stay maps. The cotangent so far of each value that a loop or
// a branch captures goes through it, so that what is added there is added in place.
#include <algorithm>
#include <utility>

#include "runtime/derivatives/reverse.h"

namespace gyre::rt {
namespace {

// Takes the terms that are better stacked than summed, and lists their values as results of the region.
Cotangent take_rows(Algebra& a, Cotangent& terms, bool takes_scattered, Values& results) {
  Cotangent rows;
  rows.products = std::exchange(terms.products, {});
  for (const auto& [left, right, guard] : rows.products) results.insert(results.end(), {left, right});
  std::erase_if(terms.scattered, [&](const Cotangent::Scattered& term) {
    if (!takes_scattered || term.indexing.axis != 0 || !a.shape(term.operands[0]).is_known()) return false;
    int rank = 0;
    for (const Value index : ValueSpan(term.operands).subspan(1)) rank = std::max(rank, a.rank(index));
    results.push_back(term.operands[0]);
    for (const Value index : ValueSpan(term.operands).subspan(1)) {
      results.push_back(a.with_unit_axes(index, (1U << (rank - a.rank(index))) - 1));
    }
    rows.scattered.push_back(term);
    return true;
  });
  return rows;
}

bool is_or_holds(const Node& node, absl::FunctionRef<bool(const Node&)> test) {
  return test(node) || std::ranges::any_of(node.regions, [&](const Region& region) {
           return std::ranges::any_of(region.nodes, [&](const Node& inner) { return is_or_holds(inner, test); });
         });
}

}  // namespace

// A sum of outer products over the rows is one product, and their scatters are one scatter.
void Reverser::give_stacked(Value value, const Cotangent& rows, const Value*& stacks) {
  for (const Cotangent::Product& product : rows.products) {
    Values sides;
    for (const Value stack : {stacks[0], stacks[1]}) {
      sides.push_back(a_.reshape(stack, {{Form::Size{}, Form::Size{a_.shape(stack)[2]}}}));
    }
    cotangents_[value].products.push_back({sides[0], sides[1], product.guard});
    stacks += 2;
  }
  for (const auto& [indexing, operands] : rows.scattered) {
    cotangents_[value].scattered.push_back({indexing, Values(stacks, stacks + operands.size())});
    stacks += operands.size();
  }
}

// The elements of a map can share their lists, and so fill vectors, only if those are written and read in one map.
bool Reverser::is_better_run_again(const Node& loop) const {
  constexpr int64_t max_narrow_carry = 16;
  const Node* owner = pass_.owner(*pass_.before(loop).region);
  const auto is_narrow = [&](Value carry) {
    return a_.shape(carry).is_known() && a_.shape(carry).elements() <= max_narrow_carry;
  };
  const auto needs_lists = [&](const Node& node) {
    return node.op == Op::while_loop && activity_.involves(node) && !tape_.can_stack(node);
  };
  const auto is_barred = [](const Node& node) { return Store::of(node) || is_derivative_mark(node.op); };
  return owner != nullptr && owner->op == Op::map && std::ranges::all_of(loop.operands, is_narrow) &&
         !is_or_holds(loop, is_barred) && is_or_holds(loop, needs_lists);
}

void Reverser::reverse_loop(const Node& node) {
  const Region& body = node.regions.front();
  const Loop& forward = node.get<Loop>();
  const size_t carries = node.operands.size() - 1, outputs = node.results.size();
  const Value count = tape_.recall(node.regions.size() > 1 ? node.results.back() : node.operands[0]);
  const bool stacks_products = node.regions.size() == 1 && a_.builder.constant_of(count) != nullptr;
  // Without a condition the loop simply runs the other way. With one it counts its trips down.
  const bool counts_trips = node.regions.size() > 1;
  const Value limit = forward.reverse ? tape_.recall(node.operands[0]) : Value::none;

  Node back{Op::while_loop, {count}, Loop{forward.name, counts_trips || !forward.reverse}, node.where};
  auto& invariants = std::get<Loop>(back.attributes).invariants;
  std::vector<size_t> carried;
  Values of_stacks;
  for (size_t i = 0; i < outputs; ++i) {
    if (i >= carries) of_stacks.push_back(take(node.results[i]));
    if (i >= carries || !activity_.is_active(body.parameters[i + 1])) continue;
    carried.push_back(i);
    back.operands.push_back(cotangents_.take_total_or_zeros(node.results[i]));
    invariants.push_back(forward.invariants.empty() ? std::nullopt : forward.invariants[i]);
  }
  const Values shared = activity_.active_captures(node);
  std::vector<Cotangent> outside;
  for (const Value value : shared) {
    const Value dense = outside.emplace_back(cotangents_.take(value)).dense;
    back.operands.push_back(dense != Value::none ? dense : cotangents_.zeros_for(value));
    invariants.emplace_back();
  }
  const size_t sums = carried.size() + shared.size();
  std::vector<size_t> rewound;
  for (const size_t i : carried) {
    if (!tape_.holds(node.results[i]) && !is_better_rewound(a_, pass_, node, i)) continue;
    rewound.push_back(i);
    back.operands.push_back(tape_.recall(node.results[i]));
    invariants.emplace_back();
  }
  Types types;
  for (const Value operand : back.operands) types.push_back(a_.type(operand));
  for (size_t k = 0; k < carried.size(); ++k) types[k + 1].shape = invariants[k].value_or(types[k + 1].shape);
  if (forward.invariants.empty()) invariants.clear();

  std::vector<Cotangent> rows;
  back.regions.push_back(a_.region(types, [&](ValueSpan parameters) {
    const Value own = parameters[0];
    const Value mirrored = forward.reverse ? a_(Op::sub, {a_(Op::sub, {limit, a_.integer(1)}), own}) : own;
    const Value index = counts_trips ? mirrored : own;
    tape_.enter(body, index, counts_trips ? own : mirrored);
    for (size_t k = 0; k < shared.size(); ++k) cotangents_[shared[k]].dense = parameters[1 + carried.size() + k];
    for (size_t k = 0; k < rewound.size(); ++k) tape_.hold(body.results[rewound[k]], parameters[1 + sums + k]);
    for (size_t k = 0; k < carried.size(); ++k) give(body.results[carried[k]], parameters[1 + k]);
    for (size_t k = 0; k < of_stacks.size(); ++k) {
      if (of_stacks[k] != Value::none) give(body.results[carries + k], a_.row(of_stacks[k], index));
    }
    reverse(body);
    a_.where = node.where;

    Values results, stacked;
    for (const size_t i : carried) results.push_back(cotangents_.take_total_or_zeros(body.parameters[i + 1]));
    for (const Value value : shared) {
      Cotangent terms = cotangents_.take(value);
      rows.push_back(stacks_products ? take_rows(a_, terms, false, stacked) : Cotangent());
      results.push_back(cotangents_.total(value, std::move(terms)));
    }
    for (const size_t i : rewound) results.push_back(tape_.release(body.parameters[i + 1]));
    results.insert(results.end(), stacked.begin(), stacked.end());
    tape_.leave(body);
    return results;
  }));

  const Region& trip = back.regions.front();
  // Trips that only add to what they carry may come in any order, and the compiler does best with the usual one.
  if (activity_.active_stores().empty() && rewound.empty() &&
      ValueSpan(trip.results).first(carried.size()) == ValueSpan(trip.parameters).subspan(1, carried.size())) {
    std::get<Loop>(back.attributes).reverse = false;
  }
  std::vector<bool> is_added_to;
  for (size_t k = carried.size(); k < sums; ++k) is_added_to.push_back(trip.results[k] != trip.parameters[k + 1]);
  const Values results = a_.builder.add(std::move(back));
  for (size_t k = 0; k < rewound.size(); ++k) {
    if (!tape_.holds(node.results[rewound[k]])) continue;
    tape_.release(node.results[rewound[k]]);
    tape_.hold(node.operands[rewound[k] + 1], results[sums + k]);
  }
  const Value* stacks = results.data() + sums + rewound.size();
  for (size_t k = 0; k < shared.size(); ++k) {
    if (is_added_to[k]) outside[k].dense = results[carried.size() + k];
    cotangents_[shared[k]] = std::move(outside[k]);
    give_stacked(shared[k], rows[k], stacks);
  }
  for (size_t k = 0; k < carried.size(); ++k) {
    const Value initial = node.operands[carried[k] + 1];
    if (!activity_.is_active(initial)) continue;
    give(initial, a_.shape(results[k]) == a_.shape(initial) ? results[k] : a_.reshape(results[k], tape_.form(initial)));
  }
}

void Reverser::reverse_branch(const Node& node) {
  const Value selector = tape_.recall(node.operands[0]);
  Values of_results;
  for (const Value result : Values(node.results)) of_results.push_back(take(result));
  const Values shared = activity_.active_captures(node);
  std::vector<Cotangent> outside;
  for (const Value value : shared) outside.push_back(cotangents_.take(value));

  std::vector<size_t> rewound;
  for (size_t i = 0; i < node.results.size(); ++i) {
    if (tape_.holds(node.results[i])) rewound.push_back(i);
  }

  std::vector<Region> arms;
  for (const Region& arm : node.regions) {
    arms.push_back(a_.region({}, [&](ValueSpan) {
      tape_.enter(arm);
      for (const size_t i : rewound) tape_.hold(arm.results[i], tape_.recall(node.results[i]));
      for (size_t k = 0; k < shared.size(); ++k) cotangents_[shared[k]].dense = outside[k].dense;
      for (size_t i = 0; i < of_results.size(); ++i) {
        if (of_results[i] == Value::none || !activity_.is_active(arm.results[i])) continue;
        // The arms may differ in shape.
        give(arm.results[i], a_.reshape(of_results[i], tape_.form(arm.results[i])));
      }
      reverse(arm);
      Values results = take_all(shared);
      for (const size_t i : rewound) results.push_back(tape_.release(earlier_version(pass_, node.results[i])));
      tape_.leave(arm);
      return results;
    }));
  }
  const Values results = a_.control(Op::switch_case, {selector}, node.attributes, std::move(arms));
  for (size_t k = 0; k < rewound.size(); ++k) {
    tape_.release(node.results[rewound[k]]);
    tape_.hold(earlier_version(pass_, node.results[rewound[k]]), results[shared.size() + k]);
  }
  for (size_t k = 0; k < shared.size(); ++k) {
    outside[k].dense = results[k];
    cotangents_[shared[k]] = std::move(outside[k]);
  }
}

void Reverser::reverse_map(const Node& node) {
  const Region& body = node.regions.front();
  Values of_results;
  for (const Value result : Values(node.results)) of_results.push_back(take(result));
  const Values shared = activity_.active_captures(node);
  std::vector<Cotangent> outside, rows;
  for (const Value value : shared) outside.push_back(cotangents_.take(value));
  const Value longest = *std::ranges::max_element(node.operands, {}, [&](Value x) { return a_.shape(x)[0]; });
  const Value indices = a_.positions(tape_.size(longest, 0));

  Region back = a_.region({Type{{}, i64}}, [&](ValueSpan index) {
    tape_.enter(body, index[0]);
    for (size_t i = 0; i < of_results.size(); ++i) {
      if (of_results[i] != Value::none) give(body.results[i], a_.row(of_results[i], index[0]));
    }
    reverse(body);
    a_.where = node.where;
    Values results;
    for (const Value row : body.parameters) {
      if (activity_.is_active(row)) results.push_back(cotangents_.take_total_or_zeros(row));
    }
    for (const Value value : shared) {
      Cotangent terms = cotangents_.take(value);
      Cotangent& own = rows.emplace_back(take_rows(a_, terms, true, results));
      own.dense = cotangents_.total(value, std::move(terms));
      if (own.dense != Value::none) results.push_back(own.dense);
    }
    tape_.leave(body);
    return results;
  });

  const Values results = a_.control(Op::map, {indices}, node.attributes, {std::move(back)});
  const Value* stacks = results.data();
  for (size_t k = 0; k < shared.size(); ++k) cotangents_[shared[k]] = std::move(outside[k]);
  for (size_t i = 0; i < node.operands.size(); ++i) {
    if (activity_.is_active(body.parameters[i])) give(node.operands[i], *stacks++);
  }
  for (size_t k = 0; k < shared.size(); ++k) {
    give_stacked(shared[k], rows[k], stacks);
    if (rows[k].dense != Value::none) give(shared[k], a_.sum(*stacks++, 1));
  }
}

}  // namespace gyre::rt
