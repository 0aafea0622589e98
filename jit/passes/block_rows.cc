// All pairs of some points, or the scores of attention, are far larger than what they come from and what they become.
// Where such a tensor would need memory, and its rows do not depend on each other, they are made a block at a time.
#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <bit>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "jit/analysis/domain.h"
#include "jit/analysis/lengths.h"
#include "jit/passes/passes.h"
#include "jit/passes/rewriter.h"
#include "jit/report/remarks.h"

namespace gyre::compiler {
namespace {

constexpr int64_t far_larger = 8;
constexpr int64_t tile_rows = 24;  // suits vectors and a product's tiles alike
constexpr int64_t min_blocks = 4;
constexpr int every_row = -1;

// The axis of operand i that runs along this axis of the result, or every_row if each position needs all of it.
std::optional<int> axis_in_operand(const rt::Graph& graph, const Node& node, size_t i, int axis) {
  const Shape &from = graph.shape(node.operands[i]), &to = graph.shape(node.result());
  const auto aligned_with = [&](int rank) {
    const int own = axis - rank + from.rank();
    return own < 0 || from[own] == 1 ? every_row : own;
  };
  if (rt::info(node.op).kind == rt::OpKind::elementwise || node.op == Op::broadcast) return aligned_with(to.rank());
  if (node.op == Op::matmul) return axis == to.rank() - 1 - static_cast<int>(i) ? every_row : aligned_with(to.rank());
  if (node.op == Op::transpose) return node.get<rt::Permutation>().axes[axis];
  if (node.op == Op::slice && from[axis] == to[axis] && node.get<rt::Window>().ranges[axis].step == 1) return axis;
  if (node.op == Op::gather) {
    const int first = node.get<rt::Indexing>().axis, data_rank = graph.shape(node.operands[0]).rank();
    const int end = to.rank() - (data_rank - first - static_cast<int>(node.operands.size() - 1));
    if (axis >= first && axis < end) return i == 0 ? every_row : aligned_with(end);
    return i != 0 ? every_row : axis < first ? axis : axis - to.rank() + data_rank;
  }
  for (int own = 0, kept = 0; own < from.rank(); ++own) {
    if (is_reducing(node.op) && !node.get<rt::Reduction>().reduces(own) && kept++ == axis) return own;
    if (node.op == Op::reshape && from[own] == to[axis] &&
        from.slice(0, own).elements() == to.slice(0, axis).elements())
      return own;
  }
  return std::nullopt;
}

// The nodes that one loop computes.
struct RowPlan {
  int64_t extent = 0;
  int64_t largest = 0;  // of the tensors that would have needed memory
  absl::flat_hash_map<Value, int> axes;
  // A reduction across the rows gives one partial result for each, and has no axis.
  std::vector<Value> outputs;
};

class RowPlanner {
 public:
  RowPlanner(rt::Graph& graph, int64_t wide)
      : graph_(graph), wide_(wide), uses_(use_counts(graph)), lengths_(graph, definitions(graph)) {}

  // Reorders the nodes so that each plan's lie together, behind what they need. A plan's key is its first value.
  void plan(rt::Region& region, absl::flat_hash_map<Value, RowPlan>& plans) {
    for (size_t at = 0; at < region.nodes.size();) {
      for (rt::Region& inner : region.nodes[at].regions) plan(inner, plans);
      if (!plan_from(absl::MakeSpan(region.nodes).subspan(at), plans)) ++at;
    }
  }

 private:
  int64_t elements(Value value) const { return graph_.shape(value).elements(); }
  bool is_planned(const Node& node) const { return node.results.size() == 1 && planned_.contains(node.result()); }

  bool expands(const Node& node) const {
    const auto is_small = [&](Value operand) { return elements(operand) * far_larger <= elements(node.result()); };
    return is_speculable(node) && !node.operands.empty() && elements(node.result()) >= wide_ &&
           std::ranges::all_of(node.operands, is_small);
  }

