#include <algorithm>
#include <cmath>
#include <numeric>

#include "jit/tiling/blocks.h"
#include "jit/tiling/packing.h"

namespace gyre::compiler {
namespace {

constexpr int64_t streamed_depth = 16;  // rows of a panel that are read side by side, which prefetchers can follow
constexpr int64_t many_rows = 512;      // beside which packing a panel costs next to nothing
constexpr int64_t task_rows = 96;       // ... and little
constexpr int64_t few_rows = 16;
constexpr int64_t few_tasks = 8;

class BlockChooser {
 public:
  BlockChooser(const Nest& nest, Tiling& tiling, Emission& emission)
      : nest_(nest),
        tiling_(tiling),
        emission_(emission),
        thresholds_(emission.options.thresholds),
        columns_(tiling.vector_axis),
        outer_(set_of(nest.outer)),
        rows_(tiling.row_axis < 0 ? 0 : outer_ & ~only(columns_)),
        room_(std::max<int64_t>(thresholds_.far_cache_bytes / emission.options.target.costs.panel_share, 1)) {
    for (const Expr& load : nest.exprs) {
      if (load.kind == Expr::Kind::load && (load.axes & ~outer_) != 0) survey(load);
    }
  }

  void run() {
    const bool is_shared = tiling_.row_axis >= 0 && !is_one_tile(rows_);
    const bool overflows = column_bytes_ * extent(columns_) > room_;
    const bool packs_large = packed_bytes_ > room_ || packs_to_length_;
    const bool streams = overflows && !packs_panel_ && !is_shared && !is_one_tile(only(columns_));
    if (can_cut() && ((overflows && is_shared) || packs_large || streams)) cut(streams);
    if (!is_shared || column_bytes_ * extent(columns_) <= 4 * thresholds_.near_cache_elements) return;
    // The smaller operand is read again and again, while the larger streams past it.
    auto* columns_at = std::ranges::find(tiling_.order, columns_);
    auto* rows_at = std::ranges::find(tiling_.order, tiling_.row_axis);
    const bool rows_go_outside = tiling_.has_blocks() || (!overflows && nest_.positions(rows_) >= extent(columns_));
    if ((rows_at < columns_at) != rows_go_outside) std::iter_swap(rows_at, columns_at);
  }

 private:
  int64_t extent(int axis) const { return nest_.axes[axis].extent; }
  int64_t step(int axis) const { return tiling_.axes[axis].step(); }
  bool is_one_tile(AxisSet axes) const {
    return std::ranges::all_of(nest_.outer,
                               [&](int axis) { return (axes & only(axis)) == 0 || extent(axis) <= step(axis); });
  }

  void survey(const Expr& load) {
    const auto bytes = static_cast<int64_t>(size_of(load.dtype));
    const int64_t depth_bytes = nest_.positions(load.axes & ~outer_) * bytes;
    const int tiled = packed_axis(nest_, load, tiling_, emission_);
    if (tiled >= 0 && !is_packed_once(nest_, load, emission_)) {
      packed_bytes_ += nest_.positions(load.axes) * bytes;
      packs_to_length_ |= nest_.has_lengths(load.axes);
      if (tiled != columns_) packed_row_bytes_ += depth_bytes;
    }
    const bool is_panel =
        (load.axes & only(columns_)) != 0 && (tiling_.row_axis < 0 || (load.axes & only(tiling_.row_axis)) == 0);
    // Windows that overlap take less of the cache than their positions suggest.
    if (!is_panel || nest_.positions(load.axes) > load.place->size) return;
    rows_ &= ~load.axes;
    column_bytes_ += depth_bytes;
    element_bytes_ = std::max(element_bytes_, bytes);
    packs_panel_ |= tiled >= 0;
  }

  bool can_cut() const {
    return emission_.options.enables(Optimization::packing) && tiling_.first_looped(nest_) && column_bytes_ > 0 &&
           !has_ordered_axis(nest_) && nest_.stretched == nullptr && nest_.shortcut.assumptions.empty();
  }

  bool can_cut_depth() const {
    const auto is_plain_sum = [&](ExprId id) { return nest_[id].op == rt::Op::reduce_sum && nest_[id].axes == outer_; };
    return nest_.loops.size() == 1 && std::ranges::all_of(nest_.loops[0].reductions, is_plain_sum) &&
           std::ranges::none_of(nest_.stores, &Store::inner);
  }

  // Into equal parts of about `wanted` positions at most.
  Cut cut_of(int axis, int64_t wanted, int64_t unit) const {
    int64_t units = std::max<int64_t>(wanted / unit, 1);
    if (!nest_.axes[axis].has_length()) {
      const int64_t all = std::max<int64_t>(extent(axis) / unit, 1), parts = (all + units - 1) / units;
      units = (all + parts - 1) / parts;
    }
    return {axis, unit, units * unit, units * unit};
  }

