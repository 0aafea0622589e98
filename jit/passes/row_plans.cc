#include "jit/passes/row_plans.h"

#include <numeric>
#include <utility>

#include "jit/analysis/domain.h"
#include "jit/analysis/lengths.h"

namespace gyre::compiler {
namespace {

class RowPlanner {
 public:
  RowPlanner(rt::Graph& graph, int64_t cache_bytes, const absl::flat_hash_set<Value>& large_rows)
      : graph_(graph),
        large_rows_(large_rows),
        cache_bytes_(cache_bytes),
        uses_(use_counts(graph)),
        lengths_(graph, definitions(graph)) {}

  RowPlans run() && {
    visit(graph_.body);
    return std::move(plans_);
  }

 private:
  using enum RowPlan::Purpose;
  using ValueSet = absl::flat_hash_set<Value>;

  static constexpr int64_t far_larger = 8;

  // What comes of a plan's seed.
  struct Descent {
    ValueSet all;
    ValueSet across;           // made of one partial result for each row, or for each block
    ValueSet after_reduction;  // of a row
  };

  void visit(rt::Region& region) {
    for (size_t at = 0; at < region.nodes.size();) {
      for (rt::Region& inner : region.nodes[at].regions) visit(inner);
      const absl::Span<Node> rest = absl::MakeSpan(region.nodes).subspan(at);
      if (!plan_expansion(rest) && !plan_reading(rest)) ++at;
    }
  }

  int64_t elements(Value value) const { return graph_.shape(value).elements(); }
  bool is_planned(const Node& node) const { return node.results.size() == 1 && planned_.contains(node.result()); }

  bool expands(const Node& node) const {
    const auto is_small = [&](Value operand) { return elements(operand) * far_larger <= elements(node.result()); };
    return is_speculable(node) && !node.operands.empty() && elements(node.result()) >= wide_elements(cache_bytes_) &&
           std::ranges::all_of(node.operands, is_small);
  }

  bool plan_expansion(absl::Span<Node> nodes) {
    if (!expands(nodes[0]) || is_planned(nodes[0])) return false;
    const Value seed = nodes[0].result();
    rt::PerAxis<int> longest_first(graph_.shape(seed).rank());
    std::iota(longest_first.begin(), longest_first.end(), 0);
    std::ranges::stable_sort(longest_first, {}, [&](int axis) { return -graph_.shape(seed)[axis]; });
    return std::ranges::any_of(longest_first, [&](int axis) {
      const RowPlan plan{expansion, seed, axis, graph_.shape(seed)[axis]};
      return follows(nodes[0], axis, plan) && complete(plan, nodes);
    });
  }

  bool plan_reading(absl::Span<Node> nodes) {
    if (is_barrier(nodes[0])) {
      tried_.clear();
      return false;
    }
    return std::ranges::any_of(rt::Values(nodes[0].operands), [&](Value tensor) {
      const bool is_whole = outgrows_cache(graph_.type(tensor), cache_bytes_) && lengths_[tensor].empty();
      return (is_whole || large_rows_.contains(tensor)) && tried_.insert(tensor).second &&
             ((is_whole && plan_sharing(tensor, nodes)) || plan_revisit(tensor, nodes));
    });
  }

  bool plan_sharing(Value matrix, absl::Span<Node> nodes) {
    constexpr int64_t least_rows = 4;
    const auto [shape, dtype] = graph_.type(matrix);
    if (shape.rank() != 2) return false;
    const int64_t fitting = cache_bytes_ / (shape[1] * static_cast<int64_t>(size_of(dtype)));
    const int64_t rows = std::max<int64_t>(fitting / 3 / least_rows, 1) * least_rows;
    return 2 * fitting >= least_rows && shape[0] >= min_row_blocks * rows &&
           complete({sharing, matrix, 0, shape[0], rows}, nodes);
  }

  bool plan_revisit(Value tensor, absl::Span<Node> nodes) {
    const Shape& shape = graph_.shape(tensor);
    const auto axis = std::ranges::find_if(shape, [](int64_t size) { return size > 1; }) - shape.begin();
    return axis + 1 < shape.rank() && complete({revisit, tensor, static_cast<int>(axis), shape[axis]}, nodes);
  }

  bool is_barrier(const Node& node) const { return !node.regions.empty() || rt::has_effect(node) || is_planned(node); }

  // Whether the node's result is made of one partial result for each row, or for each block.
  bool goes_across(const Node& node, const RowPlan& plan) const {
    if (plan.purpose != sharing)
      return std::holds_alternative<rt::Reduction>(node.attributes) && node.op != Op::argmin && node.op != Op::argmax;
    if (node.op != Op::matmul && node.op != Op::reduce_sum) return false;
    for (size_t i = 0; i < node.operands.size(); ++i) {
      const auto member = plan.axes.find(node.operands[i]);
      if (!lengths_[node.operands[i]].empty()) return false;
      if (node.op == Op::matmul && member != plan.axes.end() && member->second != summed_axis(graph_, node, i))
        return false;
    }
    return true;
  }

