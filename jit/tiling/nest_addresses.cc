// The loads and stores of a nest.
#include <algorithm>
#include <bit>
#include <limits>

#include "jit/math/elementwise.h"
#include "jit/tiling/describe.h"
#include "jit/tiling/nest_emitter.h"

namespace gyre::compiler {
namespace {

// With the constants of terms such as i + 1 taken out.
Index without_addends(const Nest& nest, const Index& index) {
  Index plain{index.constant, index.axes, {}};
  for (const auto [id, stride] : index.values) {
    const Expr& term = nest[id];
    const bool adds = term.op == rt::Op::add && nest[term.operands[1]].kind == Expr::Kind::constant;
    plain.add(adds ? Index::of(term.operands[0]) +
                         kir::sign_extend(register_type(term.dtype).elem, nest[term.operands[1]].bits)
                   : Index::of(id),
              stride);
  }
  return plain;
}

// The nest's load of the element that lies `distance` past this one's, if that is safe wherever this one is.
ExprId neighbour_of(const Nest& nest, const Expr& load, int distance) {
  const Index wanted = without_addends(nest, load.index) + distance;
  const auto found = std::ranges::find_if(nest.exprs, [&](const Expr& other) {
    return other.place == load.place && other.is_guarded == load.is_guarded &&
           without_addends(nest, other.index) == wanted;
  });
  return found == nest.exprs.end() ? no_expr : static_cast<ExprId>(found - nest.exprs.begin());
}

}  // namespace

using kir::Binary;

// From the start of one tile to that of the next, for each position, and between the positions within one.
std::pair<int64_t, int64_t> NestEmitter::strides_of(const Index& index, int64_t tile_stride, int axis) const {
  const int64_t stride = index.stride_of(axis);
  if (tile_stride == 0) return {stride, stride};
  const int tiled = index.stride_of(tiling_.vector_axis) != 0 ? tiling_.vector_axis : tiling_.row_axis;
  if (axis == tiled) return {tile_stride, stride};
  // The narrow tiles at the end of a length start anywhere, so each has a copy as narrow as itself.
  const int64_t step = tiling_.axes[tiled].step();
  if (!nest_.axes[tiled].has_length() || stride >= step * tile_stride) return {stride, stride};
  const int64_t narrow = stride / step * segment(tiled).lanes * segment(tiled).pieces;
  return {narrow, narrow};
}

int64_t NestEmitter::constant_part(const Index& index, int64_t tile_stride, Point point) const {
  auto element = static_cast<uint64_t>(index.constant);  // wraps, as the program's integers do
  for (const Term& term : index.axes) {
    const Segment& at = segment(term.id);
    const int64_t within = at.offset(point.piece(term.id)) + (at.lanes > 1 ? std::max(point.lane, 0) : 0);
    const auto [across_tiles, stride] = strides_of(index, tile_stride, term.id);
    element += static_cast<uint64_t>(at.origin) * static_cast<uint64_t>(across_tiles);
    element += static_cast<uint64_t>(within) * static_cast<uint64_t>(stride);
  }
  return static_cast<int64_t>(element);
}

// The element that the index names at this point, if that is known now.
std::optional<int64_t> NestEmitter::fixed_element(const Index& index, int64_t tile_stride, Point point) {
  const auto moves = [&](const Term& term) { return segment(term.id).counter != kir::Value::none; };
  if (!index.values.empty() || std::ranges::any_of(index.axes, moves)) return std::nullopt;
  return constant_part(index, tile_stride, point);
}

// Terms are added from the outermost loop inwards, so that the builder can hoist each partial sum.
kir::Address NestEmitter::address(Place& place, const Index& index, int64_t tile_stride, Point point) {
  const auto bytes = static_cast<int64_t>(size_of(place.dtype));
  kir::Address at = advanced(emission_.address_of(place), constant_part(index, tile_stride, point), place.dtype);
  const auto add = [&](kir::Value term, int64_t stride) {
    if (at.index != kir::Value::none) at.base = builder_.pointer({at.base, 0, at.index, at.scale});
    at.index = term;
    at.scale = stride * bytes;
  };
  // A block's copy is placed for whole tiles, and a narrow one has less of itself ahead of the block.
  for (const auto [axis, stride] : index.axes) {
    const int64_t spared = stride - strides_of(index, tile_stride, axis).second;
    if (spared != 0 && spans_[axis]) add(spans_[axis]->first, spared);
  }
  AxisSet entered = 0;
  for (const Scope& scope : scopes_) {
    if (scope.is_branch) continue;
    entered |= scope.axis;
    if (scope.axis != 0) {
      const int axis = std::countr_zero(scope.axis);
      const int64_t stride = strides_of(index, tile_stride, axis).first;
      if (stride != 0 && segment(axis).counter != kir::Value::none) add(segment(axis).counter, stride);
      if (const kir::Value retreat = retreat_of(scope.axis, point.lane); stride != 0 && retreat != kir::Value::none)
        add(retreat, index.stride_of(axis));
    }
    for (const auto [id, stride] : index.values) {
      const AxisSet axes = nest_[id].axes;
      const bool belongs_here = (axes & ~entered) == 0 && (scope.axis == 0 || (axes & scope.axis) != 0);
      if (belongs_here) add(conform(builder_, evaluate(id, point), i64, 1), stride);
    }
  }
  return at;
}

// What takes a lane's position back to the first one's if it is idle. None unless it can be.
kir::Value NestEmitter::retreat_of(AxisSet axes, int lane) {
  const kir::Value filled = filled_in(axes);
  if (filled == kir::Value::none || lane <= 0) return kir::Value::none;
  const kir::Value is_filled = builder_.compare(kir::Compare::less, emission_.integer(lane), filled);
  return builder_.select(is_filled, emission_.integer(0), emission_.integer(-lane));
}

kir::Value NestEmitter::first_in_idle_lanes(AxisSet axes, kir::Type type, absl::Span<const uint64_t> bits) {
  const kir::Value all = builder_.lanes(type, bits), filled = filled_in(axes);
  if (filled == kir::Value::none || type.lanes == 1) return all;
  return builder_.select(builder_.first_lanes(type, filled), all, builder_.bits(type, bits.front()));
}

// With lanes if one of `axes` has them, along which the index has no irregular term.
kir::Value NestEmitter::load_regular(Place& place, const Index& index, int64_t tile_stride, Point point, AxisSet axes) {
  const int lanes = lanes_in(axes);
  const int64_t stride = lanes == 1 ? 0 : index.stride_of(vector_axis_in(axes));
  const kir::Value filled = filled_in(axes);
  if (filled != kir::Value::none && stride != 1) return load_by_lane(place, index, point, lanes);
  const kir::Address from = address(place, index, tile_stride, point);
  if (filled == kir::Value::none) return load_lanes(builder_, place.dtype, from, stride, lanes);
  const kir::Packing packing = memory_packing(place.dtype);
  const kir::Value first =
      builder_.load_splat(register_type(place.dtype == boolean ? i32 : place.dtype, lanes), from, packing);
  return builder_.convert(builder_.load_first(filled, first, from, packing), register_elem(place.dtype));
}

kir::Value NestEmitter::load_by_lane(Place& place, const Index& index, Point point, int lanes) {
  absl::InlinedVector<kir::Address, kir::max_lanes> addresses;
  for (int lane = 0; lane < lanes; ++lane) addresses.push_back(address(place, index, 0, {point.pieces, lane}));
  return load_scattered(builder_, place.dtype, addresses);
}

void NestEmitter::store_regular(Place& place, const Index& index, int64_t tile_stride, Point point, kir::Value value) {
  const int axis = vector_axis_in(~AxisSet{0});
  const int64_t stride = axis < 0 ? 0 : index.stride_of(axis);
  const kir::Value filled = filled_in(~AxisSet{0});
  if (filled == kir::Value::none)
    return store_lanes(builder_, place.dtype, address(place, index, tile_stride, point), stride, value);
  if (place.dtype == boolean) value = builder_.convert(value, kir::Elem::i32);
  const kir::Packing packing = memory_packing(place.dtype);
  if (stride == 1) return builder_.store_first(filled, address(place, index, tile_stride, point), value, packing);
  for (int lane = 0; lane < segment(axis).lanes; ++lane)
    builder_.store(address(place, index, tile_stride, {point.pieces, lane}), builder_.extract(value, lane), packing);
}

kir::Value NestEmitter::load(ExprId id, Point point) {
  const Expr& expr = nest_[id];
  Place& place = *expr.place;
  const int axis = point.lane < 0 ? vector_axis_in(expr.axes) : -1;
  const auto varies = [&](const Term& term) { return axis >= 0 && (nest_[term.id].axes & only(axis)) != 0; };
  if (std::ranges::any_of(expr.index.values, varies)) return load_irregular(id, point, axis);

  const int lanes = axis < 0 ? 1 : segment(axis).lanes;
  const int64_t stride = axis < 0 ? 0 : expr.index.stride_of(axis);
  if (const std::optional<kir::Value> column = load_transposed(id, point, axis)) return *column;
  const std::optional<int64_t> element = fixed_element(expr.index, expr.tile_stride, point);
  // Code that follows a check which always fails may name elements that do not exist.
  const auto exists = [&](int64_t at) { return at >= 0 && at < place.size; };
  if (element && exists(*element) && exists(*element + (lanes - 1) * stride)) {
    return read(builder_, place, {*element, stride, lanes});
  }
  if (stride == 1) prefetch_ahead(expr, point);
  return load_regular(place, expr.index, expr.tile_stride, point, axis < 0 ? 0 : only(axis));
}

// Where lanes lie far apart but the tile's next points are their neighbours, one square of loads serves them all.
std::optional<kir::Value> NestEmitter::load_transposed(ExprId id, Point point, int axis) {
  constexpr int max_waiting = 12;  // registers
  const Expr& expr = nest_[id];
  const auto bytes = static_cast<int>(size_of(expr.dtype));
  const int side = 16 / bytes;
  if (axis < 0 || bytes < 4 || expr.place->in_registers() || expr.place->literal != nullptr) return std::nullopt;
  const Segment& along = segment(axis);
  const int64_t stride = expr.index.stride_of(axis);
  if (along.filled != kir::Value::none || along.lanes < side || along.pieces * side > max_waiting ||
      is_dense_stride(stride, along.lanes))
    return std::nullopt;
  // A shortcut's test covers only the points in hand.
  const auto varies = [&](const Term& term) { return nest_[term.id].axes != 0; };
  if (!nest_.shortcut.assumptions.empty() || std::ranges::any_of(expr.index.values, varies)) return std::nullopt;
  const auto* next = std::ranges::find(expr.index.axes, 1, &Term::stride);
  if (next == expr.index.axes.end()) return std::nullopt;
  const int piece = point.piece(next->id);
  if (piece % side != 0 || piece + side > segment(next->id).pieces) return std::nullopt;

  remark(emission_.options, nest_, "transposes squares in registers");
  const kir::Values columns = builder_.load_columns(register_type(expr.dtype, along.lanes),
                                                    address(*expr.place, expr.index, 0, point), stride * bytes);
  for (int k = 1; k < side; ++k) remember(id, point.with(next->id, k), columns[k]);
  return columns.front();
}

// The table and the vector of indices, if the lanes' addresses are best computed together.
std::optional<std::pair<kir::Address, kir::Value>> NestEmitter::as_gather(const Expr& load, Point point, int axis) {
  const int lanes = segment(axis).lanes;
  const int64_t stride = load.index.stride_of(axis);
  Index uniform{load.index.constant, load.index.axes, {}};
  absl::InlinedVector<Term, 2> varying;
  for (const Term& term : load.index.values) {
    ((nest_[term.id].axes & only(axis)) != 0 ? varying : uniform.values).push_back(term);
  }
  const bool fits = stride >= 0 && load.place->size <= std::numeric_limits<int32_t>::max() &&
                    std::ranges::all_of(varying, [](const Term& term) { return term.stride > 0; });
  if (!fits || is_addressed_by_lane(nest_, load)) return std::nullopt;

  const kir::Type type = register_type(i32, lanes);
  absl::InlinedVector<uint64_t, 8> steps;
  for (int lane = 0; lane < lanes; ++lane) steps.push_back(static_cast<uint64_t>(lane * stride));
  kir::Value indices = first_in_idle_lanes(only(axis), type, steps);
  for (const auto [id, factor] : varying) {
    const kir::Value term = conform(builder_, evaluate(id, point), i32, lanes);
    indices = builder_.binary(Binary::add, builder_.binary(Binary::mul, term, builder_.integer(type, factor)), indices);
  }
  return std::pair(address(*load.place, uniform, 0, point), indices);
}

kir::Value NestEmitter::load_irregular(ExprId id, Point point, int axis) {
  const Expr& expr = nest_[id];
  const int lanes = segment(axis).lanes;
  if (builder_.target().can.pair_gathers && lanes >= 4 && size_of(expr.dtype) == 4) {
    for (const int side : {1, -1}) {
      const ExprId other = neighbour_of(nest_, expr, side);
      if (other == no_expr || recall(other, point)) continue;
      const auto lower = as_gather(side > 0 ? expr : nest_[other], point, axis);
      if (!lower) break;
      remark(emission_.options, nest_, "fetches neighbouring elements together");
      const auto [first, second] = builder_.gather_pairs(register_type(expr.dtype).elem, lower->first, lower->second);
      remember(other, point, side > 0 ? second : first);
      return side > 0 ? first : second;
    }
  }
  if (const auto gather = as_gather(expr, point, axis))
    return load_gathered(builder_, expr.dtype, gather->first, gather->second);
  return load_by_lane(*expr.place, expr.index, point, lanes);
}

// A row of a large table, chosen by a list of indices: the processor cannot guess it, but the list says what is coming.
void NestEmitter::prefetch_ahead(const Expr& expr, Point point) {
  const int64_t cached_bytes = emission_.options.thresholds.far_cache_bytes;
  constexpr int64_t rows_ahead = 12;
  constexpr int64_t cache_line = 64;
  if (expr.place->bytes() <= cached_bytes || expr.index.values.size() != 1) return;
  const auto [id, stride] = expr.index.values.front();
  const Expr* chooser = &nest_[id];
  if (chooser->op == rt::Op::check_index) chooser = &nest_[chooser->operands[0]];
  if (chooser->kind != Expr::Kind::load || chooser->axes == 0 || chooser->place->in_registers()) return;
  if (!chooser->index.values.empty() || chooser->index.axes.back().stride != 1) return;
  if (nest_.has_lengths(chooser->axes)) return;  // the list may end before its bound
  const int axis = vector_axis_in(expr.axes);
  const auto bytes = static_cast<int64_t>(size_of(expr.dtype));
  if (segment(axis).offset(point.piece(axis)) * bytes % cache_line != 0) return;

  remark(emission_.options, nest_, "prefetches the rows that its later indices name");
  Place& list = *chooser->place;
  const kir::Value last = builder_.pointer(advanced(emission_.address_of(list), list.size - 1, list.dtype));
  const kir::Value ahead = builder_.pointer(advanced(address(list, chooser->index, 0, point), rows_ahead, list.dtype));
  const kir::Value entry = builder_.binary(Binary::min_unsigned, ahead, last);
  // Every line of the row asks for the same entry, so it is loaded once.
  auto& row =
      scopes_.back().known.try_emplace({~id, project(point, chooser->axes).pieces, -1}, kir::Value::none).first->second;
  if (row == kir::Value::none) row = conform(builder_, load_lanes(builder_, list.dtype, {entry}, 0, 1), i64, 1);
  const kir::Value unchecked_row = row;
  kir::Address at = address(*expr.place, {expr.index.constant, expr.index.axes, {}}, 0, point);
  builder_.prefetch({builder_.pointer({at.base, 0, at.index, at.scale}), at.offset, unchecked_row, stride * bytes});
}

// Takes out and makes the stores that are, between them, all the columns of some short rows.
void NestEmitter::store_whole_rows(PendingStores& pending) {
  const int axis = vector_axis_in(~AxisSet{0});
  if (axis < 0 || filled_in(~AxisSet{0}) != kir::Value::none) return;
  for (size_t i = 0; i < pending.size();) {
    const PendingStore first = pending[i++];
    const Store& store = *first.store;
    if (!store.place->address || !is_interleaved(nest_, store, axis)) continue;
    const auto column_of = [&](const PendingStore& other) {
      const Index& index = other.store->index;
      const bool is_alike =
          other.store->place == store.place && index.axes == store.index.axes && index.values == store.index.values;
      return is_alike ? constant_part(index, 0, other.point) - constant_part(store.index, 0, first.point) : -1;
    };
    const int64_t width = store.index.stride_of(axis);
    kir::Values columns;
    while (std::ssize(columns) < width) {
      const auto* next = std::ranges::find(pending, std::ssize(columns), column_of);
      if (next == pending.end()) break;
      columns.push_back(next->value);
    }
    if (std::ssize(columns) < width) continue;
    remark(emission_.options, nest_, "interleaves its columns in registers");
    store_interleaved(builder_, store.place->dtype, address(*store.place, store.index, 0, first.point), columns);
    for (int64_t column = 0; column < width; ++column) pending.erase(std::ranges::find(pending, column, column_of));
    i = 0;
  }
}

void NestEmitter::store(const PendingStore& pending) {
  const Store& store = *pending.store;
  Place& place = *store.place;
  if (place.address) return store_regular(place, store.index, store.tile_stride, pending.point, pending.value);
  const int axis = vector_axis_in(~AxisSet{0});
  const int64_t stride = axis < 0 ? 0 : store.index.stride_of(axis);
  const Lanes lanes{constant_part(store.index, 0, pending.point), stride, builder_.type(pending.value).lanes};
  place.pieces.push_back({lanes, pending.value});
}

}  // namespace gyre::compiler
