// A tensor and the results of small updates to it are *versions* of one family. They form a tree, and one buffer can
// stand for all of them: to go from one version to another, undo the updates on the way up and apply those on the way
// down. This pass makes each version where it is used, from the one that was made last, so that no two are alive at
// once and buffer assignment finds nothing to copy. A select between two versions is a version too, whose updates
// write either their new values or the old ones.
//
// The graph stays pure, so a poor choice here costs a copy, and never a wrong result.
#include <absl/container/flat_hash_map.h>
#include <absl/container/node_hash_map.h>

#include <algorithm>
#include <utility>

#include "jit/analysis/domain.h"
#include "jit/passes/passes.h"
#include "jit/passes/version_survey.h"
#include "jit/report/remarks.h"
#include "runtime/graph/type_rules.h"

namespace gyre::compiler {
namespace {

constexpr int max_rewound_updates = 16;  // at one use; bounds the code

class Rewinder {
 public:
  Rewinder(rt::Graph& graph, const VersionSurvey& survey, const CompileOptions& options)
      : graph_(graph), survey_(survey), options_(options) {}

  void visit(rt::Region& region) {
    std::vector<Node> nodes;
    std::vector<Node>* outer = std::exchange(nodes_, &nodes);
    for (Node& node : region.nodes) visit(std::move(node));
    use(absl::MakeSpan(region.results), nullptr);
    region.nodes = std::move(nodes);
    nodes_ = outer;
  }

 private:
  struct Guard {
    Value condition;
    bool wanted;
  };

  // Its parent, the update's first operand, with that update made if all the guards hold.
  struct Version {
    Node update;
    absl::InlinedVector<Guard, 1> guards;
    Value root;
    int depth;
  };

  struct State {
    Value made = Value::none;         // its latest incarnation
    Value overwritten = Value::none;  // what its update replaced
    Value latest = Value::none;       // of a root: the version that was made last
    bool is_pinned = false;           // `made` has memory of its own, and stays good
  };

  int depth_of(Value value) const { return versions_.contains(value) ? versions_.at(value).depth : 0; }
  Value root_of(Value value) const { return versions_.contains(value) ? versions_.at(value).root : value; }
  Value parent_of(Value version) const { return versions_.at(version).update.operands[0]; }
  bool is_in_family(Value value) const { return versions_.contains(value) || survey_.is_rewound(value); }

  State state_of(Value value) const {
    if (const auto found = states_.find(value); found != states_.end()) return found->second;
    return versions_.contains(value) ? State{} : State{value, Value::none, value, survey_.is_borrowed(value)};
  }

  // What a region makes is unknown outside it, so changes are logged, to be taken back.
  State& change(Value value) { return states_[value] = log_.emplace_back(value, state_of(value)).second; }
  void take_back(size_t mark) {
    for (; log_.size() > mark; log_.pop_back()) states_[log_.back().first] = log_.back().second;
  }

  Value fresh(const rt::Type& type) {
    graph_.types.push_back(rt::Type(type));
    return static_cast<Value>(graph_.types.size() - 1);
  }

  Value emit(Op op, Values operands, const Node& like, rt::Attributes attributes = {}) {
    Node node{op, std::move(operands), std::move(attributes), like.where, {}, {}};
    node.results = {fresh(op == Op::constant ? node.get<rt::Literal>().array.type()
                                             : rt::result_types(graph_, node, nullptr).front())};
    return nodes_->emplace_back(std::move(node)).result();
  }

  void visit(Node node) {
    if (is_update(node.op) && survey_.is_version(node.result())) {
      use(absl::MakeSpan(node.operands).subspan(1), &node);
      const Value result = node.result();
      return add_version(result, std::move(node), {});
    }
    if (node.op == Op::select && survey_.is_version(node.result()) && select_version(node)) return;
    use(absl::MakeSpan(node.operands), &node);
    if (node.op == Op::while_loop) visit_loop(node);
    if (node.op == Op::switch_case) visit_branch(node);
    nodes_->push_back(std::move(node));
  }

