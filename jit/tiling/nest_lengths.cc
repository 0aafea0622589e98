// What run-time lengths ask of a nest besides its loops: their checks, and a second version for one that stretches.
#include <algorithm>
#include <utility>

#include "jit/tiling/nest_emitter.h"

namespace gyre::compiler {

using kir::Binary;

kir::Value NestEmitter::length_of(int axis) {
  return conform(builder_, evaluate(nest_.axes[axis].length, Point{}), i64, 1);
}

// The payload is the two numbers for the error, of a lane that fails.
kir::Value NestEmitter::require(const Expr& expr, Point point) {
  const auto& [kind, number, problem, origin] = expr.check->get<rt::Requirement>();
  const auto at_point = [&](size_t i) { return operand(expr.operands[i], PointSpan(&point, 1)).front(); };
  const kir::Value value = conform(builder_, at_point(0), expr.dtype, point.lane < 0 ? lanes_in(expr.axes) : 1);
  const kir::Value holds = at_point(1), a = at_point(2), b = at_point(3);
  if (builder_.integer_of(holds) == 1) return value;
  const kir::Value fails = builder_.unary(kir::Unary::bit_not, holds);
  builder_.begin_if(builder_.type(fails).lanes > 1 ? builder_.any(fails) : fails, /*rare=*/true);

  kir::Value culprit = a;
  if (const kir::Type type = builder_.type(a); type.lanes > 1) {
    const kir::Value failing =
        builder_.select(holds, builder_.integer(type, type.elem == kir::Elem::i32 ? INT32_MIN : INT64_MIN), a);
    culprit = builder_.extract(failing, 0);
    for (int lane = 1; lane < type.lanes; ++lane)
      culprit = builder_.binary(Binary::max, culprit, builder_.extract(failing, lane));
  }
  const kir::Value payload =
      builder_.insert(builder_.splat(conform(builder_, culprit, i64, 1), 2), 1, conform(builder_, b, i64, 1));
  FaultSite site{FaultSite::Kind::requirement, origin.op, expr.check->where, origin.loop, problem};
  site.axis = number;
  site.requirement = kind;
  builder_.fail_if(builder_.integer({kir::Elem::mask32}, 1), emission_.fault(std::move(site)), payload);
  builder_.begin_else({});
  builder_.end_if({});
  return value;
}

// A length of 1 seldom broadcasts, so that case has scalar loops of its own, and the usual one has plain strides.
void NestEmitter::run_unless_stretched() {
  kir::Value is_usual = builder_.integer({kir::Elem::mask32}, 1);
  for (const ExprId id : nest_.stretches) is_usual = builder_.binary(Binary::and_not, is_usual, evaluate(id, Point{}));
  absl::InlinedVector<size_t, 2> earlier_pieces;
  for (const Store& store : nest_.stores) earlier_pieces.push_back(store.place->pieces.size());
  // Results that stay in registers leave the branch as its values.
  const auto for_each_piece = [&](auto visit) {
    for (size_t i = 0; i < nest_.stores.size(); ++i) {
      auto& pieces = nest_.stores[i].place->pieces;
      const auto shares_place = [&](const Store& store) { return store.place == nest_.stores[i].place; };
      if (std::any_of(nest_.stores.begin(), nest_.stores.begin() + i, shares_place)) continue;
      for (size_t piece = earlier_pieces[i]; piece < pieces.size(); ++piece) visit(i, pieces[piece]);
    }
  };

  builder_.begin_if(is_usual);
  scopes_.front().depth = builder_.depth();
  run();
  kir::Values values;
  for_each_piece([&](size_t /*store*/, const Piece& piece) { values.push_back(piece.value); });
  builder_.begin_else(values);

  Nest& stretched = *nest_.stretched;
  absl::flat_hash_map<Place*, PlacePtr> stand_ins;
  for (size_t i = 0; i < nest_.stores.size(); ++i) {
    Place* place = nest_.stores[i].place;
    if (!place->address && !stand_ins.contains(place)) stand_ins[place] = emission_.allocate(place->dtype, place->size);
    stretched.stores[i].place = place->address ? place : stand_ins[place].get();
  }
  const Tiling scalar{.order = stretched.outer, .chains = absl::InlinedVector<int, 2>(stretched.loops.size(), 1)};
  NestEmitter(stretched, scalar, emission_).run();
  values.clear();
  for_each_piece([&](size_t store, const Piece& piece) {
    const kir::Value value = read(builder_, *stretched.stores[store].place, piece.lanes);
    const kir::Elem elem = builder_.type(piece.value).elem;
    values.push_back(builder_.type(value).elem == elem ? value : builder_.convert(value, elem));
  });
  values = builder_.end_if(values);
  const kir::Value* next = values.data();
  for_each_piece([&](size_t /*store*/, Piece& piece) { piece.value = *next++; });
}

}  // namespace gyre::compiler
