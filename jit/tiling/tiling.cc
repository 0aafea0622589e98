// Tiling takes two decisions. First the vector axis, by counting instructions for each candidate. Then the tile: as
// many independent accumulators as hide the latency of an FMA, shaped so that loads are shared, within the registers.
#include "jit/tiling/tiling.h"

#include <algorithm>
#include <bit>
#include <limits>

#include "jit/tiling/blocks.h"
#include "jit/tiling/cost_model.h"

namespace gyre::compiler {
namespace {

// Limits on the code, and so on the compile time, in instructions.
constexpr double max_tile_cost = 200;
constexpr double max_unrolled_cost = 2 * max_tile_cost;  // of a small nest that has no loop at all
constexpr double max_scalar_rows_cost = 4 * max_tile_cost;
constexpr double max_vector_rows_cost = max_tile_cost / 4;
constexpr double max_steps_cost = max_tile_cost / 2;  // of a reduction's steps in one trip
constexpr double epilogue_weight = 0.25;              // what follows a reduction is emitted once, not for each step

// Pieces of one tile overlap in time; beyond a few, more only make more code.
constexpr int usual_pieces = 4;
constexpr int few_pieces = 2;         // for a body that is long enough to overlap with itself
constexpr double long_body = 12;      // instructions
constexpr int scalar_chain_rows = 6;  // where each row is one long chain of scalar ops
constexpr int max_whole_pieces = 9;   // an axis this short gets no loop
constexpr int max_tile_side = 12;
constexpr int long_row_pieces = 32;    // such a row has chains enough of its own
constexpr double step_in_flight = 32;  // the instructions of a reduction that run at once
constexpr int vector_batch = 4, scalar_batch = 8;
constexpr int busy_temporaries = 3;  // registers, for a step that is more than one FMA

// What breaks ties.
constexpr double clear_gain = 0.95;
constexpr double cycles_per_load = 0.1;  // even where the load units keep up
constexpr double cycles_per_line = 0.5;  // of vectors, which seldom stay in the nearest cache
constexpr double per_tile_shape = 0.02;

int at_most(double limit, int64_t wanted) {
  return static_cast<int>(std::clamp<double>(std::min(limit, static_cast<double>(wanted)), 1, max_pieces));
}

int power_of_two_at_most(double limit, int64_t wanted) {
  return static_cast<int>(std::bit_floor(static_cast<unsigned>(at_most(limit, wanted))));
}

class Tiler {
 public:
  Tiler(const Nest& nest, Emission& emission)
      : nest_(nest),
        options_(emission.options),
        costs_(options_.target.costs),
        model_(nest, emission),
        tiling_{.order = nest.outer, .chains = {}} {}

  Tiling run() && {
    tiling_.cost = model_.whole_nest(tiling_);
    if (options_.enables(Optimization::vectors)) choose_vector_axes();
    for (size_t loop = 0; loop < nest_.loops.size(); ++loop) {
      const BodyCost body = model_.body(static_cast<int>(loop), tiling_);
      if (body.total() * body.accumulators >= hottest_.total() * hottest_.accumulators) hottest_ = body;
    }
    rest_ = model_.body(-1, tiling_);
    if (nest_.loops.empty()) {
      tile_elementwise();
    } else if (tiling_.vector_axis >= 0) {
      tile_across_results();
    } else {
      tile_rows();
    }
    for (size_t loop = 0; loop < nest_.loops.size(); ++loop) unroll_reduction(static_cast<int>(loop));
    if (hottest_.has_long_chains || (rest_.has_long_chains && nest_.shortcut.assumptions.empty()))
      tiling_.batch = is_scalar() ? scalar_batch : vector_batch;
    return tiling_;
  }

 private:
  int64_t pieces_along(int axis) const {
    return (nest_.axes[axis].extent + tiling_.axes[axis].lanes - 1) / tiling_.axes[axis].lanes;
  }
  bool is_scalar() const {
    return std::ranges::all_of(tiling_.axes, [](AxisTile tile) { return tile.lanes == 1; });
  }

  // How many copies of a loop's accumulators hide the latency of an FMA.
  double chains_for(const BodyCost& body) const {
    return 1.0 * costs_.arithmetic_units * costs_.fma_latency / std::max(body.accumulators, 1);
  }

