// The reduction loops of a nest.
#include <algorithm>
#include <limits>
#include <numeric>

#include "jit/tiling/nest_emitter.h"

namespace gyre::compiler {
namespace {

using kir::Binary;
using kir::Compare;
using rt::Op;

bool finds_position(Op op) { return op == Op::argmin || op == Op::argmax; }

// The reduction that gives the value which an arg reduction locates.
Op value_op(Op op) {
  if (op == Op::argmin) return Op::reduce_min;
  return op == Op::argmax ? Op::reduce_max : op;
}

kir::Value identity(kir::Builder& builder, Op op, DType dtype, int lanes) {
  const kir::Type type = register_type(dtype, lanes);
  const bool upwards = op == Op::reduce_max;
  if (dtype == boolean) return builder.integer(type, upwards ? 0 : 1);
  if (op == Op::reduce_sum || op == Op::reduce_prod) {
    const int number = op == Op::reduce_sum ? 0 : 1;
    return is_float(dtype) ? builder.real(type, number) : builder.integer(type, number);
  }
  if (is_float(dtype)) return builder.real(type, (upwards ? -1 : 1) * std::numeric_limits<double>::infinity());
  const int64_t highest = dtype == i32 ? std::numeric_limits<int32_t>::max() : std::numeric_limits<int64_t>::max();
  return builder.integer(type, upwards ? -highest - 1 : highest);
}

kir::Value combine(kir::Builder& builder, Op op, kir::Value a, kir::Value b) {
  const kir::Elem elem = builder.type(a).elem;
  if (op == Op::reduce_sum) return builder.binary(Binary::add, a, b);
  if (op == Op::reduce_prod) return builder.binary(Binary::mul, a, b);
  if (is_mask(elem)) return builder.binary(op == Op::reduce_max ? Binary::bit_or : Binary::bit_and, a, b);
  return builder.binary(op == Op::reduce_max ? Binary::max : Binary::min, a, b);
}

// Whether comparing such values fills a mask register, which takes twice as long as any other comparison.
bool compares_slowly(kir::Type type) { return kir::in_mask_register({mask_like(type.elem), type.lanes}); }

kir::Value half_of(kir::Builder& builder, kir::Value vector, int which) {
  absl::InlinedVector<int, 8> lanes(builder.type(vector).lanes / 2);
  std::iota(lanes.begin(), lanes.end(), which * static_cast<int>(lanes.size()));
  return builder.permute(vector, lanes);
}

// Combines the values in a tree, and then the lanes if asked. That leaves the answer in all lanes, of perhaps fewer.
kir::Value combine_all(kir::Builder& builder, Op op, kir::Values values, bool across_lanes) {
  for (size_t count = values.size(); count > 1; count = (count + 1) / 2) {
    for (size_t i = 0; i < count / 2; ++i) values[i] = combine(builder, op, values[i], values[i + (count + 1) / 2]);
  }
  kir::Value total = values.front();
  if (!across_lanes || builder.type(total).lanes == 1) return total;
  if (is_mask(builder.type(total).elem)) {
    if (op == Op::reduce_max) return builder.any(total);
    return builder.unary(kir::Unary::bit_not, builder.any(builder.unary(kir::Unary::bit_not, total)));
  }
  if (compares_slowly(builder.type(total)))
    total = combine(builder, op, half_of(builder, total, 0), half_of(builder, total, 1));
  for (int distance = builder.type(total).lanes / 2; distance > 0; distance /= 2) {
    total = combine(builder, op, total, builder.swap_lanes(total, distance));
  }
  return total;
}

// A later term wins only if it is strictly better, or is the first NaN.
kir::Value improves(kir::Builder& builder, Op op, kir::Value term, kir::Value best) {
  const kir::Value lower = op == Op::argmax ? best : term;
  const kir::Value higher = op == Op::argmax ? term : best;
  if (!is_float(builder.type(best).elem)) return builder.compare(Compare::less, lower, higher);
  return builder.binary(Binary::and_not, builder.compare(Compare::equal, best, best),
                        builder.compare(Compare::less_equal, higher, lower));
}

// A carry keeps one type, though a mask may come back in another width.
kir::Value with_type(kir::Builder& builder, kir::Value value, kir::Type type) {
  return builder.type(value).elem == type.elem ? value : builder.convert(value, type.elem);
}

// One loop, for the tile of results in hand.
class ReductionEmitter {
 public:
  ReductionEmitter(NestEmitter& emitter, const Nest& nest, const Tiling& tiling, Emission& emission, int loop)
      : emitter_(emitter),
        nest_(nest),
        tiling_(tiling),
        emission_(emission),
        builder_(emission.builder),
        loop_(loop),
        results_(emitter.points(tiling.order)),
        count_(results_.size() * tiling.chains[loop]) {}

