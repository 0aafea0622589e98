#include "runtime/derivatives/guards.h"

#include <cmath>
#include <numeric>

namespace gyre::rt {
namespace {

constexpr int64_t max_untested_factor = 64;        // elements; past this a test for NaN costs less than the guards
constexpr double max_simultaneous_terms = 0x1p22;  // since the interpreter holds them all

bool is_ordinary_number(Algebra& a, Value x) {
  const std::optional<double> number = a.known_number(x);
  return number && std::isnormal(*number);
}

Value sum_of_guarded_terms(Algebra& a, Value left, Value right, Guard guard) {
  const Value terms = guarded(a, Op::mul, a.with_unit_axes(left, 1U << a.rank(left)),
                              a.with_unit_axes(right, 1U << (a.rank(right) - 2)), guard);
  return a.sum(terms, 1U << (a.rank(terms) - 2));
}

Value row_by_row(Algebra& a, Value left, Value right, Guard guard) {
  const int axis = a.rank(left) - 2;
  Region row = a.region({Type{{}, i64}}, [&](ValueSpan index) {
    const Value one = a.with_unit_axes(a(Op::gather, {left, index[0]}, Indexing{axis}), 1U << axis);
    const Value sums = sum_of_guarded_terms(a, one, right, guard);
    return Values{a.sum(sums, 1U << (a.rank(sums) - 2))};
  });
  const Value rows = a.control(Op::map, {a.positions(a.form(left).sizes[axis])}, Label{}, {std::move(row)}).front();
  PerAxis<int> axes(static_cast<size_t>(a.rank(rows) - 2));
  std::iota(axes.begin(), axes.end(), 1);
  axes.insert(axes.end(), {0, a.rank(rows) - 1});
  return a(Op::transpose, {rows}, Permutation{std::move(axes)});
}

}  // namespace

Value without_nans(Algebra& a, Value x, Value is_unused) {
  return a.zero_where(a(Op::bit_and, {is_unused, a(Op::not_equal, {x, x})}), x);
}

// Only a NaN is replaced, so that the derivative of this by an operand is still right where that is zero.
Value guarded(Algebra& a, Op op, Value left, Value right, Guard guard) {
  if (op == Op::mul && a.rank(right) == 0 && is_ordinary_number(a, right))
    return a.scaled(left, *a.known_number(right));
  for (Value* operand : {&left, &right}) {
    if (a.as_multiple(*operand).factor != -1) continue;
    *operand = a.as_multiple(*operand).base;
    return a.negative(guarded(a, op, left, right, guard));
  }
  const Value plain = a(op, {left, right});
  if (guard == Guard::none || is_ordinary_number(a, left) || is_ordinary_number(a, right)) return plain;
  if (guard != Guard::both) return without_nans(a, plain, a.is_zero(guard == Guard::left ? left : right));
  return without_nans(a, plain, a(Op::bit_or, {a.is_zero(left), a.is_zero(right)}));
}

// The plain product serves unless the other side has an element that is not finite. For weights that a loop or a map
// captures, that test is made once.
Value guarded_matmul(Algebra& a, Value left, Value right, Guard guard) {
  const Shape lefts = a.shape(left), rights = a.shape(right);
  if (lefts[-1] == 1) return guarded(a, Op::mul, left, right, guard);
  if (guard == Guard::none) return a(Op::matmul, {left, right});
  const Value factor = a.unswapped(guard == Guard::left ? right : left);
  const bool is_known = lefts.is_known() && rights.is_known();
  if (is_known && a.shape(factor).elements() <= max_untested_factor) return sum_of_guarded_terms(a, left, right, guard);

  const Value plain = a(Op::matmul, {left, right});
  const Value poison = a.sum(a(Op::sub, {factor, factor}), first_axes(a.rank(factor)));
  const bool fits = is_known && static_cast<double>(a.shape(plain).elements()) * static_cast<double>(lefts[-1]) <=
                                    max_simultaneous_terms;
  std::vector<Region> arms;
  arms.push_back({.results = {plain}});
  arms.push_back(a.region({}, [&](ValueSpan) {
    return Values{a.broadcast((fits ? sum_of_guarded_terms : row_by_row)(a, left, right, guard), a.form(plain))};
  }));
  const Values either = a.control(Op::switch_case, {a(Op::not_equal, {poison, poison})}, Label{}, std::move(arms));
  return a.broadcast(either.front(), a.form(plain));
}

}  // namespace gyre::rt