  // Tries each of the axes on top of `base`. Later axes win ties, as they are the denser in memory.
  void try_axes(const AxisList& axes, const Tiling& base, bool outer) {
    for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
      if (nest_.axes[*axis].ordered) continue;
      const int64_t extent = nest_.axes[*axis].extent;
      const auto most = static_cast<int>(std::bit_floor(std::clamp<uint64_t>(extent, 1, model_.lanes_along(*axis))));
      // Narrower vectors may match the registers that a small operand is in.
      for (int lanes = most; lanes > 1 && lanes >= (extent <= max_register_elements ? most / 2 : most); lanes /= 2) {
        Tiling candidate = base;
        candidate.axes[*axis].lanes = lanes;
        if (outer) candidate.vector_axis = *axis;
        candidate.cost = model_.whole_nest(candidate);
        if (candidate.cost < clear_gain * tiling_.cost) tiling_ = candidate;
      }
    }
  }

  void choose_vector_axes() {
    const Tiling scalar = tiling_;
    for (const ReductionLoop& loop : nest_.loops) try_axes(loop.axes, Tiling(tiling_), false);
    try_axes(nest_.outer, scalar, true);
  }

  void tile_elementwise() {
    const bool is_small = nest_.positions(set_of(nest_.outer)) <= max_register_elements;
    const double body = std::max(rest_.total(), 1.0);
    double room = is_small && tiling_.cost <= max_unrolled_cost ? max_register_elements : max_tile_cost / body;
    for (const int other : nest_.outer) {
      const int axis = tiling_.vector_axis;
      if (is_small || axis < 0 || has_ordered_axis(nest_) || !model_.transposes(axis, other)) continue;
      // Each cache line and page that the tile touches then serves several of its rows.
      tiling_.axes[other].pieces = power_of_two_at_most(room, pieces_along(other));
      return;
    }
    const int enough = rest_.has_long_chains || body > long_body ? few_pieces : usual_pieces;
    int registers = 1;
    for (auto axis = nest_.outer.rbegin(); axis != nest_.outer.rend(); ++axis) {
      if (nest_.axes[*axis].ordered) {
        tiling_.axes[*axis].pieces =
            power_of_two_at_most(std::min(room, 1.0 * usual_pieces / registers), pieces_along(*axis));
        return;
      }
      const int64_t all = pieces_along(*axis);
      const bool whole =
          static_cast<double>(all) <= room && (is_small ? all <= max_pieces + 1 : all * registers <= max_whole_pieces);
      const int pieces =
          whole ? static_cast<int>(all) : power_of_two_at_most(std::max<double>(room, few_pieces), enough / registers);
      tiling_.axes[*axis].pieces = pieces;
      if (!whole) return;
      room /= pieces;
      registers *= pieces;
    }
  }

  // An axis whose positions share loads with those along `axis`.
  std::optional<int> partner_of(int axis) const {
    for (auto other = nest_.outer.rbegin(); other != nest_.outer.rend(); ++other) {
      if (*other != axis && model_.is_reused_across(axis, *other)) return *other;
    }
    return std::nullopt;
  }

  // Cycles for one step of the reduction, over all the tiles.
  double time_with(int columns, int rows, int64_t all_columns, int64_t all_rows) const {
    const auto one_tile = [&](int64_t across, int64_t down) {
      if (across == 0 || down == 0) return 0.0;
      const auto loads = static_cast<double>(across + down);
      const double arithmetic = std::max(hottest_.arithmetic, 1.0) * static_cast<double>(across * down);
      return std::max({arithmetic / costs_.arithmetic_units, loads / costs_.load_units, 1.0 * costs_.fma_latency}) +
             loads * cycles_per_load +
             static_cast<double>(across) * cycles_per_line * options_.target.vector_bytes / 64;
    };
    const auto one_band = [&](int64_t down) {
      const int64_t whole_tiles = all_columns / columns;
      return static_cast<double>(whole_tiles) * one_tile(columns, down) + one_tile(all_columns % columns, down);
    };
    const int64_t whole_bands = all_rows / rows;
    const int shapes = (all_columns % columns == 0 ? 1 : 2) * (all_rows % rows == 0 ? 1 : 2);
    return (static_cast<double>(whole_bands) * one_band(rows) + one_band(all_rows % rows)) *
           (1 + per_tile_shape * shapes);
  }

