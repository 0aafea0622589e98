#include "jit/tiling/packing.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "jit/tiling/describe.h"
#include "jit/tiling/nest_emitter.h"
#include "runtime/memory/shared_constants.h"

namespace gyre::compiler {
namespace {

constexpr int64_t max_kept_elements = int64_t{1} << 22;  // in a copy that outlives its nest

// For each position of the other outer axes, for each tile along the vector axis, for each step of the reduction, the
// tile's lanes.
struct PackedLayout {
  AxisList order;
  Index index;
  int64_t tile_stride = 0;
  int64_t size = 0;
};

PackedLayout packed_layout(const Nest& nest, const Expr& load, int vector_axis, int64_t step) {
  const AxisSet outer = set_of(nest.outer);
  PackedLayout layout{.order = {}, .index = Index::along(vector_axis), .size = step};
  const auto lay_out = [&](AxisSet axes) {
    for (int axis = max_axes - 1; axis >= 0; --axis) {
      if ((axes & only(axis)) == 0) continue;
      layout.index.add(Index::along(axis), layout.size);
      layout.size *= nest.axes[axis].extent;
      layout.order.insert(layout.order.begin(), axis);
    }
  };
  lay_out(load.axes & ~outer);
  layout.tile_stride = layout.size / step;
  layout.size *= (nest.axes[vector_axis].extent + step - 1) / step;
  layout.order.insert(layout.order.begin(), vector_axis);
  lay_out(load.axes & outer & ~only(vector_axis));
  return layout;
}

// Code that follows a check which always fails may name elements that do not exist.
bool is_packable_constant(const Nest& nest, const Expr& load) {
  const Place& place = *load.place;
  if (place.literal == nullptr || !load.index.values.empty() || size_of(load.dtype) < 4) return false;
  int64_t lowest = load.index.constant;
  int64_t highest = lowest;
  for (const auto [axis, stride] : load.index.axes) {
    if (stride < -place.size || stride > place.size) return false;
    (stride < 0 ? lowest : highest) += stride * (nest.axes[axis].extent - 1);
  }
  return lowest >= 0 && highest < place.size && nest.positions(load.axes) <= max_kept_elements;
}

template <size_t bytes>
struct ConstantPacker {
  const Nest& nest;
  const Index& source;
  const PackedLayout& layout;
  int vector_axis;
  int64_t step;

