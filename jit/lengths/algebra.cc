#include "jit/lengths/algebra.h"

#include <algorithm>

namespace gyre::compiler {

using absl::int128;
using rt::Op;
using rt::Value;

Linear& Linear::operator+=(const Linear& other) {
  constant += other.constant;
  for (const auto& [scalar, factor] : other.terms) {
    auto* at = std::ranges::lower_bound(terms, scalar, {}, &std::pair<Value, int128>::first);
    if (at == terms.end() || at->first != scalar) at = terms.insert(at, {scalar, 0});
    at->second += factor;
    if (at->second == 0) terms.erase(at);
  }
  return *this;
}

Linear& Linear::operator*=(int64_t factor) {
  if (factor == 0) terms.clear();
  constant *= factor;
  for (auto& term : terms) term.second *= factor;
  return *this;
}

Limits Limits::of(DType integer) {
  const int128 values = int128{1} << (integer == boolean ? 1 : static_cast<int>(8 * size_of(integer)));
  const bool is_signed = integer == i8 || integer == i16 || integer == i32 || integer == i64;
  return is_signed ? Limits{-values / 2, values / 2 - 1} : Limits{0, values - 1};
}

Linear Algebra::unknown(Value scalar, const Limits& limits) {
  known_.try_emplace(scalar, Known{builder_.depth()});
  return limited(scalar, limits);
}

Linear Algebra::settled(Value scalar, const Limits& limits) {
  Linear length = unknown(scalar, limits);
  known_.at(scalar).follows_settled = true;
  return length;
}

bool Algebra::follows_settled(const Linear& a) const {
  return std::ranges::any_of(a.terms, [&](const auto& term) { return known_.at(term.first).follows_settled; });
}

Linear Algebra::limited(Value scalar, const Limits& limits) {
  if (const rt::Array* number = builder_.constant_of(scalar)) return rt::to_integer(*number);
  const Limits widest = Limits::of(i64);
  const auto [low, high] = known_.at(scalar).limits = {std::clamp(limits.low, widest.low, widest.high),
                                                       std::clamp(limits.high, widest.low, widest.high)};
  Linear linear = low == high ? low : 0;
  if (low != high) linear.terms.emplace_back(scalar, 1);
  return linear;
}

Limits Algebra::limits(const Linear& a) const {
  Limits sum{a.constant, a.constant};
  for (const auto& [scalar, factor] : a.terms) {
    const Limits& each = known_.at(scalar).limits;
    sum.low += factor * (factor > 0 ? each.low : each.high);
    sum.high += factor * (factor > 0 ? each.high : each.low);
  }
  return sum;
}

// The steps may wrap, which leaves the sum right wherever it fits.
Value Algebra::value(const Linear& a) {
  const auto number = [&](int128 n) { return constant(static_cast<int64_t>(absl::Int128Low64(n)), i64); };
  Value sum = Value::none;
  for (const auto& [scalar, factor] : a.terms) {
    Value term = builder_.type(scalar).dtype == i64 ? scalar : node(Op::cast, scalar);
    if (factor != 1 && factor != -1) term = node(Op::mul, term, number(factor));
    if (factor == -1) {
      sum = sum == Value::none ? node(Op::neg, term) : node(Op::sub, sum, term);
    } else {
      sum = sum == Value::none ? term : node(Op::add, sum, term);
    }
  }
  if (sum == Value::none) return number(a.constant);
  return a.constant == 0 ? sum : node(Op::add, sum, number(a.constant));
}

Value Algebra::constant(int64_t number, DType dtype) {
  const auto [known, is_new] = constants_.try_emplace({number, dtype});
  if (is_new) {
    const rt::Array array = dtype == boolean ? rt::Array::scalar(number != 0) : rt::Array::scalar(number);
    known->second = builder_.add_at(0, {Op::constant, {}, rt::Literal{array}}).front();
    known_[known->second] = {0};
  }
  return known->second;
}

Value Algebra::node(Op op, Value a, Value b, Value c) {
  const auto [known, is_new] = nodes_.try_emplace({op, a, b, c});
  if (!is_new) return known->second;
  rt::Node made{op, {}, op == Op::cast ? rt::NewType{i64} : rt::Attributes{}};
  int depth = 0;
  bool follows = false;
  for (const Value operand : {a, b, c}) {
    if (operand == Value::none) continue;
    made.operands.push_back(operand);
    depth = std::max(depth, depth_of(operand));
    follows |= known_.at(operand).follows_settled;
  }
  known->second = builder_.add_at(depth, std::move(made)).front();
  known_[known->second] = {depth, follows};
  return known->second;
}

Linear Algebra::min(const Linear& a, const Linear& b) {
  const Limits gap = limits(a - b), left = limits(a), right = limits(b);
  if (gap.high <= 0 || gap.low >= 0) return gap.high <= 0 ? a : b;
  return limited(node(Op::min, value(a), value(b)), {std::min(left.low, right.low), std::min(left.high, right.high)});
}

Linear Algebra::max(const Linear& a, const Linear& b) {
  const Limits gap = limits(a - b), left = limits(a), right = limits(b);
  if (gap.high <= 0 || gap.low >= 0) return gap.low >= 0 ? a : b;
  return limited(node(Op::max, value(a), value(b)), {std::max(left.low, right.low), std::max(left.high, right.high)});
}

Linear Algebra::select(Value condition, const Linear& a, const Linear& b) {
  if (is(condition, true) || a == b) return a;
  if (is(condition, false)) return b;
  const Limits left = limits(a), right = limits(b);
  return limited(node(Op::select, condition, value(a), value(b)),
                 {std::min(left.low, right.low), std::max(left.high, right.high)});
}

Linear Algebra::product(const Linear& a, const Linear& b) {
  if (a.is_constant()) return b * static_cast<int64_t>(a.constant);
  if (b.is_constant()) return a * static_cast<int64_t>(b.constant);
  const Limits left = limits(a), right = limits(b);
  const Value x = value(a), y = value(b);
  return limited(node(Op::mul, std::min(x, y), std::max(x, y)), {left.low * right.low, left.high * right.high});
}

Linear Algebra::quotient(const Linear& a, const Linear& divisor) {
  const auto rounded_down = [](int128 n, int128 by) { return n / by - (n % by < 0 ? 1 : 0); };
  const auto divides = [&](const auto& term) { return term.second % divisor.constant == 0; };
  if (divisor.is_constant() && std::ranges::all_of(a.terms, divides)) {
    Linear exact = a;
    exact.constant = rounded_down(a.constant, divisor.constant);
    for (auto& term : exact.terms) term.second /= divisor.constant;
    return exact;
  }
  const auto [low, high] = limits(a);
  const Limits by = limits(divisor);
  return limited(node(Op::floor_div, value(a), value(divisor)),
                 {rounded_down(low, low < 0 ? by.low : by.high), rounded_down(high, high < 0 ? by.high : by.low)});
}

Value Algebra::truth(bool holds) { return constant(holds ? 1 : 0, boolean); }

Value Algebra::less(const Linear& a, const Linear& b) {
  const Limits gap = limits(a - b);
  return gap.high < 0 || gap.low >= 0 ? truth(gap.high < 0) : node(Op::less, value(a), value(b));
}

Value Algebra::equal(const Linear& a, const Linear& b) {
  const Limits gap = limits(a - b);
  if (a == b || gap.high < 0 || gap.low > 0) return truth(a == b);
  const Value x = value(a), y = value(b);
  return node(Op::equal, std::min(x, y), std::max(x, y));
}

Value Algebra::negated(Value a) { return is(a, true) || is(a, false) ? truth(is(a, false)) : node(Op::bit_not, a); }

Value Algebra::either(Value a, Value b) {
  if (is(a, true) || is(b, false) || a == b) return a;
  return is(b, true) || is(a, false) ? b : node(Op::bit_or, a, b);
}

Value Algebra::both(Value a, Value b) {
  if (is(a, false) || is(b, true) || a == b) return a;
  return is(b, false) || is(a, true) ? b : node(Op::bit_and, a, b);
}

}  // namespace gyre::compiler
