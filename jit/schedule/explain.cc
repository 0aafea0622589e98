#include "jit/schedule/explain.h"

#include <absl/container/btree_set.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <string>
#include <vector>

#include "jit/report/remarks.h"

namespace gyre::compiler {
namespace {

class KernelExplainer {
 public:
  KernelExplainer(const rt::Graph& graph, const Schedule& schedule, const CompileOptions& options)
      : graph_(graph), schedule_(schedule), options_(options) {}

  void explain(const rt::Region& region, const Node* loop) const {
    for (const Step& step : schedule_.regions.at(&region).steps) {
      if (step.domain.extents.rank() > 0 && step.statements.front().update == nullptr) explain_fusion(step);
      for (const Statement& statement : step.statements) {
        explain_copy(statement, loop);
        if (statement.reads_in_place)
          remark(options_, *statement.update, "is written as it is computed, with no temporary");
      }
      if (step.node == nullptr) continue;
      for (const rt::Region& inner : step.node->regions)
        explain(inner, step.node->op == Op::while_loop ? step.node : loop);
    }
  }

 private:
  void collect_work(const Node& node, std::vector<const Node*>& work) const {
    for (const Value operand : node.operands) {
      const Node* lazy = schedule_.stored[operand] ? nullptr : schedule_.defined[operand];
      if (lazy != nullptr && !lazy->operands.empty() && lazy->regions.empty()) collect_work(*lazy, work);
    }
    if (!is_view(node.op) && !is_check(node.op) && std::ranges::count(work, &node) == 0) work.push_back(&node);
  }

  void explain_fusion(const Step& step) const {
    std::vector<const Node*> work;
    for (const Statement& statement : step.statements) {
      const bool is_stored_part = statement.place != nullptr && schedule_.stored[statement.source];
      if (!is_stored_part) collect_work(*schedule_.defined[statement.source], work);
    }
    if (work.size() < 2) return;
    const auto reduction =
        std::find_if(work.rbegin(), work.rend(), [&](const Node* node) { return is_long_reduction(graph_, *node); });
    const Node* subject = reduction != work.rend() ? *reduction : schedule_.defined[step.statements.front().target];
    absl::btree_set<std::string> others;
    for (const Node* node : work) {
      const bool is_elsewhere = node->where.is_known() && node->where != subject->where;
      if (node != subject) others.insert(is_elsewhere ? name_of(*node) : subject_of(*node));
    }
    remark(options_, *subject, "is fused with {}", absl::StrJoin(others, ", "));
  }

  bool is_view_of_stored(const Node& node) const {
    const auto is_scalar = [&](Value index) { return graph_.shape(index).rank() == 0; };
    const bool takes_row =
        node.op == Op::gather && std::ranges::all_of(rt::ValueSpan(node.operands).subspan(1), is_scalar);
    if (!takes_row && (!is_view(node.op) || node.op == Op::broadcast)) return false;
    const Node* operand = schedule_.defined[node.operands[0]];
    return schedule_.stored[node.operands[0]] || (operand != nullptr && is_view_of_stored(*operand));
  }

  void explain_copy(const Statement& statement, const Node* loop) const {
    const rt::Type& type = graph_.type(statement.source);
    if (!statement.kept || type.shape.elements() <= options_.thresholds.traded_elements) return;
    const bool is_part = statement.place != nullptr;
    if (!(is_part && schedule_.stored[statement.source]) && !is_view_of_stored(*schedule_.defined[statement.source]))
      return;
    const Node& node = *schedule_.defined[statement.target];
    remark(options_, node, "copies {} bytes {}, {}", rt::byte_size(type), how_often(node, loop),
           is_part ? "to build a joined tensor" : "to give a view memory of its own");
  }

  const rt::Graph& graph_;
  const Schedule& schedule_;
  const CompileOptions& options_;
};

}  // namespace

void explain_kernels(const rt::Graph& graph, const Schedule& schedule, const CompileOptions& options) {
  if (options.remarks != nullptr) KernelExplainer(graph, schedule, options).explain(graph.body, nullptr);
}

}  // namespace gyre::compiler
