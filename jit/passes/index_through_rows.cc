#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <utility>

#include "jit/analysis/accesses.h"
#include "jit/analysis/domain.h"
#include "jit/passes/passes.h"
#include "jit/passes/rewriter.h"
#include "jit/report/remarks.h"

namespace gyre::compiler {
namespace {

bool indexes_first_axes(const Node* node) {
  return node != nullptr && (node->op == Op::gather || node->op == Op::scatter || node->op == Op::scatter_add) &&
         node->get<rt::Indexing>() == rt::Indexing{0, rt::Bounds::proven};
}

// Finds the nodes that should address a whole tensor in place of one of its rows.
class RowSurvey {
 public:
  explicit RowSurvey(const rt::Graph& graph) : graph_(graph), defined_(definitions(graph)), is_updated_(graph) {
    for_each_node(graph.body, [&](const Node& node) {
      if (is_update(node.op)) is_updated_[node.operands[0]] = true;
      if (node.op == Op::scatter && takes_row(&node)) find_updates_written_back(node);
    });
    for_each_node(graph.body, [&](const Node& node) {
      if (node.op != Op::gather || !indexes_first_axes(&node)) return;
      const Node* row = defined_[node.operands[0]];
      const bool is_row = takes_row(row) && row->op == Op::gather;
      if (is_row && (is_updated_[row->operands[0]] || takes_row(&node))) through_row.insert(&node);
      if (row != nullptr && through_row.contains(row)) through_row.insert(&node);
    });
  }

  bool takes_row(const Node* node) const {
    const auto is_scalar = [&](Value index) { return graph_.shape(index).rank() == 0; };
    return indexes_first_axes(node) && std::ranges::all_of(indices_of(*node), is_scalar);
  }

  absl::flat_hash_set<const Node*> through_row;
  absl::flat_hash_set<const Node*> writes_back;

 private:
  void find_updates_written_back(const Node& write) {
    absl::InlinedVector<const Node*, 4> updates;
    const Node* node = defined_[write.operands[1]];
    for (; node != nullptr && is_update(node->op); node = defined_[node->operands[0]]) {
      const bool is_run = node->op == Op::update_slice && graph_.shape(node->result()).rank() == 1;
      if (!indexes_first_axes(node) && !is_run) return;
      updates.push_back(node);
    }
    if (updates.empty() || !takes_row(node) || node->op != Op::gather) return;
    if (node->operands[0] != write.operands[0] || indices_of(*node) != indices_of(write)) return;
    through_row.insert(updates.begin(), updates.end());
    writes_back.insert(&write);
  }

  const rt::Graph& graph_;
  ValueMap<const Node*> defined_;
  ValueMap<bool> is_updated_;
};

class RowBypasser final : public Rewriter {
 public:
  RowBypasser(const rt::Graph& graph, const RowSurvey& survey, const CompileOptions& options)
      : Rewriter(graph), survey_(survey), options_(options) {}

 private:
  // The operands of the gather that gives a row.
  using Row = Values;

  Values rewrite(const Node& node) override {
    if (survey_.writes_back.contains(&node)) {
      remark(options_, node, "changes only the elements that changed in the row");
      return {rows_.at(mapped(node.operands[1])).front()};
    }
    const auto known = node.operands.empty() ? rows_.end() : rows_.find(mapped(node.operands[0]));
    if (!survey_.through_row.contains(&node) || known == rows_.end()) {
      return node.op == Op::gather && survey_.takes_row(&node) ? Values{read(mapped(node.operands))} : copy(node);
    }
    Row row = known->second;
    Values operands = row;
    if (node.op == Op::update_slice) {
      operands.push_back(positions_of(node));
    } else {
      for (const Value index : indices_of(node)) operands.push_back(mapped(index));
    }
    if (node.op == Op::gather)
      return {survey_.takes_row(&node) ? read(operands) : add(node.op, operands, node.attributes)};
    operands.insert(operands.begin() + 1, mapped(node.operands[1]));
    row.front() =
        add(node.op == Op::scatter_add ? node.op : Op::scatter, operands, rt::Indexing{0, rt::Bounds::proven});
    return {read(row)};
  }

  Value read(const Row& row) {
    const Value value = add(Op::gather, row, rt::Indexing{0, rt::Bounds::proven});
    rows_[value] = row;
    return value;
  }

  Value positions_of(const Node& update) {
    const rt::Run run = update.get<rt::Window>().ranges[0].resolve(source.shape(update.result())[0]);
    const Value steps = add(Op::iota, {}, rt::NewType::of(i64, {run.count}));
    return add(Op::add, {add(Op::mul, {steps, integer(run.step, i64)}), integer(run.start, i64)});
  }

  const RowSurvey& survey_;
  const CompileOptions& options_;
  absl::flat_hash_map<Value, Row> rows_;
};

}  // namespace

rt::Graph index_through_rows(rt::Graph graph, const CompileOptions& options) {
  const auto indexes = [](const Node& node) { return is_indexing(node.op); };
  if (!options.enables(Optimization::in_place) || !any_node(graph.body, indexes)) return graph;
  const RowSurvey survey(graph);
  if (survey.through_row.empty()) return graph;
  return eliminate_dead(RowBypasser(graph, survey, options).run(), options);
}

}  // namespace gyre::compiler
