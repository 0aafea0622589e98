// The walk along an axis whose length is known only at run time: whole tiles, then single vectors, then a partial
// one where there are mask registers, and otherwise scalars. Any of the loops may make no trips, and none steps back,
// since the length may be less than a vector.
#include <algorithm>

#include "jit/math/elementwise.h"
#include "jit/tiling/tile_walker.h"

namespace gyre::compiler {

using kir::Binary;

void TileWalker::walk_to_length(absl::Span<const int> axes, kir::Values& state, absl::FunctionRef<void()> inside) {
  const int axis = axes.front();
  const NestAxis& along = nest_.axes[axis];
  const bool ragged = is_ragged(axes, state);
  const AxisTile whole = ragged ? AxisTile{tiling_.axes[axis].lanes, 1} : tiling_.axes[axis];
  kir::Builder& builder = emission_.builder;
  const kir::Value start = spans_[axis] ? spans_[axis]->first : emission_.integer(0);
  const kir::Value length = spans_[axis] ? spans_[axis]->end : length_of(axis);
  const int64_t most = most_in_block(nest_, spans_, axis);
  const auto run_with = [&](AxisTile shape, kir::Value first, kir::Value end) {
    count(first, end, shape.step(), Trips::perhaps_none, state, [&](kir::Value counter) {
      enter(axis, {.counter = counter, .lanes = shape.lanes, .pieces = shape.pieces}, inside);
    });
  };
  const auto run_tiles = [&](kir::Value first, kir::Value end) { run_with(whole, first, end); };

  // A sum that may be long takes its whole blocks first. Where it is usually short, that costs one test.
  const int64_t longest = emission_.options.thresholds.longest_sum;
  const int64_t each = state.empty() || sums_.entries.empty() ? 0 : additions_in_trip(axes);
  const bool may_be_long = most / whole.step() * each > longest;
  const int64_t block = may_be_long ? std::max<int64_t>(longest / 2 / each, 1) * whole.step() : 0;
  const auto run_blocks = [&](kir::Value first, kir::Value end) {
    may_be_long ? in_blocks(first, end, most, block, state, run_tiles) : run_tiles(first, end);
  };

  kir::Value done = rounded_down(length, whole.step());
  if (axis == parallel_axis_) {
    share_up_to(done, whole.step(), state, run_blocks);
  } else if (may_be_long && along.extent < block && !spans_[axis]) {
    const kir::Value in_whole_blocks = rounded_down(length, block);
    const kir::Values untouched = state;
    builder.begin_if(builder.compare(kir::Compare::not_equal, in_whole_blocks, emission_.integer(0)), /*rare=*/true);
    run_blocks(emission_.integer(0), in_whole_blocks);
    builder.begin_else(state);
    state = builder.end_if(untouched);
    run_tiles(in_whole_blocks, done);
  } else {
    run_blocks(start, done);
  }
  if (whole.pieces > 1 && whole.lanes > 1) {
    const kir::Value in_vectors = rounded_down(length, whole.lanes);
    run_with({whole.lanes, 1}, done, in_vectors);
    done = in_vectors;
  }
  if (whole.lanes > 1 && builder.target().mask_registers > 0) {
    const kir::Values untouched = state;
    const kir::Value left = builder.binary(Binary::bit_and, length, emission_.integer(whole.lanes - 1));
    builder.begin_if(builder.compare(kir::Compare::less, done, length));
    enter(axis, {.counter = done, .lanes = whole.lanes, .filled = left}, inside);
    builder.begin_else(state);
    state = builder.end_if(untouched);
    return;
  }
  if (ragged) return finish_without_loop(axis, done, length, state, inside);
  if (whole.step() > 1) run_with({1, 1}, done, length);
}

// A light reduction over a few of many elements, as along a row of a sparse matrix. The processor cannot predict such a
// length, and each loop that ends on it would cost a misprediction.
bool TileWalker::is_ragged(absl::Span<const int> axes, const kir::Values& state) const {
  constexpr int64_t few = 16, many = 64;
  const NestAxis& along = nest_.axes[axes.front()];
  return !state.empty() && axes.size() == 1 && along.extent <= few && along.bound > many &&
         tiling_.axes[axes.front()].lanes > 1 && tiling_.batch == 1 &&
         std::ranges::none_of(nest_.stores, &Store::inner);
}

// Takes as many scalars as can be left. Those past the end repeat the last one, and count for nothing.
void TileWalker::finish_without_loop(int axis, kir::Value done, kir::Value length, kir::Values& state,
                                     absl::FunctionRef<void()> inside) {
  kir::Builder& builder = emission_.builder;
  const kir::Values untouched = state;
  builder.begin_if(builder.compare(kir::Compare::not_equal, length, emission_.integer(0)));
  const kir::Value last = builder.binary(Binary::sub, length, emission_.integer(1));
  for (int left = 0; left + 1 < tiling_.axes[axis].lanes; ++left) {
    const kir::Value at = builder.binary(Binary::add, done, emission_.integer(left));
    const kir::Values before = state;
    enter(axis, {.counter = builder.binary(Binary::min, at, last)}, inside);
    const kir::Value counts = builder.compare(kir::Compare::less, at, length);
    for (size_t i = 0; i < state.size(); ++i) {
      if (state[i] != before[i]) state[i] = builder.select(counts, state[i], before[i]);
    }
  }
  builder.begin_else(state);
  state = builder.end_if(untouched);
}

// A fixed number of tasks, of which the last may find nothing left.
void TileWalker::share_up_to(kir::Value end, int64_t step, kir::Values& state, Run run) {
  kir::Builder& builder = emission_.builder;
  const kir::Value padded = builder.binary(Binary::add, end, emission_.integer(max_chunks * step - 1));
  const kir::Value share = builder.binary(Binary::mul, quotient(padded, max_chunks * step), emission_.integer(step));
  if (!state.empty()) return in_chunks(max_chunks, share, end, state, run);
  const kir::Builder::Tasks tasks = emission_.begin_parallel(max_chunks);
  const auto start_of = [&](kir::Value task) {
    return builder.binary(Binary::min, builder.binary(Binary::mul, task, share), end);
  };
  run(start_of(tasks.first), start_of(tasks.last));
  emission_.end_parallel();
}

kir::Value TileWalker::quotient(kir::Value length, int64_t divisor) {
  return emit_elementwise(emission_.builder, rt::Op::floor_div, i64, i64, {{length}, {emission_.integer(divisor)}})
      .front();
}

kir::Value TileWalker::rounded_down(kir::Value length, int64_t step) {
  kir::Builder& builder = emission_.builder;
  if ((step & (step - 1)) == 0) return builder.binary(Binary::bit_and, length, emission_.integer(-step));
  return builder.binary(Binary::mul, quotient(length, step), emission_.integer(step));
}

}  // namespace gyre::compiler
