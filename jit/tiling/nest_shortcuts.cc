// The branch between a nest's quick formulas and its exact ones.
#include <absl/numeric/int128.h>

#include <algorithm>
#include <limits>

#include "jit/tiling/nest_emitter.h"

namespace gyre::compiler {

using kir::Binary;
using kir::Compare;

// The first and the last lane of the points bound a linear index, so one scalar test covers them all.
kir::Value NestEmitter::breaks_linear(const Assumption& assumption, PointSpan points) {
  const Index& index = assumption.linear;
  const int last_lane = lanes_in(nest_.axes_of(index)) - 1;
  const int64_t first = constant_part(index, 0, {points.front().pieces, 0});
  absl::int128 lowest = first;
  absl::int128 highest = first;
  for (const Point point : points) {
    for (const int lane : {0, last_lane}) {
      const absl::int128 element = constant_part(index, 0, {point.pieces, lane});
      lowest = std::min(lowest, element);
      highest = std::max(highest, element);
    }
  }
  const absl::int128 slack = assumption.high - assumption.low - (highest - lowest);
  const bool is_steep = std::ranges::any_of(index.axes, [&](const Term& term) {
    return term.stride > std::numeric_limits<int32_t>::max() || term.stride < std::numeric_limits<int32_t>::min();
  });
  if (slack < 0 || is_steep) return builder_.integer({kir::Elem::mask32}, 1);

  kir::Value start = emission_.integer(static_cast<int64_t>(lowest - first - assumption.low));
  for (const auto [id, stride] : index.values) {
    const kir::Value term = conform(builder_, evaluate(id, points.front()), i64, 1);
    start = builder_.binary(Binary::add, start, builder_.binary(Binary::mul, term, emission_.integer(stride)));
  }
  start = builder_.binary(Binary::add, start, position(index, i64, {points.front().pieces, 0}));
  return builder_.compare(Compare::unsigned_less, emission_.integer(static_cast<int64_t>(slack)), start);
}

kir::Value NestEmitter::breaks_assumptions(PointSpan points) {
  kir::Value scalars = builder_.integer({kir::Elem::mask32}, 0);
  kir::Value lanes = scalars;
  for (const Assumption& assumption : nest_.shortcut.assumptions) {
    if (assumption.value == no_expr) {
      scalars = builder_.binary(Binary::bit_or, scalars, breaks_linear(assumption, points));
      continue;
    }
    for (const kir::Value value : operand(assumption.value, points)) {
      const kir::Type type = builder_.type(value);
      kir::Value outside = kir::Value::none;
      if (is_float(type.elem)) {
        const kir::Value above =
            builder_.compare(Compare::less_equal, builder_.real(type, static_cast<double>(assumption.low)), value);
        const kir::Value below =
            builder_.compare(Compare::less, value, builder_.real(type, static_cast<double>(assumption.high + 1)));
        outside = builder_.unary(kir::Unary::bit_not, builder_.binary(Binary::bit_and, above, below));
      } else {
        outside = builder_.compare(Compare::unsigned_less, builder_.integer(type, assumption.high - assumption.low),
                                   builder_.binary(Binary::sub, value, builder_.integer(type, assumption.low)));
      }
      kir::Value& all = type.lanes == 1 ? scalars : lanes;
      all = builder_.binary(Binary::bit_or, outside, all);
    }
  }
  return builder_.binary(Binary::bit_or, scalars, builder_.any(lanes));
}

// The values of the stores, store by store. What both arms need is computed first, where it can also be hoisted.
kir::Values NestEmitter::values_by_shortcut(PointSpan points) {
  const int lanes = lanes_in(~AxisSet{0});
  Scope arm{~AxisSet{0}, builder_.depth(), {}, /*is_branch=*/true};
  for (const ExprId id : nest_.shortcut.shared) {
    const kir::Values values = evaluate(id, points);
    // A wide index that is the same in every lane has had no say in their number.
    const bool fits_lanes = static_cast<int>(size_of(nest_[id].dtype)) * lanes <= builder_.target().vector_bytes;
    for (size_t i = 0; i < points.size(); ++i) {
      arm.known[{id, project(points[i], nest_[id].axes).pieces, -1}] = values[i];
      if (fits_lanes && builder_.type(values[i]).lanes == 1) conform(builder_, values[i], nest_[id].dtype, lanes);
    }
  }
  const auto is_scalar = [&](const Term& term) { return nest_[term.id].axes == 0; };
  for (const Expr& expr : nest_.exprs) {
    if (expr.kind != Expr::Kind::load || expr.index.values.empty() ||
        !std::ranges::all_of(expr.index.values, is_scalar))
      continue;
    builder_.pointer(address(*expr.place, expr.index, expr.tile_stride, points.front()));
  }
  const auto emit_arm = [&](ExprId Store::* formula) {
    scopes_.push_back(arm);
    scopes_.back().depth = builder_.depth();
    kir::Values all;
    for (const Store& store : nest_.stores) {
      for (const kir::Value value : evaluate(store.*formula, points)) {
        all.push_back(conform(builder_, value, nest_[store.value].dtype, lanes));
      }
    }
    scopes_.pop_back();
    return all;
  };

  const kir::Value is_broken = breaks_assumptions(points);
  if (const std::optional<int64_t> decided = builder_.integer_of(is_broken))
    return emit_arm(*decided != 0 ? &Store::exact : &Store::value);
  builder_.begin_if(is_broken, /*rare=*/true);
  builder_.begin_else(emit_arm(&Store::exact));
  return builder_.end_if(emit_arm(&Store::value));
}

}  // namespace gyre::compiler