  // Such a product is bound by arithmetic, and has blocks of its own.
  bool multiplies_matrices(const Node& node) const {
    return node.op == Op::matmul && std::min(graph_.shape(node.result())[-1], graph_.shape(node.result())[-2]) > 2;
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

  // Finds the loop's members among the nodes up to the next barrier. Records the plan if it pays.
  bool complete(RowPlan plan, absl::Span<Node> nodes) {
    if (plan.extent < 2 * min_row_blocks && plan.purpose != revisit) return false;
    nodes =
        nodes.first(std::ranges::find_if(nodes, [&](const Node& node) { return is_barrier(node); }) - nodes.begin());
    plan.axes[plan.seed] = plan.seed_axis;
    const Descent descent = descend(plan, nodes);
    const ValueSet members = choose_members(plan, descent, nodes);
    if (members.empty()) return false;

    const auto stage = [&](const Node& node) {
      return members.contains(node.result()) ? 1 : descent.all.contains(node.result()) ? 2 : 0;
    };
    std::ranges::stable_sort(nodes, {}, stage);
    absl::erase_if(plan.axes, [&](const auto& entry) { return !members.contains(entry.first); });
    planned_.insert(members.begin(), members.end());
    const Value first = std::ranges::find(nodes, 1, stage)->result();
    return plans_.emplace(first, std::move(plan)).second;
  }

  // Gives an axis to all that descends from the seed row by row. Its other descendants must wait for the loop.
  Descent descend(RowPlan& plan, absl::Span<const Node> nodes) const {
    Descent descent{{plan.seed}};
    for (const Node& node : nodes) {
      if (std::ranges::none_of(node.operands, [&](Value each) { return descent.all.contains(each); })) continue;
      descent.all.insert(node.result());
      const auto waits = [&](Value each) { return descent.all.contains(each) && !plan.axes.contains(each); };
      if (!is_speculable(node) || std::ranges::any_of(node.operands, waits)) continue;
      if (plan.purpose != expansion && multiplies_matrices(node)) continue;
      for (int axis = 0; axis < graph_.shape(node.result()).rank(); ++axis) {
        if (follows(node, axis, plan)) plan.axes.emplace(node.result(), axis);
      }
      if (!plan.axes.contains(node.result()) && goes_across(node, plan)) descent.across.insert(node.result());
      const auto is_late = [&](Value each) { return descent.after_reduction.contains(each); };
      if (is_long_reduction(graph_, node) || std::ranges::any_of(node.operands, is_late))
        descent.after_reduction.insert(node.result());
    }
    return descent;
  }

  // Only what touches a wide tensor, or leads to one that does. There are none if the loop would not pay.
  ValueSet choose_members(RowPlan& plan, const Descent& descent, absl::Span<const Node> nodes) const {
    const bool shares = plan.purpose == sharing;
    const int64_t wide = plan.purpose == expansion ? wide_elements(cache_bytes_) : elements(plan.seed);
    const auto is_wide = [&](Value each) { return plan.axes.contains(each) && elements(each) >= wide; };
    absl::flat_hash_map<Value, int> inner_uses;
    ValueSet members;
    int64_t largest_output = 0;
    bool is_revisited = false;
    absl::flat_hash_set<uint32_t> passes;  // over wide tensors; reductions along the same axes share one
    for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
      const Value result = node->result();
      const bool is_across = descent.across.contains(result);
      const bool is_needed =
          inner_uses.contains(result) || is_wide(result) || std::ranges::any_of(node->operands, is_wide);
      if (!is_needed || !(plan.axes.contains(result) || is_across)) continue;
      members.insert(result);
      is_revisited |= is_wide(result) && descent.after_reduction.contains(result) && !is_view(node->op);
      for (const Value operand : node->operands) {
        ++inner_uses[operand];
        if (!is_wide(operand)) continue;
        if (plan.purpose != expansion || needs_memory(operand, *node, nodes))
          plan.largest = std::max(plan.largest, elements(operand));
        if (is_reducing(node->op))
          passes.insert(node->op == Op::matmul ? ~static_cast<uint32_t>(result) : node->get<rt::Reduction>().axes);
      }
      if (inner_uses[result] == uses_[result]) continue;
      if (graph_.shape(result).rank() + (shares || is_across ? 2 : 1) > max_rank) return {};
      plan.outputs.push_back(result);
      largest_output = std::max(largest_output, elements(result) * (is_across && !shares ? plan.extent : 1));
    }
    const bool pays = plan.purpose == revisit
                          ? is_revisited
                          : largest_output * far_larger <= plan.largest && (!shares || passes.size() > 1);
    if (plan.outputs.empty() || !pays) members.clear();
    return members;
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
  const ValueSet& large_rows_;
  int64_t cache_bytes_;
  ValueMap<int> uses_;
  ValueLengths lengths_;
  RowPlans plans_;
  ValueSet planned_;
  ValueSet tried_;  // the large tensors, since the last barrier
};

}  // namespace

RowPlans plan_rows(rt::Graph& graph, int64_t cache_bytes, const absl::flat_hash_set<Value>& large_rows) {
  return RowPlanner(graph, cache_bytes, large_rows).run();
}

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

}  // namespace gyre::compiler
