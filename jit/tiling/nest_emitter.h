// Emits a tiled nest as kernel IR.
//
// An expression is evaluated on demand, for a batch of points at a time. It is remembered for the axes that it depends
// on alone, and emitted in the loop of the innermost of those. That one rule shares a product's loads across its tile,
// keeps what is uniform scalar, and hoists what is invariant.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <tuple>
#include <utility>
#include <vector>

#include "jit/tiling/tile_walker.h"

namespace gyre::compiler {

// Tiles the nest as given, and packs what that makes worth packing. Every store has its place.
void emit_nest(Nest& nest, const Tiling& tiling, Emission& emission);
void emit_copy(Place& from, Place& to, Emission& emission);

using PointSpan = absl::Span<const Point>;

class NestEmitter final : public TileWalker {
 public:
  struct PendingStore {
    const Store* store;
    Point point;
    kir::Value value;
  };
  using PendingStores = absl::InlinedVector<PendingStore, 8>;

  NestEmitter(const Nest& nest, const Tiling& tiling, Emission& emission);
  void run();
  // Only the part within the spans. With sums, that of the depth is one of several.
  void run_block(const Spans& spans, const PartialSums* sums);
  // For a nest with a stretched version.
  void run_unless_stretched();
  kir::Value length_of(int axis) override;

  // For the loops of reductions.
  kir::Values evaluate(ExprId id, PointSpan points);
  kir::Value evaluate(ExprId id, Point point) { return evaluate(id, PointSpan(&point, 1)).front(); }
  kir::Values operand(ExprId id, PointSpan points);
  kir::Value position(const Index& index, DType dtype, Point point);
  void remember(ExprId id, Point point, kir::Value value);
  void prepare_stores(bool inner, PointSpan points, PendingStores& pending);
  void flush(PendingStores& pending);

 private:
  // The values that stay valid while one axis is in one segment.
  struct Scope {
    AxisSet axis;
    int depth;
    absl::flat_hash_map<std::tuple<ExprId, uint64_t, int>, kir::Value> known;
    bool is_branch = false;  // an arm of the shortcut, which holds whatever varies
    double work = 0;         // the instructions that run in it, roughly
  };

  void on_enter(int axis) override;
  void on_leave() override;

  // nest_emitter.cc
  void poll_stop();
  void emit_tile();
  void emit_stores(PointSpan tile);
  void continue_sums(PointSpan tile);
  void emit_ordered_stores(PointSpan tile);
  kir::Values compute(ExprId id, PointSpan points);
  kir::Values fused_sum(const Expr& sum, PointSpan points);
  kir::Value check(const Expr& expr, Point point);
  Point project(Point point, AxisSet axes) const;
  size_t home_of(ExprId id) const;
  std::optional<kir::Value> recall(ExprId id, Point point) const;

  // nest_addresses.cc
  std::pair<int64_t, int64_t> strides_of(const Index& index, int64_t tile_stride, int axis) const;
  int64_t constant_part(const Index& index, int64_t tile_stride, Point point) const;
  std::optional<int64_t> fixed_element(const Index& index, int64_t tile_stride, Point point);
  kir::Address address(Place& place, const Index& index, int64_t tile_stride, Point point);
  kir::Value retreat_of(AxisSet axes, int lane);
  kir::Value first_in_idle_lanes(AxisSet axes, kir::Type type, absl::Span<const uint64_t> bits);
  kir::Value load_regular(Place& place, const Index& index, int64_t tile_stride, Point point, AxisSet axes);
  kir::Value load_by_lane(Place& place, const Index& index, Point point, int lanes);
  void store_regular(Place& place, const Index& index, int64_t tile_stride, Point point, kir::Value value);
  kir::Value load(ExprId id, Point point);
  std::optional<kir::Value> load_transposed(ExprId id, Point point, int axis);
  kir::Value load_irregular(ExprId id, Point point, int axis);
  std::optional<std::pair<kir::Address, kir::Value>> as_gather(const Expr& load, Point point, int axis);
  void prefetch_ahead(const Expr& expr, Point point);
  void store(const PendingStore& pending);
  void store_whole_rows(PendingStores& pending);

  // nest_lengths.cc
  kir::Value require(const Expr& expr, Point point);

  // nest_shortcuts.cc
  kir::Values values_by_shortcut(PointSpan points);
  kir::Value breaks_assumptions(PointSpan points);
  kir::Value breaks_linear(const Assumption& assumption, PointSpan points);

  // nest_reductions.cc
  void emit_reduction_loop(int loop);

  kir::Builder& builder_;
  std::vector<Scope> scopes_;
  const PartialSums* partial_sums_ = nullptr;
};

}  // namespace gyre::compiler
