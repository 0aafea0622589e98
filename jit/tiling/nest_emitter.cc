#include "jit/tiling/nest_emitter.h"

#include <algorithm>
#include <bit>
#include <cstddef>

#include "jit/math/elementwise.h"

namespace gyre::compiler {

using kir::Binary;
using kir::Compare;

NestEmitter::NestEmitter(const Nest& nest, const Tiling& tiling, Emission& emission)
    : TileWalker(nest, tiling, emission), builder_(emission.builder) {
  scopes_.reserve(nest.axes.size() + 2);  // so that references into it stay valid
  scopes_.push_back({0, builder_.depth(), {}, false, tiling.cost});
}

void NestEmitter::run() {
  if (tiling_.cost >= emission_.options.thresholds.parallel_cost) poll_stop();
  kir::Values no_state;
  walk(tiling_.order, no_state, [&] { emit_tile(); });
}

void NestEmitter::run_block(const Spans& spans, const PartialSums* sums) {
  spans_ = spans;
  partial_sums_ = sums;
  run();
}

// Only a long loop polls. Its trips are then either long too, or wait for memory.
void NestEmitter::on_enter(int axis) {
  constexpr double long_loop = 10;  // times what is worth threads: about a millisecond
  const Segment& at = segment(axis);
  const double whole = scopes_.back().work;
  const double share = 1.0 * at.lanes * at.pieces / static_cast<double>(nest_.axes[axis].extent);
  scopes_.push_back({only(axis), builder_.depth(), {}, false, whole * share});
  if (at.counter != kir::Value::none && whole >= long_loop * emission_.options.thresholds.parallel_cost) poll_stop();
}

// A variable must not be left half written.
void NestEmitter::poll_stop() {
  const auto is_variable = [](const Store& store) { return !store.place->writable; };
  if (nest_.subject != nullptr && std::ranges::none_of(nest_.stores, is_variable))
    emission_.poll_for_stop(*nest_.subject);
}

void NestEmitter::on_leave() { scopes_.pop_back(); }

void NestEmitter::emit_tile() {
  const Points tile = points(tiling_.order);
  // Reductions come first, for the whole tile, so that nothing else is alive while their loops run.
  for (const ReductionLoop& loop : nest_.loops) evaluate(loop.reductions.front(), tile);
  if (partial_sums_ != nullptr) return continue_sums(tile);
  has_ordered_axis(nest_) ? emit_ordered_stores(tile) : emit_stores(tile);
}

// Adds the sums of the earlier blocks to this one's. The last block goes on to the stores, and any other sets them
// aside.
void NestEmitter::continue_sums(PointSpan tile) {
  const Span& depth = *spans_[partial_sums_->depth_axis];
  const auto for_each_sum = [&](auto visit) {
    const PlacePtr* place = partial_sums_->places.data();
    size_t entry = 0;
    for (const ExprId id : nest_.loops[0].reductions) {
      for (const Point point : tile) visit(entry++, id, point, **place);
      ++place;
    }
  };
  const Index& index = partial_sums_->index;
  kir::Values own, totals;
  for_each_sum([&](size_t, ExprId id, Point point, Place&) { own.push_back(evaluate(id, point)); });
  builder_.begin_if(builder_.compare(Compare::not_equal, depth.first, emission_.integer(0)));
  for_each_sum([&](size_t i, ExprId, Point point, Place& place) {
    totals.push_back(builder_.binary(Binary::add, own[i], load_regular(place, index, 0, point, ~AxisSet{0})));
  });
  builder_.begin_else(totals);
  totals = builder_.end_if(own);

  builder_.begin_if(depth.is_last);
  scopes_.back().depth = builder_.depth();
  for_each_sum([&](size_t i, ExprId id, Point point, Place&) { remember(id, point, totals[i]); });
  emit_stores(tile);
  builder_.begin_else({});
  for_each_sum([&](size_t i, ExprId, Point point, Place& place) { store_regular(place, index, 0, point, totals[i]); });
  builder_.end_if({});
}

void NestEmitter::emit_stores(PointSpan tile) {
  const bool waits = has_overlap() || std::ranges::any_of(nest_.stores, [&](const Store& store) {
                       return is_interleaved(nest_, store, tiling_.vector_axis);
                     });
  PendingStores pending;
  for (size_t first = 0; first < tile.size(); first += tiling_.batch) {
    prepare_stores(false, PointSpan(tile).subspan(first, tiling_.batch), pending);
    if (!waits) flush(pending);
  }
  flush(pending);
}

// The updates and their indices are read for the whole tile, so that no such load waits behind a store whose address
// is not yet known. Then each position of the ordered axis has its turn.
void NestEmitter::emit_ordered_stores(PointSpan tile) {
  for (const Store& store : nest_.stores) {
    for (const Term& term : store.index.values) evaluate(term.id, tile);
    if (lanes_in(~AxisSet{0}) == 1 || tile.size() <= 4) evaluate(store.value, tile);
  }
  size_t turns = 1;
  for (const int axis : nest_.outer) turns *= nest_.axes[axis].ordered ? segment(axis).pieces : 1;
  PendingStores pending;
  for (size_t first = 0; first < tile.size(); first += tile.size() / turns) {
    prepare_stores(false, tile.subspan(first, tile.size() / turns), pending);
    flush(pending);
  }
}

// All values are computed before any is stored, since a store may overwrite an operand of the next.
void NestEmitter::prepare_stores(bool inner, PointSpan points, PendingStores& pending) {
  if (!nest_.shortcut.assumptions.empty()) {
    const kir::Values values = values_by_shortcut(points);
    for (size_t i = 0; i < values.size(); ++i)
      pending.push_back({&nest_.stores[i / points.size()], points[i % points.size()], values[i]});
    return;
  }
  const int lanes = lanes_in(~AxisSet{0});
  for (const Store& store : nest_.stores) {
    if (store.inner != inner) continue;
    const DType dtype = nest_[store.value].dtype;
    const kir::Values values = evaluate(store.value, points);
    for (size_t i = 0; i < points.size(); ++i) {
      kir::Value value = conform(builder_, values[i], dtype, lanes);
      if (store.accumulates || store.guard != no_expr) {
        const kir::Value old = load_regular(*store.place, store.index, 0, points[i], ~AxisSet{0});
        if (store.accumulates) value = emit_elementwise(builder_, rt::Op::add, dtype, dtype, {{old}, {value}}).front();
        if (store.guard != no_expr) value = builder_.select(evaluate(store.guard, points[i]), value, old);
      }
      pending.push_back({&store, points[i], value});
    }
  }
}

void NestEmitter::flush(PendingStores& pending) {
  store_whole_rows(pending);
  for (const PendingStore& each : pending) store(each);
  pending.clear();
}

Point NestEmitter::project(Point point, AxisSet axes) const {
  uint64_t mask = 0;
  for (AxisSet rest = axes; rest != 0; rest &= rest - 1) mask |= uint64_t{15} << (4 * std::countr_zero(rest));
  return {point.pieces & mask, vector_axis_in(axes) < 0 ? -1 : point.lane};
}

// The innermost scope whose axis the expression depends on.
size_t NestEmitter::home_of(ExprId id) const {
  size_t home = scopes_.size() - 1;
  while (home > 0 && (scopes_[home].axis & nest_[id].axes) == 0) --home;
  return home;
}

void NestEmitter::remember(ExprId id, Point point, kir::Value value) {
  scopes_[home_of(id)].known[{id, point.pieces, point.lane}] = value;
}

std::optional<kir::Value> NestEmitter::recall(ExprId id, Point point) const {
  const auto& known = scopes_[home_of(id)].known;
  const auto found = known.find({id, point.pieces, point.lane});
  return found == known.end() ? std::nullopt : std::optional(found->second);
}

kir::Values NestEmitter::evaluate(ExprId id, PointSpan points) {
  const Expr& expr = nest_[id];
  if (expr.kind == Expr::Kind::constant) {
    const kir::Type type = register_type(expr.dtype);
    return kir::Values(points.size(), expr.dtype == boolean ? builder_.integer(type, expr.bits != 0 ? 1 : 0)
                                                            : builder_.bits(type, expr.bits));
  }
  const size_t home = home_of(id);
  auto& known = scopes_[home].known;

  Points own;
  Points missing;
  for (const Point point : points) {
    const Point projected = own.emplace_back(project(point, expr.axes));
    const bool is_known = known.contains({id, projected.pieces, projected.lane});
    if (!is_known && std::ranges::find(missing, projected) == missing.end()) missing.push_back(projected);
  }
  if (!missing.empty()) {
    const auto emit = [&] {
      const kir::Values values = compute(id, missing);
      for (size_t i = 0; i < values.size(); ++i) known[{id, missing[i].pieces, missing[i].lane}] = values[i];
    };
    if (scopes_[home].depth < builder_.depth()) {
      builder_.at_depth(scopes_[home].depth, emit);
    } else {
      emit();
    }
  }
  kir::Values values;
  for (const Point point : own) values.push_back(known.at({id, point.pieces, point.lane}));
  return values;
}

// A checked scalar index is an i64 whatever its dtype, for the sake of addresses. Arithmetic wants the dtype.
kir::Values NestEmitter::operand(ExprId id, PointSpan points) {
  kir::Values values = evaluate(id, points);
  if (nest_[id].op != rt::Op::check_index) return values;
  for (kir::Value& value : values) value = conform(builder_, value, nest_[id].dtype, builder_.type(value).lanes);
  return values;
}

kir::Values NestEmitter::compute(ExprId id, PointSpan points) {
  const Expr& expr = nest_[id];
  kir::Values values;
  if (points.front().lane >= 0 && !is_computed_by_lane(nest_, id)) {
    for (const Point point : points) values.push_back(builder_.extract(evaluate(id, Point{point.pieces}), point.lane));
  } else if (expr.kind == Expr::Kind::reduce) {
    emit_reduction_loop(expr.loop);
  } else if (expr.kind == Expr::Kind::checked) {
    evaluate(expr.operands[1], points);
    for (const kir::Value value : operand(expr.operands[0], points))
      values.push_back(conform(builder_, value, expr.dtype, lanes_in(expr.axes)));
  } else if (expr.kind == Expr::Kind::truncate) {
    for (const kir::Value real : evaluate(expr.operands[0], points))
      values.push_back(builder_.convert(real, kir::Elem::i32));
  } else if ((expr.op == rt::Op::add || expr.op == rt::Op::sub) &&
             (nest_[expr.operands[0]].is_unrounded || nest_[expr.operands[1]].is_unrounded)) {
    values = fused_sum(expr, points);
  } else if (expr.kind == Expr::Kind::apply && expr.check == nullptr) {
    absl::InlinedVector<kir::Values, 3> operands;
    for (const ExprId each : expr.operands) operands.push_back(operand(each, points));
    values = emit_elementwise(builder_, expr.op, nest_[expr.operands.back()].dtype, expr.dtype, operands);
  } else {
    for (const ExprId each : expr.operands) evaluate(each, points);
    // The indices of the whole batch come first, unless they are left to each lane.
    if (vector_axis_in(expr.axes) < 0 || !is_addressed_by_lane(nest_, expr)) {
      for (const Term& term : expr.index.values) evaluate(term.id, points);
    }
    for (const Point point : points) {
      if (expr.kind == Expr::Kind::position) {
        values.push_back(position(expr.index, expr.dtype, point));
      } else if (const std::optional<kir::Value> known = recall(id, point)) {
        values.push_back(*known);  // it came with an earlier one of these points
      } else {
        values.push_back(expr.kind == Expr::Kind::load ? load(id, point) : check(expr, point));
      }
    }
  }
  return values;
}

// The terms of a short dot product are all unrounded, and there the first is rounded after all.
kir::Values NestEmitter::fused_sum(const Expr& sum, PointSpan points) {
  const size_t side = nest_[sum.operands[1]].is_unrounded ? 1 : 0;
  const auto& factors = nest_[sum.operands[side]].operands;
  kir::Values rest = side == 1 ? evaluate(sum.operands[0], points) : kir::Values();
  kir::Values a = evaluate(factors[0], points);
  const kir::Values b = evaluate(factors[1], points);
  if (side == 0) rest = evaluate(sum.operands[1], points);
  for (size_t i = 0; i < points.size(); ++i) {
    kir::Value& subtracted = side == 1 ? a[i] : rest[i];
    if (sum.op == rt::Op::sub) subtracted = builder_.unary(kir::Unary::neg, subtracted);
    rest[i] = builder_.fma(a[i], b[i], rest[i]);
  }
  return rest;
}

// What the loops add is computed once for the tile, and each point adds a constant.
kir::Value NestEmitter::position(const Index& index, DType dtype, Point point) {
  const kir::Type scalar = register_type(dtype);
  kir::Value moving = builder_.integer(scalar, 0);
  for (const Scope& scope : scopes_) {
    if (scope.axis == 0 || scope.is_branch) continue;
    const int axis = std::countr_zero(scope.axis);
    const int64_t stride = index.stride_of(axis);
    if (stride == 0 || segment(axis).counter == kir::Value::none) continue;
    kir::Value counter = segment(axis).counter;
    if (const kir::Value retreat = retreat_of(scope.axis, point.lane); retreat != kir::Value::none)
      counter = builder_.binary(Binary::add, counter, retreat);
    counter = conform(builder_, counter, dtype, 1);
    moving =
        builder_.binary(Binary::add, moving, builder_.binary(Binary::mul, counter, builder_.integer(scalar, stride)));
  }
  const int lanes = point.lane >= 0 ? 1 : lanes_in(nest_.axes_of(index));
  absl::InlinedVector<uint64_t, 8> fixed;
  for (int lane = 0; lane < lanes; ++lane) {
    const auto bits = static_cast<uint64_t>(constant_part(index, 0, {point.pieces, lanes == 1 ? point.lane : lane}));
    fixed.push_back(dtype == i32 ? static_cast<uint32_t>(bits) : bits);
  }
  return builder_.binary(Binary::add, conform(builder_, moving, dtype, lanes),
                         first_in_idle_lanes(nest_.axes_of(index), register_type(dtype, lanes), fixed));
}

kir::Value NestEmitter::check(const Expr& expr, Point point) {
  if (expr.op == rt::Op::require) return require(expr, point);
  const rt::Node& node = *expr.check;
  const bool is_divisor = expr.op == rt::Op::check_divisor;
  kir::Value value = operand(expr.operands[0], PointSpan(&point, 1)).front();
  const kir::Value active = expr.operands.size() > 1 ? evaluate(expr.operands[1], point) : kir::Value::none;
  const auto number = [&](int64_t n) { return builder_.integer(builder_.type(value), n); };
  if (active != kir::Value::none) value = builder_.select(active, value, number(is_divisor ? 1 : 0));

  const rt::Origin& origin = is_divisor ? node.get<rt::Origin>() : node.get<rt::IndexCheck>().origin;
  FaultSite site{is_divisor ? FaultSite::Kind::zero_division : FaultSite::Kind::index, origin.op, node.where,
                 origin.loop};
  if (is_divisor) {
    builder_.fail_if(builder_.compare(Compare::equal, value, number(0)), emission_.fault(std::move(site)));
    return value;
  }
  const int64_t size = site.size = node.get<rt::IndexCheck>().size;
  site.axis = node.get<rt::IndexCheck>().axis;
  if (size > 0 && builder_.type(value).lanes == 1) {
    return builder_.wrap_index(value, size, emission_.fault(std::move(site)));
  }
  site.payload = builder_.type(value);
  // As unsigned numbers, the smaller of i and i + size is the wrapped index if there is one.
  const kir::Value wrapped =
      builder_.binary(Binary::min_unsigned, value, builder_.binary(Binary::add, value, number(size)));
  const kir::Value any_at_all = active != kir::Value::none ? active : builder_.integer({kir::Elem::mask32}, 1);
  const kir::Value bad = size == 0 ? any_at_all : builder_.compare(Compare::unsigned_less, number(size - 1), wrapped);
  builder_.fail_if(bad, emission_.fault(std::move(site)), value);
  return wrapped;
}

}  // namespace gyre::compiler
