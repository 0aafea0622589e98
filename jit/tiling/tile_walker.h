// Emits the loops over a nest's axes, and says where in them the code being emitted stands.
//
// An axis is walked in segments: a loop over whole tiles, then a tail. Where a fixed extent leaves a part of a vector,
// the last piece steps back and overlaps the one before, so a tile stores nothing until it has loaded whatever it
// overlaps. A length known at run time may be too short for that: see tile_lengths.cc.
//
// The error of a float sum grows with the number of additions in a row. So a long one is cut into blocks, each summed
// from zero, and those into blocks of blocks. The tile is still emitted once, and the outer totals wait on the stack.
#pragma once

#include <absl/functional/function_ref.h>

#include <array>
#include <functional>
#include <utility>

#include "jit/tiling/blocks.h"

namespace gyre::compiler {

// One register of a tile: a piece along each axis, four bits apiece. With a lane, one scalar of that register.
struct Point {
  uint64_t pieces = 0;
  int lane = -1;

  int piece(int axis) const { return static_cast<int>(pieces >> (4 * axis) & 15U); }
  Point with(int axis, int piece) const { return {pieces | static_cast<uint64_t>(piece) << (4 * axis), lane}; }
  bool operator==(const Point&) const = default;
};
using Points = absl::InlinedVector<Point, 8>;

struct Segment {
  kir::Value counter = kir::Value::none;  // the tile's first position, in a loop
  int64_t origin = 0;                     // the same, outside one
  int lanes = 1;
  int pieces = 1;
  int overlap = 0;  // how many lanes of the last piece the one before has covered
  // Of a partial vector: how many lanes lie within the length. The others stand at the first one's position, so they
  // compute nothing new and cannot fail.
  kir::Value filled = kir::Value::none;

  int64_t offset(int piece) const { return int64_t{piece} * lanes - (piece + 1 == pieces ? overlap : 0); }
};

class TileWalker {
 public:
  TileWalker(const Nest& nest, const Tiling& tiling, Emission& emission)
      : nest_(nest), tiling_(tiling), emission_(emission) {}
  virtual ~TileWalker() = default;

  // Emits `tile` once for each combination of segments. What it leaves in `state` goes round the loops.
  void walk(absl::Span<const int> axes, kir::Values& state, absl::FunctionRef<void()> tile);
  // The loop along this axis spreads over threads.
  void share_out(int axis) { parallel_axis_ = axis; }
  // Likewise for a reduction's first axis. `merge` combines two values of one entry of the state.
  using Merge = std::function<kir::Value(size_t entry, kir::Value, kir::Value)>;
  void share_out(int axis, Merge merge) {
    parallel_axis_ = axis;
    merge_ = std::move(merge);
  }

  // The entries of the next walk's state that are float sums, which a tile extends in turn by `chains` at a time.
  struct Sums {
    absl::InlinedVector<size_t, 8> entries;
    int chains = 1;
  };
  void set_sums(Sums sums) { sums_ = std::move(sums); }

  const Segment& segment(int axis) const { return segments_[axis]; }
  // The registers of the current tile, with the pieces of a vector axis next to each other.
  Points points(const AxisList& axes) const;
  bool has_overlap() const;
  // Which of these axes has lanes in the current tile, or -1.
  int vector_axis_in(AxisSet axes) const;
  int lanes_in(AxisSet axes) const;
  // Segment::filled, of the one that has lanes.
  kir::Value filled_in(AxisSet axes) const;

 protected:
  virtual void on_enter(int axis) = 0;
  virtual void on_leave() = 0;
  // Of an axis that has one.
  virtual kir::Value length_of(int axis) = 0;

  const Nest& nest_;
  const Tiling& tiling_;
  Emission& emission_;
  Spans spans_;

 private:
  void enter(int axis, const Segment& segment, absl::FunctionRef<void()> inside);
  using Run = absl::FunctionRef<void(kir::Value first, kir::Value end)>;
  void whole_tiles(absl::Span<const int> axes, int64_t trips, kir::Values& state, absl::FunctionRef<void()> inside);
  void in_chunks(int64_t chunks, kir::Value length, kir::Value end, kir::Values& state, Run run);
  int64_t additions_in_trip(absl::Span<const int> axes) const;
  void in_blocks(kir::Value first, kir::Value end, int64_t length, int64_t shortest, kir::Values& state, Run run);
  enum class Trips : uint8_t { some, perhaps_none };
  void count(kir::Value first, kir::Value end, int64_t step, Trips trips, kir::Values& state,
             absl::FunctionRef<void(kir::Value counter)> body);

  // tile_lengths.cc
  void walk_to_length(absl::Span<const int> axes, kir::Values& state, absl::FunctionRef<void()> inside);
  bool is_ragged(absl::Span<const int> axes, const kir::Values& state) const;
  void finish_without_loop(int axis, kir::Value done, kir::Value length, kir::Values& state,
                           absl::FunctionRef<void()> inside);
  void share_up_to(kir::Value end, int64_t step, kir::Values& state, Run run);
  kir::Value quotient(kir::Value length, int64_t divisor);
  kir::Value rounded_down(kir::Value length, int64_t step);

  static constexpr int64_t max_chunks = 32;

  std::array<Segment, max_axes> segments_;
  AxisSet open_ = 0;
  AxisSet with_lanes_ = 0;
  int parallel_axis_ = -1;
  Merge merge_;
  Sums sums_;
};

}  // namespace gyre::compiler