  bool plan_from(absl::Span<Node> nodes, absl::flat_hash_map<Value, RowPlan>& plans) {
    if (!expands(nodes[0]) || is_planned(nodes[0])) return false;
    const Value seed = nodes[0].result();
    rt::PerAxis<int> longest_first(graph_.shape(seed).rank());
    std::iota(longest_first.begin(), longest_first.end(), 0);
    std::ranges::stable_sort(longest_first, {}, [&](int axis) { return -graph_.shape(seed)[axis]; });
    for (const int axis : longest_first) {
      if (std::optional<RowPlan> plan = try_axis(nodes, axis)) return plans.emplace(seed, std::move(*plan)).second;
    }
    return false;
  }

  bool follows(const Node& node, int axis, const RowPlan& plan) const {
    if (!lengths_[node.result()].empty()) return false;  // a block would run past them
    for (size_t i = 0; i < node.operands.size(); ++i) {
      const std::optional<int> own = axis_in_operand(graph_, node, i, axis);
      const auto member = plan.axes.find(node.operands[i]);
      if (!own || (member != plan.axes.end() && member->second != own)) return false;
    }
    return graph_.shape(node.result())[axis] == plan.extent;
  }

  std::optional<RowPlan> try_axis(absl::Span<Node> nodes, int first_axis) {
    RowPlan plan{.extent = graph_.shape(nodes[0].result())[first_axis]};
    if (plan.extent < 2 * min_blocks || !follows(nodes[0], first_axis, plan)) return std::nullopt;
    const auto is_barrier = [&](const Node& node) {
      return !node.regions.empty() || rt::has_effect(node) || is_planned(node);
    };
    nodes = nodes.first(std::ranges::find_if(nodes, is_barrier) - nodes.begin());

    // Forwards: all that descends from the first node row by row. Its other descendants must wait for the loop.
    plan.axes[nodes[0].result()] = first_axis;
    absl::flat_hash_set<Value> descendants = {nodes[0].result()}, across;
    for (const Node& node : nodes.subspan(1)) {
      if (std::ranges::none_of(node.operands, [&](Value each) { return descendants.contains(each); })) continue;
      descendants.insert(node.result());
      const auto waits = [&](Value each) { return descendants.contains(each) && !plan.axes.contains(each); };
      if (!is_speculable(node) || std::ranges::any_of(node.operands, waits)) continue;
      for (int axis = 0; axis < graph_.shape(node.result()).rank(); ++axis) {
        if (follows(node, axis, plan)) plan.axes.emplace(node.result(), axis);
      }
      const bool splits =
          rt::info(node.op).kind == rt::OpKind::reduction && node.op != Op::argmin && node.op != Op::argmax;
      if (splits && !plan.axes.contains(node.result())) across.insert(node.result());
    }

    // Backwards: only what touches a wide tensor, or leads to one that does.
    absl::flat_hash_map<Value, int> inner_uses;
    absl::flat_hash_set<Value> members;
    int64_t largest_output = 0;
    for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
      const Value result = node->result();
      const auto is_wide = [&](Value each) { return plan.axes.contains(each) && elements(each) >= wide_; };
      const bool is_needed =
          inner_uses.contains(result) || is_wide(result) || std::ranges::any_of(node->operands, is_wide);
      if (!is_needed || !(plan.axes.contains(result) || across.contains(result))) continue;
      members.insert(result);
      for (const Value operand : node->operands) {
        ++inner_uses[operand];
        if (is_wide(operand) && needs_memory(operand, *node, nodes))
          plan.largest = std::max(plan.largest, elements(operand));
      }
      if (inner_uses[result] == uses_[result]) continue;
      if (graph_.shape(result).rank() + (across.contains(result) ? 2 : 1) > max_rank) return std::nullopt;
      plan.outputs.push_back(result);
      largest_output = std::max(largest_output, elements(result) * (across.contains(result) ? plan.extent : 1));
    }
    if (plan.outputs.empty() || largest_output * far_larger > plan.largest) return std::nullopt;