  void tile_across_results() {
    const int axis = tiling_.vector_axis;
    const std::optional<int> partner = partner_of(axis);
    const int64_t all_columns = pieces_along(axis);
    const int64_t all_rows = partner ? pieces_along(*partner) : 1;
    const double most =
        std::max(1.0, max_tile_cost / std::max(hottest_.total() + rest_.total() * epilogue_weight, 1.0));
    const int temporaries = hottest_.arithmetic > 1 ? busy_temporaries : 1;
    double best = std::numeric_limits<double>::max();
    for (int rows = 1; rows <= at_most(max_tile_side, all_rows); ++rows) {
      for (int columns = 1; columns <= at_most(max_tile_side, all_columns); ++columns) {
        const int registers = rows * columns * hottest_.accumulators + (rows > 1 ? columns : 1) + temporaries;
        if (rows * columns > 1 && (registers > options_.target.vector_registers || rows * columns > most)) break;
        const double time = time_with(columns, rows, all_columns, all_rows);
        if (time >= best) continue;
        best = time;
        tiling_.axes[axis].pieces = columns;
        if (partner) tiling_.axes[*partner].pieces = rows;
      }
    }
    tiling_.row_axis = partner.value_or(-1);
  }

  // The reductions are vectors, or nothing is. Several results at once share loads and overlap their latencies.
  void tile_rows() {
    if (nest_.outer.empty()) return;
    const int axis = nest_.outer.back();
    const int reduced = nest_.loops.front().axes.back();
    const int64_t wanted = is_scalar() && hottest_.has_long_chains ? scalar_chain_rows : usual_pieces;
    const bool gains = is_scalar() || pieces_along(reduced) < long_row_pieces || model_.is_reused_across(reduced, axis);
    const double room = is_scalar() ? max_scalar_rows_cost : max_vector_rows_cost;
    const double most = std::min(room / std::max(hottest_.total(), 1.0), chains_for(hottest_));
    if (gains) tiling_.axes[axis].pieces = at_most(most, std::min(wanted, pieces_along(axis)));
  }

  void unroll_reduction(int loop) {
    const BodyCost body = model_.body(loop, tiling_);
    int results = 1;
    for (const int axis : nest_.outer) results *= tiling_.axes[axis].pieces;
    const int axis = nest_.loops[loop].axes.back();
    const int64_t all = pieces_along(axis);
    const double step = std::max(body.total(), 1.0) * results;
    // A long body hides the latency of its own accumulation.
    const double useful = body.has_long_chains ? few_pieces : step_in_flight / std::max(body.total(), 1.0);
    const int chains = power_of_two_at_most(std::min(useful, chains_for(body)) / results,
                                            nest_.loops[loop].axes.size() > 1 ? all : all / 2);
    const bool whole = all <= max_whole_pieces && step * static_cast<double>(all) <= max_tile_cost;
    const int steps =
        std::max(chains, power_of_two_at_most(max_steps_cost / step, std::min<int64_t>(all, usual_pieces)));
    tiling_.axes[axis].pieces = whole ? static_cast<int>(all) : steps;
    tiling_.chains.push_back(chains);
  }

  const Nest& nest_;
  const CompileOptions& options_;
  const Costs& costs_;
  CostModel model_;
  Tiling tiling_;
  BodyCost hottest_;  // of the reduction loops
  BodyCost rest_;
};

}  // namespace

std::optional<int> Tiling::first_looped(const Nest& nest) const {
  for (const int axis : order) {
    if (nest.axes[axis].has_length() || nest.axes[axis].extent >= 2 * axes[axis].step()) return axis;
  }
  return std::nullopt;
}

Tiling choose_tiling(const Nest& nest, Emission& emission) {
  if (nest.axes.empty()) return {};
  Tiling tiling = Tiler(nest, emission).run();
  if (!nest.loops.empty() && tiling.vector_axis >= 0) choose_blocks(nest, tiling, emission);
  return tiling;
}

}  // namespace gyre::compiler