  void run();

 private:
  // Where one reduction's registers lie in the state: chains of results, then as many of positions.
  struct Accumulators {
    ExprId reduction;
    size_t first;
    ExprId extreme = no_expr;  // a min or max that an arg reduction finds on its way
  };

  void start(const Accumulators& accumulators, int lanes);
  void accumulate(const Accumulators& accumulators, PointSpan points, size_t first_of_tile);
  void finish(const Accumulators& accumulators);

  NestEmitter& emitter_;
  const Nest& nest_;
  const Tiling& tiling_;
  Emission& emission_;
  kir::Builder& builder_;
  int loop_;
  Points results_;
  size_t count_;       // of one reduction's accumulators
  kir::Values state_;  // what goes round the loop
};

void ReductionEmitter::run() {
  const auto& [axes, reductions] = nest_.loops[loop_];
  int lanes = emitter_.lanes_in(set_of(nest_.outer));
  for (const int axis : axes) lanes = std::max(lanes, tiling_.axes[axis].lanes);

  absl::InlinedVector<Accumulators, 2> all;
  for (const ExprId id : reductions) {
    if (finds_position(nest_[id].op)) all.push_back({id, 0});
  }
  for (const ExprId id : reductions) {
    if (finds_position(nest_[id].op)) continue;
    auto* finder = std::ranges::find_if(all, [&](const Accumulators& other) {
      const Expr& expr = nest_[other.reduction];
      return finds_position(expr.op) && value_op(expr.op) == nest_[id].op && expr.operands == nest_[id].operands;
    });
    if (finder == all.end()) {
      all.push_back({id, 0});
    } else {
      finder->extreme = id;
    }
  }
  TileWalker::Sums sums{{}, tiling_.chains[loop_]};
  for (Accumulators& each : all) {
    each.first = state_.size();
    start(each, lanes);
    if (nest_[each.reduction].op != Op::reduce_sum || !is_float(nest_[each.reduction].dtype)) continue;
    for (size_t entry = each.first; entry < state_.size(); ++entry) sums.entries.push_back(entry);
  }
  emitter_.set_sums(std::move(sums));

  // With no outer loop to share out, the reduction itself is. Partial results must be plain numbers.
  const auto is_plain = [&](ExprId id) { return !finds_position(nest_[id].op) && nest_[id].dtype != boolean; };
  if (!tiling_.first_looped(nest_) && emission_.should_go_parallel(tiling_.cost) &&
      std::ranges::all_of(reductions, is_plain)) {
    emitter_.share_out(axes.front(), [&, each = state_.size() / all.size()](size_t entry, kir::Value a, kir::Value b) {
      return combine(builder_, nest_[all[entry / each].reduction].op, a, b);
    });
  }

  emitter_.walk(axes, state_, [&] {
    Points tile;
    for (const Point step : emitter_.points(axes)) {
      for (const Point result : results_) tile.push_back({step.pieces | result.pieces});
    }
    NestEmitter::PendingStores pending;
    const bool is_heavy = tiling_.batch > 1 && nest_[nest_[all.front().reduction].operands[0]].op != Op::mul;
    const size_t batch = is_heavy ? tiling_.batch : 1;
    for (size_t first = 0; first < tile.size(); first += batch) {
      const PointSpan some = PointSpan(tile).subspan(first, batch);
      for (const Accumulators& each : all) accumulate(each, some, first);
      if (loop_ == 0) emitter_.prepare_stores(true, some, pending);
      if (!emitter_.has_overlap()) emitter_.flush(pending);
    }
    emitter_.flush(pending);
  });
  for (const Accumulators& each : all) finish(each);
}

void ReductionEmitter::start(const Accumulators& accumulators, int lanes) {
  const Expr& expr = nest_[accumulators.reduction];
  state_.insert(state_.end(), count_, identity(builder_, value_op(expr.op), nest_[expr.operands[0]].dtype, lanes));
  if (finds_position(expr.op))
    state_.insert(state_.end(), count_, builder_.integer(register_type(expr.dtype, lanes), 0));
}

// Consecutive steps go to different chains, so a tile's points are dealt out to the accumulators in turn.
void ReductionEmitter::accumulate(const Accumulators& accumulators, PointSpan points, size_t first_of_tile) {
  const Expr& expr = nest_[accumulators.reduction];
  const DType dtype = nest_[expr.operands[0]].dtype;
  const AxisList& axes = nest_.loops[loop_].axes;
  const int axis = emitter_.vector_axis_in(set_of(axes));
  const Expr& formula = nest_[expr.operands[0]];
  const kir::Values terms = emitter_.operand(formula.is_unrounded ? formula.operands[0] : expr.operands[0], points);
  const kir::Values factors = formula.is_unrounded ? emitter_.operand(formula.operands[1], points) : kir::Values();
  for (size_t i = 0; i < points.size(); ++i) {
    const size_t slot = accumulators.first + (first_of_tile + i) % count_;
    const kir::Type type = builder_.type(state_[slot]);
    kir::Value term = conform(builder_, terms[i], dtype, type.lanes);
    if (finds_position(expr.op)) {
      const kir::Value better = improves(builder_, expr.op, term, state_[slot]);
      const kir::Value here = emitter_.position(Index::along(axes.front()), expr.dtype, points[i]);
      // The next step then waits for no comparison.
      state_[slot] = compares_slowly(type) ? combine(builder_, value_op(expr.op), term, state_[slot])
                                           : builder_.select(better, term, state_[slot]);
      state_[slot + count_] = builder_.select(better, here, state_[slot + count_]);
      continue;
    }
    const kir::Value before = state_[slot], filled = emitter_.filled_in(set_of(axes));
    if (filled != kir::Value::none && (expr.op == Op::reduce_sum || expr.op == Op::reduce_prod)) {
      const kir::Value all =
          formula.is_unrounded ? builder_.fma(term, factors[i], before) : combine(builder_, expr.op, before, term);
      state_[slot] = builder_.select(builder_.first_lanes(type, filled), all, before);
      continue;
    }
    // A scalar at the end of a length is in every lane, and counts in the last.
    const bool overlaps = axis >= 0 && points[i].piece(axis) + 1 == emitter_.segment(axis).pieces;
    const bool is_single = axis < 0 && type.lanes > emitter_.lanes_in(expr.axes);
    const int repeats = is_single ? type.lanes - 1 : overlaps ? emitter_.segment(axis).overlap : 0;
    if (formula.is_unrounded && repeats == 0) {
      state_[slot] = builder_.fma(term, factors[i], state_[slot]);
      continue;
    }
    if (formula.is_unrounded)
      term = conform(builder_, builder_.binary(Binary::mul, terms[i], factors[i]), dtype, type.lanes);
    if (repeats > 0 && (expr.op == Op::reduce_sum || expr.op == Op::reduce_prod)) {
      const kir::Value is_fresh = builder_.mask_where(type, [&](int lane) { return lane >= repeats; });
      term = builder_.select(is_fresh, term, identity(builder_, expr.op, dtype, type.lanes));
    }
    state_[slot] = with_type(builder_, combine(builder_, expr.op, state_[slot], term), type);
  }
}

void ReductionEmitter::finish(const Accumulators& accumulators) {
  const Expr& expr = nest_[accumulators.reduction];
  const bool across_lanes = builder_.type(state_[accumulators.first]).lanes != emitter_.lanes_in(expr.axes);
  const auto result_of = [&](kir::Value total) {
    return across_lanes && builder_.type(total).lanes > 1 ? builder_.extract(total, 0) : total;
  };
  for (size_t i = 0; i < results_.size(); ++i) {
    kir::Values values;
    for (size_t slot = i; slot < count_; slot += results_.size()) values.push_back(state_[accumulators.first + slot]);
    const kir::Value total = combine_all(builder_, value_op(expr.op), values, across_lanes);
    kir::Value result = result_of(total);
    if (accumulators.extreme != no_expr) emitter_.remember(accumulators.extreme, results_[i], result);
    if (finds_position(expr.op)) {
      // Of the accumulators that hold the extreme, the one with the lowest position wins.
      const bool is_narrowed = builder_.type(total) != builder_.type(values.front());
      kir::Values positions;
      for (size_t chain = 0; chain < values.size(); ++chain) {
        const kir::Value at = state_[accumulators.first + count_ + chain * results_.size() + i];
        const kir::Value loses = improves(builder_, expr.op, is_narrowed ? result : total, values[chain]);
        const kir::Value never = identity(builder_, Op::reduce_min, expr.dtype, builder_.type(at).lanes);
        positions.push_back(values.size() == 1 && !across_lanes ? at : builder_.select(loses, never, at));
      }
      result = result_of(combine_all(builder_, Op::reduce_min, positions, across_lanes));
    }
    emitter_.remember(accumulators.reduction, results_[i], result);
  }
}

}  // namespace

void NestEmitter::emit_reduction_loop(int loop) { ReductionEmitter(*this, nest_, tiling_, emission_, loop).run(); }

}  // namespace gyre::compiler