  void add_version(Value name, Node update, absl::InlinedVector<Guard, 1> guards) {
    const Value parent = update.operands[0];
    versions_.emplace(name, Version{std::move(update), std::move(guards), root_of(parent), depth_of(parent) + 1});
  }

  // The versions below the nearest common ancestor on the way to each, from the bottom. Empty if `a` is far from it.
  struct Fork {
    Value ancestor;
    Values to_a, to_b;
  };
  std::optional<Fork> fork_of(Value a, Value b) const {
    Fork fork;
    while (a != b) {
      if (fork.to_a.size() > max_rewound_updates) return std::nullopt;
      const bool climbs_a = depth_of(a) > depth_of(b);
      Value& lower = climbs_a ? a : b;
      (climbs_a ? fork.to_a : fork.to_b).push_back(std::exchange(lower, parent_of(lower)));
    }
    fork.ancestor = a;
    return fork;
  }

  bool select_version(const Node& select) {
    if (root_of(select.operands[1]) != root_of(select.operands[2])) return false;
    const std::optional<Fork> fork = fork_of(select.operands[1], select.operands[2]);
    if (!fork || fork->to_b.size() > max_rewound_updates || select.operands[1] == select.operands[2]) return false;
    Values condition = {select.operands[0]};
    use(absl::MakeSpan(condition), &select);
    size_t left = fork->to_a.size() + fork->to_b.size();
    Value parent = fork->ancestor;
    for (const bool side : {true, false}) {
      const Values& path = side ? fork->to_a : fork->to_b;
      for (auto step = path.rbegin(); step != path.rend(); ++step) {
        Version version = versions_.at(*step);
        version.update.operands[0] = parent;
        version.guards.push_back({condition[0], side});
        parent = --left == 0 ? select.result() : fresh(graph_.type(parent));
        add_version(parent, std::move(version.update), std::move(version.guards));
      }
    }
    remark(options_, select, "chooses only between the elements that differ");
    return true;
  }

  // Replaces versions by values. Those that are needed at once cannot share memory.
  void use(absl::Span<Value> values, const Node* user) {
    Values wanted;
    std::ranges::copy_if(values, std::back_inserter(wanted), [&](Value value) { return is_in_family(value); });
    for (const Value value : wanted) {
      if (!has_sibling(value, wanted) || state_of(value).made == Value::none) make(value, user);
    }
    for (const Value value : wanted) {
      if (has_sibling(value, wanted) && value != state_of(root_of(value)).latest) change(value).is_pinned = true;
    }
    for (Value& value : values) value = is_in_family(value) ? state_of(value).made : value;
  }

  bool has_sibling(Value value, const Values& others) const {
    return std::ranges::any_of(others, [&](Value other) { return other != value && root_of(other) == root_of(value); });
  }

  void make(Value wanted, const Node* user) {
    const Value root = root_of(wanted), latest = state_of(root).latest;
    if (wanted == latest || state_of(wanted).is_pinned) return;
    std::optional<Fork> fork = fork_of(latest, wanted);
    const auto was_made = [&](Value version) { return state_of(version).made != Value::none; };
    if (!fork || std::ranges::count_if(fork->to_b, was_made) > max_rewound_updates) {
      for (fork = Fork{wanted, {}, {}}; !was_made(fork->ancestor);) {
        fork->to_b.push_back(std::exchange(fork->ancestor, parent_of(fork->ancestor)));
      }
    }
    Value value = state_of(fork->to_a.empty() ? fork->ancestor : latest).made;
    for (const Value version : fork->to_a) {
      Node undo = versions_.at(version).update;
      remark(options_, undo, "is undone in place, for the {} to see the old value", user ? name_of(*user) : "result");
      undo.operands[0] = value;
      undo.operands[1] = state_of(version).overwritten;
      value = emit(undo.op == Op::scatter_add ? Op::scatter : undo.op, undo.operands, undo, undo.attributes);
    }
    for (auto version = fork->to_b.rbegin(); version != fork->to_b.rend(); ++version) {
      value = apply(*version, value);
      if (!state_of(*version).is_pinned) change(*version).made = value;
    }
    change(wanted).made = value;
    change(root).latest = wanted;
  }