  void copy(absl::Span<const int> axes, const char* from, char* to, int64_t lanes) const {
    if (axes.empty()) {
      const int64_t stride = source.stride_of(vector_axis) * int64_t{bytes};
      for (int64_t lane = 0; lane < lanes; ++lane) std::memcpy(to + lane * bytes, from + lane * stride, bytes);
      return;
    }
    const int axis = axes.front();
    const bool has_tiles = axis == vector_axis;
    const int64_t extent = nest.axes[axis].extent;
    const int64_t from_stride = source.stride_of(axis) * int64_t{bytes};
    const int64_t to_stride = (has_tiles ? layout.tile_stride : layout.index.stride_of(axis)) * int64_t{bytes};
    for (int64_t at = 0; at < extent; at += has_tiles ? step : 1) {
      copy(axes.subspan(1), from + at * from_stride, to + at * to_stride,
           has_tiles ? std::min(step, extent - at) : lanes);
    }
  }
};

PlacePtr pack_constant(const Nest& nest, const Expr& load, const PackedLayout& layout, const Tiling& tiling,
                       Emission& emission) {
  rt::Array packed = rt::Array::zeros({{layout.size}, load.dtype});
  const int64_t step = tiling.axes[tiling.vector_axis].step();
  const char* from =
      load.place->literal->data<char>() + load.index.constant * static_cast<int64_t>(size_of(load.dtype));
  if (size_of(load.dtype) == 4) {
    ConstantPacker<4>{nest, load.index, layout, tiling.vector_axis, step}.copy(layout.order, from,
                                                                               packed.mutable_data<char>(), 0);
  } else {
    ConstantPacker<8>{nest, load.index, layout, tiling.vector_axis, step}.copy(layout.order, from,
                                                                               packed.mutable_data<char>(), 0);
  }
  remark(emission.options, nest, "packs a constant of {} bytes while compiling", packed.bytes());
  return emission.constant_memory(rt::share_constant(std::move(packed)));
}

PlacePtr pack_at_run_time(const Nest& nest, ExprId id, const PackedLayout& layout, const Tiling& tiling,
                          Emission& emission) {
  const Expr& load = nest[id];
  OpenLoop* loop = load.index.values.empty() ? emission.invariant_in(*load.place) : nullptr;
  const int depth = loop == nullptr ? emission.region_depth : loop->outer_depth;
  PlacePtr copy = emission.allocate(load.dtype, layout.size, depth);
  remark(emission.options, nest, "packs an operand of {} bytes {}", copy->bytes(),
         loop != nullptr ? "once, ahead of the loop" : "each time");
  if (loop != nullptr) loop->hoisted.push_back(copy);

  Nest packer{.axes = nest.axes,
              .outer = layout.order,
              .loops = {},
              .exprs = nest.exprs,
              .shortcut = {},
              .stores = {},
              .owned = {}};
  packer.stores.push_back({.place = copy.get(), .index = layout.index, .value = id, .tile_stride = layout.tile_stride});
  Tiling packer_tiling{.order = layout.order, .vector_axis = tiling.vector_axis, .chains = {}};
  packer_tiling.axes[tiling.vector_axis] = tiling.axes[tiling.vector_axis];
  // Neighbours in the source are loaded together, and transposed in registers.
  if (const int last = layout.order.back(); last != tiling.vector_axis && load.index.stride_of(last) == 1) {
    packer_tiling.axes[last].pieces = nest.axes[last].extent >= 4 ? 4 : 1;
  }
  emission.builder.at_depth(depth, [&] { NestEmitter(packer, packer_tiling, emission).run(); });
  return copy;
}

// An index may be wanted one lane at a time, which tile order does not allow for.
bool may_be_index(const Nest& nest, ExprId id) {
  return is_integer(nest[id].dtype) && std::ranges::any_of(nest.exprs, [&](const Expr& expr) {
           return std::ranges::any_of(expr.index.values, [&](const Term& term) { return nest[term.id].axes != 0; });
         });
}

}  // namespace

bool is_worth_packing(const Nest& nest, const Expr& load, int vector_axis, AxisTile tile, Emission& emission) {
  const int64_t cached_elements = emission.options.thresholds.near_cache_elements;
  constexpr int64_t min_reuse = 12;
  const AxisSet outer = set_of(nest.outer);
  const int64_t stride = load.index.stride_of(vector_axis);
  const auto is_scalar = [&](const Term& term) { return nest[term.id].axes == 0; };
  if (!emission.options.enables(Optimization::packing) || stride == 0 || (outer & only(vector_axis)) == 0) return false;
  if (nest.has_lengths(load.axes) || nest.stretched != nullptr) return false;  // a copy would read what is not there
  if (load.is_guarded || !std::ranges::all_of(load.index.values, is_scalar)) return false;

  // Overlapping windows would make the copy larger than the original.
  const int64_t elements = nest.positions(load.axes);
  if (elements > load.place->size) return false;
  const bool in_reduction = (load.axes & ~outer) != 0;
  if (load.place->in_registers() && !in_reduction) return false;
  const int64_t extent = nest.axes[vector_axis].extent;
  const bool is_scattered =
      in_reduction && (extent % tile.lanes != 0 || (extent > tile.step() && elements > cached_elements));
  if (stride == 1 && !is_scattered) return false;

  if (is_packable_constant(nest, load)) return true;
  if (load.index.values.empty() && elements <= max_kept_elements && emission.invariant_in(*load.place) != nullptr) {
    return true;
  }
  if (stride == 1) return nest.positions(outer & ~load.axes) >= min_reuse && elements > cached_elements;
  // A load is already shared by the axes that run inside its own.
  AxisSet repeats = outer & ~load.axes;
  if (!in_reduction) repeats &= only(vector_axis) - 1;
  return nest.positions(repeats) >= 4;
}

void pack_operands(Nest& nest, const Tiling& tiling, Emission& emission) {
  const int axis = tiling.vector_axis;
  for (ExprId id = 0; axis >= 0 && id < std::ssize(nest.exprs); ++id) {
    Expr& load = nest.exprs[id];
    if (load.kind != Expr::Kind::load || !is_worth_packing(nest, load, axis, tiling.axes[axis], emission) ||
        may_be_index(nest, id))
      continue;
    const PackedLayout layout = packed_layout(nest, load, axis, tiling.axes[axis].step());
    nest.owned.push_back(is_packable_constant(nest, load) ? pack_constant(nest, load, layout, tiling, emission)
                                                          : pack_at_run_time(nest, id, layout, tiling, emission));
    load.place = nest.owned.back().get();
    load.index = layout.index;
    load.tile_stride = layout.tile_stride;
  }
}

}  // namespace gyre::compiler
