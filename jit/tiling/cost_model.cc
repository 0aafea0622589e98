#include "jit/tiling/cost_model.h"

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "jit/emission/register_layout.h"
#include "jit/math/elementwise.h"
#include "jit/tiling/packing.h"

namespace gyre::compiler {
namespace {

using Kind = Expr::Kind;

// How an expression is wanted when its axis is a vector's.
constexpr uint8_t as_vector = 1;
constexpr uint8_t for_each_lane = 2;

constexpr int typical_reuse = 4;          // of a load, across a tile
constexpr int64_t max_row_elements = 16;  // of a result that surely stays in registers

bool is_arg(rt::Op op) { return op == rt::Op::argmin || op == rt::Op::argmax; }

int vector_axis_among(AxisSet axes, const Tiling& tiling) {
  for (; axes != 0; axes &= axes - 1) {
    if (tiling.axes[std::countr_zero(axes)].lanes > 1) return std::countr_zero(axes);
  }
  return -1;
}

double registers_over(const Nest& nest, AxisSet axes, const Tiling& tiling, int shared_by = 1) {
  double count = 1;
  for (; axes != 0; axes &= axes - 1) {
    const int axis = std::countr_zero(axes);
    const int64_t each = int64_t{tiling.axes[axis].lanes} * shared_by;
    const int64_t registers = (nest.axes[axis].extent + each - 1) / each;
    count *= static_cast<double>(registers);
  }
  return count;
}

}  // namespace

CostModel::CostModel(const Nest& nest, Emission& emission)
    : nest_(nest), emission_(emission), costs_(emission.options.target.costs), forms_(nest.exprs.size()) {
  for (const Store& store : nest.stores) {
    mark(store.value, false);
    for (const Term& term : store.index.values) mark(term.id, true);
    if (store.guard != no_expr) mark(store.guard, false);
  }
}

void CostModel::mark(ExprId id, bool by_lane) {
  by_lane = by_lane && is_computed_by_lane(nest_, id);
  const uint8_t form = by_lane ? for_each_lane : as_vector;
  if ((forms_[id] & form) != 0) return;
  if (forms_[id] == 0) used_.push_back(id);
  forms_[id] |= form;
  for (const ExprId operand : nest_[id].operands) mark(operand, by_lane);
  for (const Term& term : nest_[id].index.values) mark(term.id, is_addressed_by_lane(nest_, nest_[id]));
}

int CostModel::lanes_along(int axis) const {
  size_t widest = 4;
  for (const ExprId id : used_) {
    const Expr& expr = nest_[id];
    const bool accumulates_along = expr.kind == Kind::reduce && (set_of(nest_.loops[expr.loop].axes) & only(axis)) != 0;
    if ((forms_[id] & as_vector) == 0 || ((expr.axes & only(axis)) == 0 && !accumulates_along)) continue;
    widest = std::max(widest, size_of(expr.dtype));
    // An operand that is a scalar is splatted before the op.
    for (const ExprId operand : expr.operands) widest = std::max(widest, size_of(nest_[operand].dtype));
  }
  for (const Expr& expr : nest_.exprs) {
    if (!nest_.shortcut.assumptions.empty() && (expr.axes & only(axis)) != 0) {
      widest = std::max(widest, size_of(expr.dtype));
      for (const ExprId operand : expr.operands) widest = std::max(widest, size_of(nest_[operand].dtype));
    }
  }
  for (const Store& store : nest_.stores) {
    if (store.inner || (set_of(nest_.outer) & only(axis)) != 0)
      widest = std::max(widest, size_of(nest_[store.value].dtype));
  }
  const int bytes = emission_.options.target.vector_bytes;
  const bool is_small =
      nest_.positions(set_of(nest_.outer) | only(axis)) <= max_register_elements && !nest_.axes[axis].has_length();
  return (is_small ? bytes_along_short_axis(nest_.axes[axis].extent, widest, bytes) : bytes) / static_cast<int>(widest);
}

double CostModel::accumulation_cost(const Expr& reduction) const {
  if (is_arg(reduction.op)) return costs_.arg_extreme;
  return reduction.op == rt::Op::reduce_sum || !is_float(reduction.dtype) ? 1 : costs_.float_extreme;
}

int CostModel::loop_of(const Expr& expr) const {
  for (size_t loop = 0; loop < nest_.loops.size(); ++loop) {
    if ((set_of(nest_.loops[loop].axes) & expr.axes) != 0) return static_cast<int>(loop);
  }
  return -1;
}

double CostModel::one_load(const Expr& load, int axis, int lanes) const {
  const Place& place = *load.place;
  const auto varies = [&](const Term& term) { return axis >= 0 && (nest_[term.id].axes & only(axis)) != 0; };
  if (std::ranges::any_of(load.index.values, varies)) return costs_.gathered_lane * lanes;
  const int64_t stride = axis < 0 ? 0 : load.index.stride_of(axis);
  if (place.in_registers() && load.index.values.empty() && loop_of(load) < 0) {
    if (place.find({load.index.constant, stride, lanes}) != nullptr) return 0;
    if (emission_.invariant_in(place) != nullptr) return costs_.hoisted_load;
    if (lanes == 1) return 1;
    return std::abs(stride) == 1 && load.dtype != boolean ? costs_.shuffled_load : costs_.inserted_lane * lanes;
  }
  if (lanes == 1 || stride == 1) return 1;
  if (place.literal != nullptr && nest_.positions(load.axes) <= max_register_elements) return 1;
  if (is_worth_packing(nest_, load, axis, {lanes, 1}, emission_)) return costs_.packed_load;
  return is_dense_stride(stride, lanes) ? costs_.dense_load * static_cast<double>(std::abs(stride))
                                        : costs_.inserted_lane * lanes;
}

double CostModel::one(ExprId id, const Tiling& tiling) const {
  const Expr& expr = nest_[id];
  const int axis = vector_axis_among(expr.axes, tiling);
  const int lanes = axis < 0 ? 1 : tiling.axes[axis].lanes;
  if (lanes > 1 && forms_[id] == for_each_lane) return lanes;
  switch (expr.kind) {
    case Kind::load:
      return one_load(expr, axis, lanes);
    case Kind::truncate:
      return 1;
    case Kind::position:
      return lanes > 1 ? costs_.vector_position : 1;
    case Kind::apply:
      if (expr.check != nullptr) return lanes > 1 ? costs_.vector_check : 1;
      return elementwise_cost(expr.op, nest_[expr.operands.back()].dtype, expr.dtype, lanes > 1);
    default:
      return 0;
  }
}

double CostModel::whole_nest(const Tiling& tiling) const {
  const AxisSet outer = set_of(nest_.outer);
  // With its vectors along a reduction, a tile spans only the last outer axis.
  const AxisSet tiled = tiling.vector_axis >= 0 || outer == 0 ? outer : only(nest_.outer.back());
  double cost = 0;
  for (const ExprId id : used_) {
    const Expr& expr = nest_[id];
    double count = registers_over(nest_, expr.axes, tiling);
    if (loop_of(expr) >= 0) {
      count *= registers_over(nest_, tiled & ~expr.axes, tiling, typical_reuse);
      count *= registers_over(nest_, outer & ~tiled & ~expr.axes, tiling);
    }
    cost += count * one(id, tiling);
    if (expr.kind != Kind::reduce) continue;
    const AxisSet reduced = set_of(nest_.loops[expr.loop].axes);
    cost += count * registers_over(nest_, reduced, tiling) * accumulation_cost(expr);
    if (const int axis = vector_axis_among(reduced, tiling); axis >= 0) {
      cost += count * (1 + accumulation_cost(expr)) * std::bit_width(static_cast<unsigned>(tiling.axes[axis].lanes));
    }
  }
  const bool stays_in_registers = nest_.positions(outer) <= max_row_elements;
  for (const Store& store : nest_.stores) {
    const AxisSet axes = outer | (store.inner ? set_of(nest_.loops[0].axes) : 0);
    const int axis = vector_axis_among(axes, tiling);
    const bool whole = axis < 0 || std::abs(store.index.stride_of(axis)) == 1;
    double each = whole ? 1 : costs_.stored_lane * tiling.axes[axis].lanes;
    if (is_interleaved(nest_, store, axis))
      each = std::min(each, costs_.dense_load * static_cast<double>(store.index.stride_of(axis)));
    if (stays_in_registers && !store.inner) each = whole ? costs_.kept_result : costs_.rearranged_result;
    cost += registers_over(nest_, axes, tiling) * each;
    // A load that spans two recent stores must wait for both to reach the cache.
    const bool overlaps = axis >= 0 && nest_.axes[axis].extent % tiling.axes[axis].lanes != 0;
    if (store.accumulates && overlaps)
      cost += registers_over(nest_, axes & ~only(axis), tiling) * costs_.failed_forwarding;
  }
  return cost;
}

BodyCost CostModel::body(int loop, const Tiling& tiling) const {
  BodyCost body;
  for (const ExprId id : used_) {
    const Expr& expr = nest_[id];
    if (expr.kind == Kind::reduce && expr.loop == loop) {
      const Expr& term = nest_[expr.operands[0]];
      const bool fuses = term.is_unrounded;
      body.arithmetic += fuses ? 0 : accumulation_cost(expr);
      body.accumulators += is_arg(expr.op) ? 2 : 1;
      // An extreme comes with its position for nothing.
      const auto finds_it = [&](ExprId other) {
        return is_arg(nest_[other].op) && nest_[other].operands == expr.operands;
      };
      const bool is_extreme = expr.op == rt::Op::reduce_max || expr.op == rt::Op::reduce_min;
      if (is_extreme && std::ranges::any_of(nest_.loops[loop].reductions, finds_it)) --body.accumulators;
    }
    if (expr.axes == 0 || loop_of(expr) != loop) continue;
    const double cost = one(id, tiling);
    (expr.kind == Kind::load ? body.loads : body.arithmetic) += cost;
    const auto is_computed = [&](const Term& term) {
      return nest_[term.id].axes != 0 && !is_computed_by_lane(nest_, term.id);
    };
    const bool is_gather = std::ranges::any_of(expr.index.values, is_computed);
    body.has_long_chains |= expr.kind == Kind::load ? is_gather : cost >= costs_.long_chain;
  }
  return body;
}

bool CostModel::transposes(int axis, int other) const {
  constexpr int64_t far = 4;  // elements
  return std::ranges::any_of(used_, [&](ExprId id) {
    const Expr& expr = nest_[id];
    return expr.kind == Kind::load && expr.index.stride_of(axis) >= far && expr.index.stride_of(other) == 1;
  });
}

bool CostModel::is_reused_across(int axis, int other) const {
  return std::ranges::any_of(used_, [&](ExprId id) {
    const Expr& expr = nest_[id];
    return expr.kind == Kind::load && loop_of(expr) >= 0 && (expr.axes & (only(axis) | only(other))) == only(axis);
  });
}

}  // namespace gyre::compiler
