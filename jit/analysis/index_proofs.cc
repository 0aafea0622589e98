// Bounds an index by eliminating its values, newest first.
#include <algorithm>
#include <cstdlib>

#include "jit/analysis/index_facts.h"

namespace gyre::compiler {
namespace {

using absl::int128;

constexpr int max_proof_steps = 48;

Index at_end(const Index& index, const Shape& shape, bool is_high) {
  Index end{index.constant, {}, index.values};
  for (const auto [axis, stride] : index.axes) {
    // An axis that is longer still would wrap the sum. This much already puts it beyond proof.
    if ((stride > 0) == is_high) end.add(Index::number(stride), std::min(shape[axis] - 1, int64_t{1} << 38));
  }
  return end;
}

}  // namespace

Index lowest(const Index& index, const Shape& shape) { return at_end(index, shape, false); }

Index highest(const Index& index, const Shape& shape) { return at_end(index, shape, true); }

bool IndexFacts::is_at_least(const Index& index, int128 bound, const rt::Region& where) const {
  int steps = max_proof_steps;
  return prove(index, bound, scopes_.at(&where), steps);
}

bool IndexFacts::is_at_most(const Index& index, int128 bound, const rt::Region& where) const {
  return index.is_modest() && is_at_least(Index{} - index, -bound, where);
}

bool IndexFacts::lies_within(const Index& index, const Shape& shape, Interval range, const rt::Region& where) const {
  return index.is_modest() && is_at_least(lowest(index, shape), range.low, where) &&
         is_at_most(highest(index, shape), range.high, where);
}

bool IndexFacts::lies_within(Value value, Interval range, const rt::Region& where) const {
  if (intervals_[value].within(range.low, range.high)) return true;
  const std::optional<Index> index = affine_[value];
  if (!index) return false;
  const auto& [shape, dtype] = graph_.type(value);
  range.high = std::min(range.high, index_range(dtype).high);
  if (lies_within(*index, shape, range, where)) return true;
  const std::optional<Index> whole = exact(value);
  return whole && whole != index && lies_within(*whole, shape, range, where);
}

Value IndexFacts::newest(const Index& index) const {
  return value_of(std::ranges::max(index.values, {}, [&](const Term& term) { return origins_[value_of(term)].order; }));
}

// Whether a - b is at least the margin, in every element.
bool IndexFacts::exceeds(Value a, Value b, int64_t margin, const rt::Region& where) const {
  if (int128{intervals_[a].low} - intervals_[b].high >= margin) return true;
  if (int128{intervals_[a].high} - intervals_[b].low < margin) return false;
  const std::optional<Index> high = exact(a), low = high ? exact(b) : std::nullopt;
  return low && is_at_least(lowest(*high, graph_.shape(a)) - highest(*low, graph_.shape(b)), margin, where);
}

bool IndexFacts::prove(Index index, int128 bound, const Scope& scope, int& steps) const {
  if (--steps < 0 || !index.is_modest() || bound > int128{1} << 96 || bound < -(int128{1} << 96)) return false;
  bound -= std::exchange(index.constant, 0);
  int128 low = 0, high = 0;
  const auto end_of = [&](const Term& term, bool is_high) {
    const Interval range = intervals_[value_of(term)];
    return int128{term.stride} * ((term.stride > 0) == is_high ? range.high : range.low);
  };
  for (const Term& term : index.values) low += end_of(term, false), high += end_of(term, true);
  if (low >= bound || high < bound) return low >= bound;

  const Value subject = newest(index);
  for (const Scope* each = &scope; each != nullptr; each = each->parent) {
    for (const Fact& fact : each->facts) {
      if (fact.subject == subject && prove_by(fact.index, subject, index, bound, scope, steps)) return true;
    }
  }
  if (prove_by_definition(subject, index, bound, scope, steps)) return true;
  const Term term{static_cast<int>(subject), index.factor_of(subject)};
  return index.values.size() > 1 && prove(index.with(subject, {}), bound - end_of(term, false), scope, steps);
}

// Takes away the multiple of the fact that cancels the subject.
bool IndexFacts::prove_by(const Index& fact, Value subject, const Index& index, int128 bound, const Scope& scope,
                          int& steps) const {
  const int64_t given = fact.factor_of(subject), wanted = index.factor_of(subject);
  if (!fact.is_modest() || (given > 0) != (wanted > 0)) return false;
  Index rest;
  rest.add(index, std::abs(given));
  rest.add(fact, -std::abs(wanted));
  return prove(std::move(rest), (bound - 1) * std::abs(given) + 1, scope, steps);
}

bool IndexFacts::prove_by_definition(Value subject, const Index& index, int128 bound, const Scope& scope,
                                     int& steps) const {
  const rt::Node* node = defined_[subject];
  if (node == nullptr || !is_elementwise(node->op) || node->operands.size() < 2) return false;
  const bool wants_low = index.factor_of(subject) > 0;
  const Index own = Index::of(subject);
  const auto operand = [&](size_t from_end) { return *exact(node->operands[node->operands.size() - 1 - from_end]); };
  const auto by = [&](const Index& fact) { return prove_by(fact, subject, index, bound, scope, steps); };
  const auto as = [&](const Index& other) { return by(wants_low ? own - other : other - own); };
  switch (node->op) {
    case Op::select:
      return as(operand(0)) && as(operand(1));
    case Op::min:
    case Op::max:
      return wants_low == (node->op == Op::max) ? as(operand(0)) || as(operand(1)) : as(operand(0)) && as(operand(1));
    case Op::mod:
      return !wants_low && intervals_[node->operands[1]].low > 0 && as(operand(0) + -1);
    case Op::floor_div:
    case Op::shift_right: {
      constexpr int64_t max_shift = 16;
      const Index number = operand(0);
      if (!number.is_constant() || number.constant <= 0 || number.constant > int64_t{1} << max_shift) return false;
      if (node->op == Op::shift_right && number.constant > max_shift) return false;
      const int64_t divisor = node->op == Op::floor_div ? number.constant : int64_t{1} << number.constant;
      Index remainder = operand(1);
      remainder.add(own, -divisor);
      return by(wants_low ? Index::number(divisor - 1) - remainder : remainder);
    }
    default:
      return false;
  }
}

}  // namespace gyre::compiler