    const auto stage = [&](const Node& node) {
      return members.contains(node.result()) ? 1 : descendants.contains(node.result()) ? 2 : 0;
    };
    std::ranges::stable_sort(nodes, {}, stage);
    absl::erase_if(plan.axes, [&](const auto& entry) { return !members.contains(entry.first); });
    planned_.insert(members.begin(), members.end());
    return plan;
  }

  // Roughly what the schedule will find: work that is read more than once, or a reduction that feeds more work.
  bool needs_memory(Value value, const Node& reader, absl::Span<const Node> nodes) const {
    const auto made = std::ranges::find(nodes, value, [](const Node& node) { return node.result(); });
    if (made == nodes.end() || (made->op == Op::gather && made == nodes.begin())) return false;
    if (is_view(made->op)) return needs_memory(made->operands[0], reader, nodes);
    const bool is_square = reader.operands.size() == 2 && reader.operands[0] == reader.operands[1];
    return uses_[value] > (is_square ? 2 : 1) || reader.op == Op::matmul || is_long_reduction(graph_, *made) ||
           elements(reader.result()) > elements(value);
  }

  rt::Graph& graph_;
  int64_t wide_;  // elements
  ValueMap<int> uses_;
  ValueLengths lengths_;
  absl::flat_hash_set<Value> planned_;
};

class RowBlocker final : public Rewriter {
 public:
  RowBlocker(const rt::Graph& graph, const CompileOptions& options, int64_t wide,
             const absl::flat_hash_map<Value, RowPlan>& plans)
      : Rewriter(graph), options_(options), wide_(wide), plans_(plans), defined_(definitions(graph)) {}

 private:
  // The members are copied too, and left for dead.
  rt::Values rewrite(const Node& node) override {
    if (node.results.size() != 1) return copy(node);
    if (const auto plan = plans_.find(node.result()); plan != plans_.end()) add_loop(node, plan->second);
    const auto output = outputs_.find(node.result());
    return output == outputs_.end() ? copy(node) : rt::Values{output->second};
  }

  // The last block steps back, and overlaps the one before.
  void add_loop(const Node& first, const RowPlan& plan) {
    const int64_t cached_rows = options_.thresholds.far_cache_bytes / 8 * plan.extent / plan.largest;
    rows_ = std::min(std::max<int64_t>(cached_rows / tile_rows, 1) * tile_rows, plan.extent / min_blocks);
    plan_ = &plan;
    parts_.clear();
    const int64_t blocks = (plan.extent + rows_ - 1) / rows_;
    remark(options_, first, "is made {} of its {} rows at a time, and never held whole", rows_, plan.extent);

    std::vector<rt::Region> body;
    body.push_back(make_region({rt::Type{{}, i64}}, [&](rt::ValueSpan in) {
      const Value start = add(Op::min, {add(Op::mul, {in[0], integer(rows_, i64)}), integer(plan.extent - rows_, i64)});
      positions_ = add(Op::add, {start, add(Op::iota, {}, rt::NewType::of(i64, {rows_}))});
      rt::Values results;
      for (const Value output : plan.outputs) results.push_back(rows_first(output));
      return results;
    }));
    const rt::Values stacks = add_control(Op::while_loop, {integer(blocks, i64)}, rt::Loop{}, std::move(body));
    for (size_t i = 0; i < stacks.size(); ++i) {
      const Value output = plan.outputs[i];
      const Value all = without_overlap(reshape(stacks[i], Shape{blocks * rows_} + shape_of(stacks[i]).slice(2)));
      const auto axis = plan.axes.find(output);
      outputs_[output] = axis != plan.axes.end() ? move_axis(all, 0, axis->second)
                                                 : add(defined_[output]->op, {all}, rt::Reduction{1});
    }
  }

