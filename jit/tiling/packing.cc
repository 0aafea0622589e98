#include "jit/tiling/packing.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>

#include "jit/tiling/describe.h"
#include "jit/tiling/nest_emitter.h"
#include "runtime/memory/shared_constants.h"

namespace gyre::compiler {
namespace {

constexpr int64_t max_kept_elements = int64_t{1} << 22;  // in a copy that outlives its nest

// For each position of the other outer axes, for each tile along the tiled axis, for each step of the reduction, the
// tile's positions.
struct PackedLayout {
  int tiled_axis;
  int64_t step;
  AxisList order = {};
  Index index = {};
  int64_t tile_stride = 0;
  int64_t size = 0;
};

PackedLayout packed_layout(const Nest& nest, const Expr& load, int tiled_axis, int64_t step, const Spans& spans) {
  const AxisSet outer = set_of(nest.outer);
  PackedLayout layout{.tiled_axis = tiled_axis, .step = step, .index = Index::along(tiled_axis), .size = step};
  const auto lay_out = [&](AxisSet axes) {
    for (int axis = max_axes - 1; axis >= 0; --axis) {
      if ((axes & only(axis)) == 0) continue;
      layout.index.add(Index::along(axis), layout.size);
      layout.size *= most_in_block(nest, spans, axis);
      layout.order.insert(layout.order.begin(), axis);
    }
  };
  lay_out(load.axes & ~outer);
  layout.tile_stride = layout.size / step;
  layout.size *= (most_in_block(nest, spans, tiled_axis) + step - 1) / step;
  layout.order.insert(layout.order.begin(), tiled_axis);
  lay_out(load.axes & outer & ~only(tiled_axis));
  return layout;
}

// Code that follows a check which always fails may name elements that do not exist.
bool is_packable_constant(const Nest& nest, const Expr& load, const Emission& emission) {
  const Place& place = *load.place;
  if (place.literal == nullptr || !load.index.values.empty() || size_of(load.dtype) < 4) return false;
  if (!emission.may_keep_copy(place)) return false;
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

  void copy(absl::Span<const int> axes, const char* from, char* to, int64_t lanes) const {
    if (axes.empty()) {
      const int64_t stride = source.stride_of(layout.tiled_axis) * int64_t{bytes};
      for (int64_t lane = 0; lane < lanes; ++lane) std::memcpy(to + lane * bytes, from + lane * stride, bytes);
      return;
    }
    const int axis = axes.front();
    const bool has_tiles = axis == layout.tiled_axis;
    const int64_t extent = nest.axes[axis].extent;
    const int64_t from_stride = source.stride_of(axis) * int64_t{bytes};
    const int64_t to_stride = (has_tiles ? layout.tile_stride : layout.index.stride_of(axis)) * int64_t{bytes};
    for (int64_t at = 0; at < extent; at += has_tiles ? layout.step : 1) {
      copy(axes.subspan(1), from + at * from_stride, to + at * to_stride,
           has_tiles ? std::min(layout.step, extent - at) : lanes);
    }
  }
};

PlacePtr pack_constant(const Nest& nest, const Expr& load, const PackedLayout& layout, Emission& emission) {
  rt::Array packed = rt::Array::zeros({{layout.size}, load.dtype});
  const char* from =
      load.place->literal->data<char>() + load.index.constant * static_cast<int64_t>(size_of(load.dtype));
  if (size_of(load.dtype) == 4) {
    ConstantPacker<4>{nest, load.index, layout}.copy(layout.order, from, packed.mutable_data<char>(), 0);
  } else {
    ConstantPacker<8>{nest, load.index, layout}.copy(layout.order, from, packed.mutable_data<char>(), 0);
  }
  remark(emission.options, nest, "packs a constant of {} bytes while compiling", packed.bytes());
  return emission.constant_memory(rt::share_constant(std::move(packed)));
}

void emit_packer(const Nest& nest, ExprId id, const PackedLayout& layout, AxisTile tile, const Spans& spans,
                 Place& copy, Emission& emission) {
  const Index& source = nest[id].index;
  Nest packer{.axes = nest.axes,
              .outer = layout.order,
              .loops = {},
              .exprs = nest.exprs,
              .shortcut = {},
              .stores = {},
              .owned = {}};
  packer.stores.push_back({.place = &copy, .index = layout.index, .value = id, .tile_stride = layout.tile_stride});
  const int tiled = layout.tiled_axis, last = layout.order.back();
  if (tile.lanes == 1) {
    const int64_t lanes = std::gcd<int64_t>(tile.pieces, emission.options.target.vector_bytes / size_of(copy.dtype));
    if (!nest.axes[tiled].has_length()) tile = {static_cast<int>(lanes), static_cast<int>(tile.pieces / lanes)};
  }
  Tiling tiling{.order = layout.order, .vector_axis = tiled, .chains = {}};
  tiling.axes[tiled] = tile;
  // Neighbours in the source are loaded together, and transposed in registers.
  if (last != tiled && source.stride_of(last) == 1 && nest.axes[last].extent >= 4)
    tiling.axes[last].pieces = spans[last] ? static_cast<int>(std::gcd(spans[last]->unit, 4)) : 4;
  // Otherwise the source is read in its own order, which the processor can foresee.
  if (source.stride_of(tiled) == 1)
    std::rotate(std::ranges::find(tiling.order, tiled), std::ranges::find(tiling.order, tiled) + 1, tiling.order.end());
  NestEmitter emitter(packer, tiling, emission);
  const bool is_whole = std::ranges::none_of(spans, [](const std::optional<Span>& span) { return span.has_value(); });
  const std::optional<int> looped = tiling.first_looped(packer);
  if (is_whole && looped && emission.builder.depth() == emission.region_depth &&
      emission.should_go_parallel(static_cast<double>(layout.size)))
    emitter.share_out(*looped);
  emitter.run_block(spans, nullptr);
}

PlacePtr pack_at_run_time(const Nest& nest, ExprId id, const PackedLayout& layout, AxisTile tile, Emission& emission) {
  const Expr& load = nest[id];
  OpenLoop* loop = load.index.values.empty() ? emission.invariant_in(*load.place) : nullptr;
  const int depth = loop == nullptr ? emission.region_depth : loop->outer_depth;
  PlacePtr copy = emission.allocate(load.dtype, layout.size, depth);
  remark(emission.options, nest, "packs an operand of {} bytes {}", copy->bytes(),
         loop != nullptr ? "once, ahead of the loop" : "each time");
  if (loop != nullptr) loop->hoisted.push_back(copy);
  emission.builder.at_depth(depth, [&] { emit_packer(nest, id, layout, tile, {}, *copy, emission); });
  return copy;
}

void redirect(Nest& nest, Expr& load, const PackedLayout& layout, PlacePtr copy) {
  load.place = nest.owned.emplace_back(std::move(copy)).get();
  load.index = layout.index;
  load.tile_stride = layout.tile_stride;
}

// Whether a copy could stand in for the load, and would be no larger than the original, as one of overlapping windows
// is.
bool can_pack(const Nest& nest, const Expr& load, const Emission& emission) {
  const auto is_scalar = [&](const Term& term) { return nest[term.id].axes == 0; };
  return emission.options.enables(Optimization::packing) && nest.stretched == nullptr && !load.is_guarded &&
         std::ranges::all_of(load.index.values, is_scalar) && nest.positions(load.axes) <= load.place->size;
}

// A tile takes a few neighbours from each line of a transposed left operand, and those lines crowd the cache.
bool is_worth_packing_rows(const Nest& nest, const Expr& load, const Tiling& tiling, const Emission& emission) {
  constexpr int64_t min_tiles = 3;
  const int rows = tiling.row_axis, columns = tiling.vector_axis;
  return rows >= 0 && load.index.stride_of(rows) == 1 && (load.axes & ~set_of(nest.outer)) != 0 &&
         size_of(load.dtype) >= 4 && nest.axes[rows].extent >= min_tiles * tiling.axes[rows].step() &&
         nest.axes[columns].extent >= min_tiles * tiling.axes[columns].step() &&
         nest.positions(load.axes) > 8 * emission.options.thresholds.near_cache_elements &&
         can_pack(nest, load, emission);
}

// An index may be wanted one lane at a time, which tile order does not allow for.
bool may_be_index(const Nest& nest, const Expr& load) {
  return is_integer(load.dtype) && std::ranges::any_of(nest.exprs, [&](const Expr& expr) {
           return std::ranges::any_of(expr.index.values, [&](const Term& term) { return nest[term.id].axes != 0; });
         });
}

}  // namespace

bool is_worth_packing(const Nest& nest, const Expr& load, int vector_axis, AxisTile tile, Emission& emission) {
  const int64_t cached_elements = emission.options.thresholds.near_cache_elements;
  constexpr int64_t min_reuse = 12;
  const AxisSet outer = set_of(nest.outer);
  const int64_t stride = load.index.stride_of(vector_axis);
  if (stride == 0 || (outer & only(vector_axis)) == 0 || !can_pack(nest, load, emission)) return false;
  const int64_t elements = nest.positions(load.axes);
  const bool in_reduction = (load.axes & ~outer) != 0;
  if (load.place->in_registers() && !in_reduction) return false;
  if (nest.has_lengths(load.axes) && (!in_reduction || elements <= cached_elements)) return false;
  const int64_t extent = nest.axes[vector_axis].extent;
  const bool is_scattered =
      in_reduction && (extent % tile.lanes != 0 || (extent > tile.step() && elements > cached_elements));
  if (stride == 1 && !is_scattered) return false;

  if (is_packed_once(nest, load, emission)) return true;
  if (stride == 1) return nest.positions(outer & ~load.axes) >= min_reuse && elements > cached_elements;
  // A load is already shared by the axes that run inside its own.
  AxisSet repeats = outer & ~load.axes;
  if (!in_reduction) repeats &= only(vector_axis) - 1;
  return nest.positions(repeats) >= 4;
}

int packed_axis(const Nest& nest, const Expr& load, const Tiling& tiling, Emission& emission) {
  const int columns = tiling.vector_axis;
  if (columns < 0 || load.kind != Expr::Kind::load || load.tile_stride != 0 || may_be_index(nest, load)) return -1;
  if ((load.axes & only(columns)) == 0)
    return is_worth_packing_rows(nest, load, tiling, emission) ? tiling.row_axis : -1;
  return is_worth_packing(nest, load, columns, tiling.axes[columns], emission) ? columns : -1;
}

bool is_packed_once(const Nest& nest, const Expr& load, Emission& emission) {
  if (nest.has_lengths(load.axes)) return false;
  return is_packable_constant(nest, load, emission) ||
         (load.index.values.empty() && nest.positions(load.axes) <= max_kept_elements &&
          emission.invariant_in(*load.place) != nullptr);
}

void pack_operands(Nest& nest, const Tiling& tiling, Emission& emission) {
  for (ExprId id = 0; id < std::ssize(nest.exprs); ++id) {
    Expr& load = nest.exprs[id];
    const int axis = packed_axis(nest, load, tiling, emission);
    if (axis < 0 || nest.has_lengths(load.axes)) continue;  // a whole copy would be as large as the bounds
    // Each block of columns would pack the rows again.
    const bool is_repeated =
        axis != tiling.vector_axis && std::ranges::count(tiling.cuts, tiling.vector_axis, &Cut::axis) != 0;
    if (tiling.has_blocks() && !is_repeated && !is_packed_once(nest, load, emission)) continue;
    const PackedLayout layout = packed_layout(nest, load, axis, tiling.axes[axis].step(), {});
    redirect(nest, load, layout,
             is_packable_constant(nest, load, emission)
                 ? pack_constant(nest, load, layout, emission)
                 : pack_at_run_time(nest, id, layout, tiling.axes[axis], emission));
  }
}

void pack_block(Nest& nest, const Tiling& tiling, const Spans& spans, Emission& emission) {
  for (ExprId id = 0; id < std::ssize(nest.exprs); ++id) {
    Expr& load = nest.exprs[id];
    const int axis = packed_axis(nest, load, tiling, emission);
    if (axis < 0) continue;
    const PackedLayout layout = packed_layout(nest, load, axis, tiling.axes[axis].step(), spans);
    PlacePtr copy = emission.allocate(load.dtype, layout.size, emission.builder.depth());
    remark(emission.options, nest, "packs {} bytes of an operand for each block", copy->bytes());
    for (const auto [each, stride] : layout.index.axes) {
      if (spans[each])
        start_at(emission.builder, *copy, spans[each]->first, each == axis ? layout.tile_stride : stride);
    }
    emit_packer(nest, id, layout, tiling.axes[axis], spans, *copy, emission);
    redirect(nest, load, layout, std::move(copy));
  }
}

}  // namespace gyre::compiler