  Value apply(Value name, Value base) {
    const auto& [update, guards, root, depth] = versions_.at(name);
    Values operands = update.operands;
    Node read = read_of_window(update);
    read.operands[0] = operands[0] = base;
    const Value old = emit(read.op, read.operands, update, update.attributes);
    change(name).overwritten = old;
    for (const auto [condition, wanted] : guards) {
      const Value idle = update.op == Op::scatter_add ? additive_identity(graph_.dtype(base), update) : old;
      operands[1] = emit(Op::select, {condition, wanted ? operands[1] : idle, wanted ? idle : operands[1]}, update);
    }
    return emit(update.op, operands, update, update.attributes);
  }

  Value additive_identity(DType dtype, const Node& like) {
    const Value zero = emit(Op::constant, {}, like, rt::Literal{rt::Array::scalar(-0.0)});  // 0.0 would change -0.0
    return dtype == f64 ? zero : emit(Op::cast, {zero}, like, rt::NewType::of(dtype, {}));
  }

  Values captured_versions(const Node& node) const {
    Values values = rt::captures(node);
    values.erase(std::remove_if(values.begin(), values.end(), [&](Value value) { return !is_in_family(value); }),
                 values.end());
    return values;
  }

  // Where the arms need different versions, each makes its own.
  void visit_branch(Node& node) {
    const Values captured = captured_versions(node);
    for (const Value value : captured) {
      if (!has_sibling(value, captured)) make(value, &node);
    }
    for (rt::Region& arm : node.regions) {
      const size_t mark = log_.size();
      visit(arm);
      take_back(mark);
    }
  }

  // What a trip changes for its own use alone, as in a finite difference, becomes a carry that each trip restores.
  void visit_loop(Node& node) {
    const Values captured = captured_versions(node);
    Values made = captured, restored;
    use(absl::MakeSpan(made), &node);
    const size_t carries = node.operands.size() - 1;
    for (size_t i = 0; i < captured.size() && carries > 0; ++i) {
      if (!survey_.is_updated_in(node.results[0], captured[i]) || has_sibling(captured[i], captured)) continue;
      const auto position = static_cast<ptrdiff_t>(carries + restored.size());
      restored.push_back(captured[i]);
      node.operands.push_back(made[i]);
      node.results.insert(node.results.begin() + position, fresh(graph_.type(made[i])));
      node.regions[0].results.insert(node.regions[0].results.begin() + position, captured[i]);
      std::get<rt::Loop>(node.attributes).invariants.clear();
    }
    for (rt::Region& region : node.regions) {
      const size_t mark = log_.size();
      for (const Value value : captured) change(value).is_pinned = true;
      for (const Value value : restored) rebind(value, region.parameters.emplace_back(fresh(graph_.type(value))));
      visit(region);
      take_back(mark);
    }
    for (size_t i = 0; i < restored.size(); ++i) {
      if (!state_of(restored[i]).is_pinned) rebind(restored[i], node.results[carries + i]);
    }
  }

  void rebind(Value version, Value value) {
    State& state = change(version);
    state.made = value;
    state.is_pinned = false;
    change(root_of(version)).latest = version;
  }

  rt::Graph& graph_;
  const VersionSurvey& survey_;
  const CompileOptions& options_;
  absl::node_hash_map<Value, Version> versions_;
  absl::flat_hash_map<Value, State> states_;
  std::vector<std::pair<Value, State>> log_;
  std::vector<Node>* nodes_ = nullptr;  // of the region being rebuilt
};

}  // namespace

rt::Graph rewind_updates(rt::Graph graph, const CompileOptions& options) {
  const auto updates = [](const Node& node) { return is_update(node.op); };
  if (!options.enables(Optimization::in_place) || !any_node(graph.body, updates)) return graph;
  const VersionSurvey survey(graph, options);
  if (survey.finds_nothing()) return graph;
  Rewinder(graph, survey, options).visit(graph.body);
  return eliminate_dead(std::move(graph), options);
}

}  // namespace gyre::compiler