  Value rows_first(Value output) {
    if (const auto axis = plan_->axes.find(output); axis != plan_->axes.end()) {
      return move_axis(part(output, axis->second), axis->second, 0);
    }
    const Node& node = *defined_[output];
    const int axis = plan_->axes.at(node.operands[0]);
    const uint32_t others = node.get<rt::Reduction>().axes & ~(1U << axis);
    const Value terms = part(node.operands[0], axis);
    return move_axis(others == 0 ? terms : add(node.op, {terms}, rt::Reduction{others}),
                     axis - std::popcount(others & ((1U << axis) - 1)), 0);
  }

  Value without_overlap(Value stacked) {
    const Shape shape = shape_of(stacked);
    const int64_t tail = plan_->extent % rows_;
    if (tail == 0) return stacked;
    rt::PerAxis<rt::Run> front = whole_box(shape), back = front, back_place = front;
    front[0].count = plan_->extent - tail;
    back[0] = {shape[0] - tail, tail, 1};
    back_place[0] = {front[0].count, tail, 1};
    return add(Op::assemble, {slice(stacked, front), slice(stacked, back)},
               rt::Assembly{Shape{plan_->extent} + shape.slice(1), {front, back_place}});
  }

  // Whether a wide tensor from outside the plan is made from small ones, so that its rows are better made again.
  bool can_remake(Value value, int axis) const {
    const Node* node = defined_[value];
    if (node == nullptr || !is_speculable(*node) || node->operands.empty() || outputs_.contains(value)) return false;
    for (size_t i = 0; i < node->operands.size(); ++i) {
      if (!axis_in_operand(source, *node, i, axis)) return false;
    }
    return source.shape(value).elements() >= wide_;
  }

  // The block's rows of an old value.
  Value part(Value value, int axis) {
    if (axis == every_row) return mapped(value);
    if (const auto known = parts_.find({value, axis}); known != parts_.end()) return known->second;
    const bool is_made = plan_->axes.contains(value) || can_remake(value, axis);
    const Value rows = is_made ? make_part(*defined_[value], axis)
                               : add(Op::gather, {mapped(value), positions_}, rt::Indexing{axis, rt::Bounds::proven});
    return parts_[{value, axis}] = rows;
  }

  Value make_part(const Node& node, int axis) {
    rt::Values operands;
    for (size_t i = 0; i < node.operands.size(); ++i) {
      operands.push_back(part(node.operands[i], *axis_in_operand(source, node, i, axis)));
    }
    rt::Attributes attributes = node.attributes;
    if (node.op == Op::slice) std::get<rt::Window>(attributes).ranges[axis] = {};
    if (node.op == Op::broadcast || node.op == Op::reshape) {
      rt::Type type = source.type(node.result());
      type.shape[axis] = rows_;
      attributes = rt::NewType::of(type.dtype, type.shape);
    }
    return builder.add(node.op, operands, std::move(attributes), node.where);
  }

  const CompileOptions& options_;
  int64_t wide_;
  const absl::flat_hash_map<Value, RowPlan>& plans_;
  ValueMap<const Node*> defined_;
  absl::flat_hash_map<Value, Value> outputs_;

  // Of the loop in hand.
  const RowPlan* plan_ = nullptr;
  int64_t rows_ = 0;
  Value positions_ = Value::none;
  absl::flat_hash_map<std::pair<Value, int>, Value> parts_;
};

}  // namespace

rt::Graph block_rows(rt::Graph graph, const CompileOptions& options) {
  const int64_t wide = std::max<int64_t>(4 * options.thresholds.far_cache_bytes, 1);
  const auto is_wide = [&](const rt::Type& type) { return type.shape.elements() >= wide; };
  if (!options.enables(Optimization::fusion) || std::ranges::none_of(graph.types, is_wide)) return graph;
  absl::flat_hash_map<Value, RowPlan> plans;
  RowPlanner(graph, wide).plan(graph.body, plans);
  return plans.empty() ? graph : eliminate_dead(RowBlocker(graph, options, wide, plans).run(), options);
}

}  // namespace gyre::compiler
