#include "jit/tiling/tile_walker.h"

#include <algorithm>
#include <bit>

#include "jit/tiling/describe.h"

namespace gyre::compiler {

using kir::Binary;

namespace {

constexpr int64_t max_blocks = 32;  // that add up to one total

}  // namespace

void TileWalker::walk(absl::Span<const int> axes, kir::Values& state, absl::FunctionRef<void()> tile) {
  if (axes.empty()) {
    tile();
    return;
  }
  const int axis = axes.front();
  const auto inside = [&] { walk(axes.subspan(1), state, tile); };
  if (nest_.axes[axis].has_length()) return walk_to_length(axes, state, inside);
  const AxisTile shape = tiling_.axes[axis];
  const int64_t extent = nest_.axes[axis].extent;
  int64_t trips = extent / shape.step();
  int64_t rest = extent % shape.step();
  int tail_lanes = shape.lanes;
  if (rest > 0 && rest < shape.lanes) {
    if (axis == tiling_.vector_axis) {
      tail_lanes = static_cast<int>(std::bit_floor(static_cast<uint64_t>(rest)));
    } else {
      // Accumulators keep their width, so the tail borrows a tile to step back into.
      --trips;
      rest += shape.step();
    }
  }

  if (trips == 1) enter(axis, {.lanes = shape.lanes, .pieces = shape.pieces}, inside);
  if (trips > 1) whole_tiles(axes, trips, state, inside);
  if (rest == 0) return;
  const auto pieces = static_cast<int>((rest + tail_lanes - 1) / tail_lanes);
  const auto overlap = static_cast<int>(int64_t{pieces} * tail_lanes - rest);
  const Segment tail{.origin = extent - rest, .lanes = tail_lanes, .pieces = pieces, .overlap = overlap};
  if (!spans_[axis]) return enter(axis, tail, inside);
  const kir::Values untouched = state;
  emission_.builder.begin_if(spans_[axis]->is_last);
  enter(axis, tail, inside);
  emission_.builder.begin_else(state);
  state = emission_.builder.end_if(untouched);
}

void TileWalker::enter(int axis, const Segment& segment, absl::FunctionRef<void()> inside) {
  segments_[axis] = segment;
  open_ |= only(axis);
  if (segment.lanes > 1) with_lanes_ |= only(axis);
  on_enter(axis);
  inside();
  on_leave();
  open_ &= ~only(axis);
  with_lanes_ &= ~only(axis);
}

void TileWalker::whole_tiles(absl::Span<const int> axes, int64_t trips, kir::Values& state,
                             absl::FunctionRef<void()> inside) {
  const int axis = axes.front();
  const AxisTile shape = tiling_.axes[axis];
  const auto run_tiles = [&](kir::Value first, kir::Value end) {
    count(first, end, shape.step(), Trips::some, state, [&](kir::Value counter) {
      enter(axis, {.counter = counter, .lanes = shape.lanes, .pieces = shape.pieces}, inside);
    });
  };
  const auto run = [&](kir::Value first, kir::Value end) {
    const int64_t most = axis == parallel_axis_ ? (trips + max_chunks - 1) / max_chunks
                         : spans_[axis]         ? spans_[axis]->most / shape.step()
                                                : trips;
    const int64_t longest = emission_.options.thresholds.longest_sum, each = additions_in_trip(axes);
    if (state.empty() || sums_.entries.empty() || most * each <= longest) return run_tiles(first, end);
    in_blocks(first, end, most * shape.step(), std::max<int64_t>(longest / 2 / each, 1) * shape.step(), state,
              run_tiles);
  };
  if (axis == parallel_axis_) remark(emission_.options, nest_, "runs on several threads");
  if (const std::optional<Span>& span = spans_[axis]) {
    run(span->first, emission_.builder.binary(Binary::min, span->end, emission_.integer(trips * shape.step())));
  } else if (axis != parallel_axis_) {
    run(emission_.integer(0), emission_.integer(trips * shape.step()));
  } else if (state.empty()) {
    const kir::Builder::Tasks tasks = emission_.begin_parallel(trips);
    const kir::Value step = emission_.integer(shape.step());
    run(emission_.builder.binary(Binary::mul, tasks.first, step),
        emission_.builder.binary(Binary::mul, tasks.last, step));
    emission_.end_parallel();
  } else {
    const int64_t chunk_trips = (trips + max_chunks - 1) / max_chunks;
    in_chunks((trips + chunk_trips - 1) / chunk_trips, emission_.integer(chunk_trips * shape.step()),
              emission_.integer(trips * shape.step()), state, run);
  }
}

// The chunks and the order of their merging are fixed, so that a sum does not depend on the number of threads.
void TileWalker::in_chunks(int64_t chunks, kir::Value length, kir::Value end, kir::Values& state, Run run) {
  kir::Builder& builder = emission_.builder;
  const int64_t vector_bytes = builder.target().vector_bytes;
  const int64_t chunk_bytes = std::ssize(state) * vector_bytes;
  const PlacePtr partials = emission_.allocate(u8, chunks * chunk_bytes);
  const auto partial = [&](kir::Value chunk, size_t entry) {
    const int64_t offset = partials->address->offset + static_cast<int64_t>(entry) * vector_bytes;
    return kir::Address{partials->address->base, offset, chunk, chunk_bytes};
  };

  const kir::Values identities = state;
  const kir::Builder::Tasks tasks = emission_.begin_parallel(chunks);
  kir::Values no_state;
  count(tasks.first, tasks.last, 1, Trips::some, no_state, [&](kir::Value chunk) {
    const kir::Value first = builder.binary(Binary::mul, chunk, length);
    run(first, builder.binary(Binary::min, builder.binary(Binary::add, first, length), end));
    for (size_t i = 0; i < state.size(); ++i) builder.store(partial(chunk, i), state[i]);
  });
  emission_.end_parallel();

  state = identities;
  count(emission_.integer(0), emission_.integer(chunks), 1, Trips::some, state, [&](kir::Value chunk) {
    for (size_t i = 0; i < state.size(); ++i) {
      state[i] = merge_(i, state[i], builder.load(builder.type(state[i]), partial(chunk, i)));
    }
  });
}

// How many additions in a row a sum takes in one trip along the first of these axes, at most.
int64_t TileWalker::additions_in_trip(absl::Span<const int> axes) const {
  if (axes.size() == 1) return (tiling_.axes[axes[0]].pieces + sums_.chains - 1) / sums_.chains;
  const int64_t step = tiling_.axes[axes[1]].step(), trips = (nest_.axes[axes[1]].most() + step - 1) / step;
  const int64_t all = trips * additions_in_trip(axes.subspan(1));
  return all <= emission_.options.thresholds.longest_sum ? all : max_blocks;
}

// Covers at most `length` positions with runs of at most `shortest`.
void TileWalker::in_blocks(kir::Value first, kir::Value end, int64_t length, int64_t shortest, kir::Values& state,
                           Run run) {
  if (length <= shortest) return run(first, end);
  kir::Builder& builder = emission_.builder;
  int64_t block = shortest;
  while (block * max_blocks < length) block *= max_blocks;

  builder.begin_loop();
  const kir::Value start = builder.carry(first);
  for (kir::Value& value : state) value = builder.carry(value);
  const kir::Values carries = state;
  const kir::Value stop =
      builder.binary(Binary::min, builder.binary(Binary::add, start, emission_.integer(block)), end);
  for (const size_t i : sums_.entries) state[i] = builder.real(builder.type(state[i]), 0);
  in_blocks(start, stop, block, shortest, state, run);
  for (const size_t i : sums_.entries) state[i] = builder.binary(Binary::add, carries[i], state[i]);
  for (size_t i = 0; i < state.size(); ++i) builder.set_next(carries[i], state[i]);
  builder.set_next(start, stop);
  builder.exit_if(builder.compare(kir::Compare::equal, stop, end));
  builder.end_loop();
}

void TileWalker::count(kir::Value first, kir::Value end, int64_t step, Trips trips, kir::Values& state,
                       absl::FunctionRef<void(kir::Value counter)> body) {
  kir::Builder& builder = emission_.builder;
  builder.begin_loop();
  const kir::Value counter = builder.carry(first);
  for (kir::Value& value : state) value = builder.carry(value);
  const kir::Values carries = state;
  if (trips == Trips::perhaps_none) builder.exit_if(builder.compare(kir::Compare::less_equal, end, counter));
  body(counter);
  for (size_t i = 0; i < state.size(); ++i) builder.set_next(carries[i], state[i]);
  const kir::Value next = builder.binary(Binary::add, counter, emission_.integer(step));
  builder.set_next(counter, next);
  if (trips == Trips::some) builder.exit_if(builder.compare(kir::Compare::equal, next, end));
  builder.end_loop();
  if (trips == Trips::perhaps_none) state = carries;
}

Points TileWalker::points(const AxisList& axes) const {
  Points all = {Point{}};
  const auto extend = [&](int axis) {
    if (segments_[axis].pieces == 1) return;
    Points longer;
    for (const Point point : all) {
      for (int piece = 0; piece < segments_[axis].pieces; ++piece) longer.push_back(point.with(axis, piece));
    }
    all = std::move(longer);
  };
  for (const int axis : axes) {
    if (axis != tiling_.vector_axis) extend(axis);
  }
  if (std::ranges::find(axes, tiling_.vector_axis) != axes.end()) extend(tiling_.vector_axis);
  return all;
}

bool TileWalker::has_overlap() const {
  for (AxisSet axes = open_; axes != 0; axes &= axes - 1) {
    if (segments_[std::countr_zero(axes)].overlap != 0) return true;
  }
  return false;
}

int TileWalker::vector_axis_in(AxisSet axes) const {
  return (axes & with_lanes_) == 0 ? -1 : std::countr_zero(axes & with_lanes_);
}

int TileWalker::lanes_in(AxisSet axes) const {
  const int axis = vector_axis_in(axes);
  return axis < 0 ? 1 : segments_[axis].lanes;
}

kir::Value TileWalker::filled_in(AxisSet axes) const {
  const int axis = vector_axis_in(axes);
  return axis < 0 ? kir::Value::none : segments_[axis].filled;
}

}  // namespace gyre::compiler
