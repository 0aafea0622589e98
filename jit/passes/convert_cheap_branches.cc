#include <algorithm>
#include <optional>

#include "jit/analysis/intervals.h"
#include "jit/analysis/lengths.h"
#include "jit/analysis/work.h"
#include "jit/passes/passes.h"
#include "jit/passes/rewriter.h"
#include "jit/report/remarks.h"

namespace gyre::compiler {
namespace {

bool is_branch_of_two(const rt::Graph& graph, const Node& node) {
  return node.op == Op::switch_case && node.regions.size() == 2 && graph.dtype(node.operands[0]) == boolean;
}

class BranchConverter final : public Rewriter {
 public:
  BranchConverter(const rt::Graph& graph, const CompileOptions& options)
      : Rewriter(graph), options_(options), defined_(definitions(graph)) {}

 private:
  // Whether both sides can be run, and their results selected, within the budget. Takes that out of it.
  bool can_speculate(const Node& branch, int& budget) {
    const auto is_scalar = [&](Value value) { return source.shape(value).elements() == 1; };
    if (!is_branch_of_two(source, branch) || !std::ranges::all_of(branch.results, is_scalar)) return false;
    const auto fits = [&](const Node& node) {
      if (node.op == Op::constant || is_view(node.op)) return true;
      if (!node.regions.empty()) return can_speculate(node, budget);
      if (!is_speculable(node) || !is_scalar(node.result())) return false;
      if (node.op == Op::gather) return --budget >= 0 && is_safe_anywhere(node);
      return is_elementwise(node.op) && (budget -= instructions_for(source, node, /*vector=*/false)) >= 0;
    };
    budget -= static_cast<int>(branch.results.size());
    return budget >= 0 && std::ranges::all_of(branch.regions[0].nodes, fits) &&
           std::ranges::all_of(branch.regions[1].nodes, fits);
  }

  // Its check may have been dropped because of the very condition that would no longer guard it.
  bool is_safe_anywhere(const Node& gather) {
    if (!intervals_) {
      intervals_ = integer_intervals(source);
      lengths_.emplace(source, defined_);
    }
    if (!(*lengths_)[gather.operands[0]].empty()) return false;
    int axis = gather.get<rt::Indexing>().axis;
    return std::ranges::all_of(rt::ValueSpan(gather.operands).subspan(1), [&](Value index) {
      return (*intervals_)[index].within(0, source.shape(gather.operands[0])[axis++] - 1);
    });
  }

  // As in `if (x[j] < x[best]) best = j`, where a select would make each trip wait for a load, and a branch is soon
  // predicted.
  bool moves_a_position(const Node& branch) const {
    const auto is_outer = [&](Value value, const rt::Region& arm) {
      return std::ranges::none_of(arm.nodes, [&](const Node& node) { return defined_[value] == &node; });
    };
    for (size_t i = 0; i < branch.results.size(); ++i) {
      const Value kept = branch.regions[0].results[i], moved = branch.regions[1].results[i];
      const bool is_position = defined_[kept] == nullptr && is_index_dtype(source.dtype(kept));
      if (is_position && is_outer(moved, branch.regions[1]) && loads_at(branch.operands[0], kept)) return true;
    }
    return false;
  }

  bool loads_at(Value value, Value position, bool is_index = false, int depth = 6) const {
    const Node* node = defined_[value];
    if (node == nullptr || depth == 0) return is_index && value == position;
    const auto follows = [&](Value from) {
      return loads_at(from, position, is_index || node->op == Op::gather, depth - 1);
    };
    return std::ranges::any_of(node->operands, follows) ||
           std::ranges::any_of(node->regions,
                               [&](const rt::Region& arm) { return std::ranges::any_of(arm.results, follows); });
  }

  Values rewrite(const Node& node) override {
    int budget = options_.target.costs.risky_branch;
    if (!can_speculate(node, budget) || moves_a_position(node)) return copy(node);
    remark(options_, node, "runs both of its cheap sides, and selects");
    Values results = inline_region(node.regions[0]);
    const Values if_true = inline_region(node.regions[1]);
    for (size_t i = 0; i < results.size(); ++i) {
      results[i] = add(Op::select, {mapped(node.operands[0]), if_true[i], results[i]});
    }
    return results;
  }

  const CompileOptions& options_;
  ValueMap<const Node*> defined_;
  // Found when first wanted.
  std::optional<ValueMap<Interval>> intervals_;
  std::optional<ValueLengths> lengths_;
};

}  // namespace

rt::Graph convert_cheap_branches(rt::Graph graph, const CompileOptions& options) {
  if (!options.enables(Optimization::if_conversion) || !contains(graph.body, Op::switch_case)) return graph;
  return BranchConverter(graph, options).run();
}

}  // namespace gyre::compiler
