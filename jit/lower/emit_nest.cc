// What happens around a nest: its operands are packed, and its outer loop goes to threads.
#include <algorithm>
#include <bit>

#include "jit/lower/nest_emitter.h"

namespace gyre::compiler {
namespace {

// Replaces a load by one from a copy in the order that the tiles read it: for each position of the other outer axes,
// for each tile along the vector axis, for each step of the reduction, the tile's lanes.
void pack(Nest& nest, ExprId id, const Tiling& tiling, Emission& emission) {
  const int vector_axis = tiling.vector_axis;
  const AxisTile tile = tiling.axes[vector_axis];
  const AxisSet outer = set_of(nest.outer);
  Expr& load = nest.exprs[id];

  Index packed = Index::along(vector_axis);
  AxisList order;
  int64_t size = tile.step();
  const auto lay_out = [&](AxisSet axes) {
    for (int axis = max_axes - 1; axis >= 0; --axis) {
      if ((axes & only(axis)) == 0) continue;
      packed.add(Index::along(axis), size);
      size *= nest.axes[axis].extent;
      order.insert(order.begin(), axis);
    }
  };
  lay_out(load.axes & ~outer);
  const int64_t tile_stride = size / tile.step();
  size *= (nest.axes[vector_axis].extent + tile.step() - 1) / tile.step();
  order.insert(order.begin(), vector_axis);
  lay_out(load.axes & outer & ~only(vector_axis));

  OpenLoop* loop = load.index.values.empty() ? emission.invariant_in(*load.place) : nullptr;
  const int depth = loop == nullptr ? emission.region_depth : loop->outer_depth;
  const PlacePtr copy = emission.allocate(load.dtype, size, depth);
  if (loop != nullptr) loop->hoisted.push_back(copy);
  nest.owned.push_back(copy);

  Nest packer{
      .axes = nest.axes, .outer = order, .loops = {}, .exprs = nest.exprs, .shortcut = {}, .stores = {}, .owned = {}};
  packer.stores.push_back({.place = copy.get(), .index = packed, .value = id, .tile_stride = tile_stride});
  Tiling packer_tiling{.order = order, .vector_axis = vector_axis, .chains = {}};
  packer_tiling.axes[vector_axis] = tile;
  emission.builder.at_depth(depth, [&] { NestEmitter(packer, packer_tiling, emission).run(); });

  load.place = copy.get();
  load.index = packed;
  load.tile_stride = tile_stride;
}

// An index may be wanted one lane at a time, which tile order does not allow for.
bool is_index(const Nest& nest, ExprId id) {
  return is_integer(nest[id].dtype) && std::ranges::any_of(nest.exprs, [&](const Expr& expr) {
           return std::ranges::any_of(expr.index.values, [&](const Term& term) { return nest[term.id].axes != 0; });
         });
}

}  // namespace

void emit_nest(Nest& nest, const Tiling& tiling, Emission& emission) {
  for (ExprId id = 0; tiling.vector_axis >= 0 && id < std::ssize(nest.exprs); ++id) {
    if (nest[id].kind != Expr::Kind::load) continue;
    const bool worth_it =
        is_worth_packing(nest, nest[id], tiling.vector_axis, tiling.axes[tiling.vector_axis], emission);
    if (worth_it && !is_index(nest, id)) pack(nest, id, tiling, emission);
  }
  NestEmitter emitter(nest, tiling, emission);
  const std::optional<int> looped = tiling.first_looped(nest);
  const bool is_ordered = std::ranges::any_of(nest.axes, &NestAxis::ordered);
  if (looped && !is_ordered && tiling.is_large() && emission.may_go_parallel()) emitter.share_out(*looped);
  emitter.run();
}

void emit_copy(Place& from, Place& to, Emission& emission) {
  if (from.size == 0) return;
  if (from.in_registers()) {
    for (const auto& [lanes, value] : from.pieces) {
      store_lanes(emission.builder, to.dtype, advanced(*to.address, lanes.first, to.dtype), lanes.stride, value);
    }
    return;
  }
  Nest nest = copy_nest(from, to);
  emit_nest(nest, choose_tiling(nest, emission), emission);
}

}  // namespace gyre::compiler