  // The share of the depth that a block then has.
  double cut_depth(bool streams) {
    const int axis = nest_.loops[0].axes.front();
    const int64_t within = nest_.positions(set_of(nest_.loops[0].axes) & ~only(axis));
    // A deeper block passes over the sums less often, and a wider one over the rows. This balances the two.
    const int64_t elements = room_ / element_bytes_;
    auto balanced = static_cast<int64_t>(std::sqrt(6 * static_cast<double>(elements)));
    // With few rows the panels' trip from memory sets the pace, and long runs come quicker.
    if (rows_ != 0 && nest_.positions(rows_) <= few_rows) balanced = std::min(balanced, 2 * streamed_depth);
    // The blocks' sums are added in a row, so there must not be too many.
    const int64_t unit = std::lcm(step(axis), within == 1 && extent(axis) >= 16 ? 4 : 1);
    const int64_t least = nest_.axes[axis].most() / thresholds_.longest_sum + unit;
    const Cut depth = cut_of(axis, std::max((streams ? streamed_depth : balanced) / within, least), unit);
    if (depth.parts(nest_) == 1) return 1;
    tiling_.depth_cut = depth;
    return static_cast<double>(depth.size) / static_cast<double>(extent(axis));
  }

  void cut(bool streams) {
    const double share = can_cut_depth() ? cut_depth(streams) : 1;
    const auto fitting = [&](int64_t bytes) {
      return static_cast<int64_t>(static_cast<double>(room_) / (share * static_cast<double>(bytes)));
    };
    const auto add = [&](const Cut& cut) {
      if (cut.parts(nest_) > 1 || nest_.axes[cut.axis].has_length()) tiling_.cuts.push_back(cut);
    };
    const auto add_with_tasks = [&](Cut cut, int64_t wanted) {
      cut.size = std::min(cut.size, cut_of(cut.axis, std::min(wanted, extent(cut.axis) / few_tasks), cut.unit).size);
      cut.joined = (cut.joined + cut.size - 1) / cut.size * cut.size;
      add(cut);
    };
    AxisList row_axes;
    for (const int axis : nest_.outer) {
      if ((rows_ & only(axis)) != 0) row_axes.push_back(axis);
      if ((rows_ & only(axis)) == 0 && axis != columns_) add(cut_of(axis, 1, step(axis)));
    }
    const Cut columns = cut_of(columns_, fitting(column_bytes_), step(columns_));
    const bool splits_rows =
        nest_.positions(rows_) >= std::min(2 * task_rows, extent(columns_)) || nest_.has_lengths(rows_);
    if (row_axes.empty() || !splits_rows) return add_with_tasks(columns, columns.size);
    add(columns);

    // The inner axes of the rows stay whole until they hold many, and the outer ones go a position at a time.
    const int64_t most_rows = packed_row_bytes_ > 0 && columns.parts(nest_) == 1
                                  ? fitting(packed_row_bytes_)
                                  : 8 * room_ / (columns.size * element_bytes_);  // bounds the partial sums
    int64_t inner = 1;
    while (row_axes.size() > 1 && !nest_.axes[row_axes.back()].has_length() &&
           inner * extent(row_axes.back()) < std::min(many_rows, most_rows)) {
      inner *= extent(row_axes.back());
      row_axes.pop_back();
    }
    for (const int axis : absl::MakeConstSpan(row_axes).first(row_axes.size() - 1)) add(cut_of(axis, 1, step(axis)));
    add_with_tasks(cut_of(row_axes.back(), most_rows / inner, step(row_axes.back())), task_rows / inner);
  }

  const Nest& nest_;
  Tiling& tiling_;
  Emission& emission_;
  const Thresholds& thresholds_;
  int columns_;
  AxisSet outer_;
  AxisSet rows_;                  // the outer axes that no panel depends on
  int64_t room_;                  // in bytes, as are these:
  int64_t column_bytes_ = 0;      // of the panels, for one column
  int64_t packed_bytes_ = 0;      // that are packed whenever the nest runs
  int64_t packed_row_bytes_ = 0;  // of those, for one row
  int64_t element_bytes_ = 1;
  bool packs_panel_ = false;
  bool packs_to_length_ = false;
};

}  // namespace

int64_t Cut::parts(const Nest& nest) const {
  const NestAxis& along = nest.axes[axis];
  const int64_t covered = along.has_length() ? along.bound : along.extent / unit * unit;
  return std::max<int64_t>((covered + size - 1) / size, 1);
}

void choose_blocks(const Nest& nest, Tiling& tiling, Emission& emission) { BlockChooser(nest, tiling, emission).run(); }

}  // namespace gyre::compiler
