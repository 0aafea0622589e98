// `if (c) x[i] = a; else x[i] = b;` becomes `x[i] = c ? a : b`. One plain write needs no mask in a vector, can be
// handed to the next trip, and may leave a branch that is cheap enough to be a select.
#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <utility>

#include "jit/analysis/dependences.h"
#include "jit/loops/loops.h"
#include "jit/passes/rewriter.h"

namespace gyre::compiler {
namespace {

// Every arm of a branch ends by writing this element of one array.
struct CommonWrite {
  const Node* model;
  std::vector<Index> indices;
};
using CommonWrites = absl::flat_hash_map<Value, CommonWrite>;  // by the branch's result

class WriteFinder {
 public:
  explicit WriteFinder(const rt::Graph& graph) : graph_(graph), facts_(graph), uses_(use_counts(graph)) {}

  // Inner branches first, since theirs are writes of the arms around them.
  void visit(const rt::Region& region) {
    for (const Node& node : region.nodes) {
      if (node.op == Op::map) continue;
      for (const rt::Region& inner : node.regions) visit(inner);
      for (size_t i = 0; i < node.results.size() && node.op == Op::switch_case; ++i) {
        if (std::optional<CommonWrite> common = common_write(node, i)) found.emplace(node.results[i], *common);
      }
    }
  }

  CommonWrites found;

 private:
  std::optional<CommonWrite> write_of(Value array) const {
    if (const auto merged = found.find(array); merged != found.end()) return merged->second;
    const Node* node = facts_.definition(array);
    if (node == nullptr || node->op != Op::scatter || node->get<rt::Indexing>().bounds != rt::Bounds::proven ||
        indexed_shape(graph_, *node).rank() != 0) {
      return std::nullopt;
    }
    CommonWrite write{node, {}};
    for (const Value index : indices_of(*node)) {
      const Node* made = facts_.definition(index);
      write.indices.push_back(made != nullptr && made->op == Op::check_index ? Index::of(index) : *facts_.exact(index));
    }
    return write;
  }

  std::optional<CommonWrite> common_write(const Node& branch, size_t result) const {
    std::optional<CommonWrite> common;
    for (const rt::Region& arm : branch.regions) {
      const Value array = arm.results[result];
      const std::optional<CommonWrite> own = write_of(array);
      if (!own || uses_[array] != 1 || !facts_.is_inside(array, arm)) return std::nullopt;
      const auto is_local = [&](const Term& term) { return facts_.is_inside(value_of(term), arm); };
      const auto has_local = [&](const Index& index) { return std::ranges::any_of(index.values, is_local); };
      const Value base = own->model->operands[0];
      if (facts_.is_inside(base, arm) || std::ranges::any_of(own->indices, has_local)) return std::nullopt;
      if (common && (common->model->operands[0] != base || common->indices != own->indices)) return std::nullopt;
      common = own;
    }
    return common;
  }

  const rt::Graph& graph_;
  IndexFacts facts_;
  ValueMap<int> uses_;
};

class WriteMerger final : public Rewriter {
 public:
  WriteMerger(const rt::Graph& graph, const CommonWrites& common) : Rewriter(graph), common_(common) {
    const ValueMap<const Node*> defined = definitions(graph);
    for (const auto& [result, write] : common) {
      const Node& branch = *defined[result];
      const auto position = std::ranges::find(branch.results, result) - branch.results.begin();
      for (const rt::Region& arm : branch.regions) is_element_.insert(arm.results[position]);
    }
  }

 private:
  Values rewrite(const Node& node) override {
    if (node.op == Op::scatter && is_element_.contains(node.result())) return {reshape(mapped(node.operands[1]), {})};
    Values results = copy(node);
    for (size_t i = 0; i < results.size(); ++i) {
      const auto found = common_.find(node.results[i]);
      if (found == common_.end() || is_element_.contains(node.results[i])) continue;
      const Node& model = *found->second.model;
      Values operands = {mapped(model.operands[0]), results[i]};
      for (const Index& index : found->second.indices) operands.push_back(evaluate(index));
      results[i] = builder.add(model.op, operands, model.attributes, model.where);
    }
    return results;
  }

  const CommonWrites& common_;
  absl::flat_hash_set<Value> is_element_;  // arrays for which the written element now stands
};

}  // namespace

rt::Graph merge_writes(rt::Graph graph, const CompileOptions& options) {
  const auto all_arms_write = [](const Node& node) {
    const auto writes = [](const rt::Region& arm) { return contains(arm, Op::scatter); };
    return node.op == Op::switch_case && std::ranges::all_of(node.regions, writes);
  };
  if (!options.enables(Optimization::forwarding) || !any_node(graph.body, all_arms_write)) return graph;
  WriteFinder finder(graph);
  finder.visit(graph.body);
  return finder.found.empty() ? std::move(graph) : WriteMerger(graph, finder.found).run();
}

}  // namespace gyre::compiler
