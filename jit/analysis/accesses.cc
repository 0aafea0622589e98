#include "jit/analysis/accesses.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <utility>

#include "jit/analysis/domain.h"
#include "runtime/graph/type_rules.h"

namespace gyre::compiler {
namespace {

// Follows the versions of each array through a loop. An epoch is the time between two writes.
class ArrayTracer {
 public:
  ArrayTracer(const rt::Graph& graph, const LoopParts& loop) : graph_(graph), loop_(loop) {}

  std::vector<LoopArray> run() && {
    for (size_t i = 0; i < loop_.carries; ++i) {
      if (graph_.shape(loop_.parameter(i)).rank() == 0) continue;
      arrays_.push_back({.carry = i});
      epochs_.push_back(0);
      renew(arrays_.size() - 1, loop_.parameter(i));
    }
    for_each_node(loop_.body, [&](const Node& node) {
      if (node.op != Op::assign_variable || array_in(node.get<rt::Slot>())) return;
      arrays_.push_back({.slot = node.get<rt::Slot>().index});
      epochs_.push_back(0);
    });
    if (arrays_.empty()) return {};
    walk({nullptr, &loop_.body});
    end_trip(loop_, [&](size_t i) { return array_of(loop_.parameter(i)); });
    const auto is_rewritten = [](const LoopArray& array) {
      return array.carry && std::ranges::none_of(array.accesses, &ArrayAccess::writes);
    };
    std::erase_if(arrays_, is_rewritten);
    return std::move(arrays_);
  }

 private:
  struct Version {
    size_t array;
    int epoch;
  };

  std::optional<size_t> array_in(rt::Slot slot) const {
    const auto found = std::ranges::find(arrays_, slot.index, &LoopArray::slot);
    return found == arrays_.end() ? std::nullopt : std::optional<size_t>(found - arrays_.begin());
  }

  std::optional<size_t> array_of(Value value) const {
    const auto found = versions_.find(value);
    return found == versions_.end() ? std::nullopt : std::optional(found->second.array);
  }

  void name(size_t array, Value value) {
    versions_[value] = {array, epochs_[array]};
    arrays_[array].versions.push_back(value);
  }

  void renew(size_t array, Value value) {
    epochs_[array] = ++last_epoch_;
    name(array, value);
  }

  void refuse(size_t array, const Node& node) {
    if (arrays_[array].misuse == nullptr) arrays_[array].misuse = &node;
  }

  // The value is used as the newest version of `array`, or, without one, as a tensor of its own.
  void use(Value value, std::optional<size_t> array, const Node& node) {
    const auto found = versions_.find(value);
    const bool is_version = found != versions_.end();
    if (is_version && found->second.array == array && found->second.epoch == epochs_[*array]) return;
    if (is_version) refuse(found->second.array, node);
    if (array) refuse(*array, node);
  }

  void walk(ArrayAccess place) {
    const std::vector<Node>& nodes = place.region->nodes;
    for (const Node& node : nodes) {
      place.node = &node;
      if (node.op == Op::while_loop) {
        walk_loop(LoopParts(node), place);
      } else if (node.op == Op::switch_case) {
        walk_branch(node, place);
      } else if (node.op == Op::read_variable) {
        if (const auto array = array_in(node.get<rt::Slot>())) name(*array, node.result());
      } else if (node.op == Op::assign_variable) {
        use(node.operands[0], array_in(node.get<rt::Slot>()), node);
      } else {
        visit(node, place, &node == &nodes.back() ? nullptr : &node + 1);
      }
    }
  }

  void visit(const Node& node, const ArrayAccess& place, const Node* next) {
    const bool takes_part = is_update(node.op) || node.op == Op::gather || node.op == Op::slice;
    const std::optional<size_t> array = takes_part ? array_of(node.operands[0]) : std::nullopt;
    for (size_t i = 0; i < node.operands.size(); ++i) use(node.operands[i], i == 0 ? array : std::nullopt, node);
    if (!node.regions.empty()) {
      for (const Value captured : rt::captures(node)) use(captured, std::nullopt, node);
      for (size_t i = 0; i < arrays_.size() && rt::has_effect(node); ++i) refuse(i, node);
    }
    if (!array) return;
    arrays_[*array].accesses.push_back(place);
    if (!place.writes()) return;
    renew(*array, node.result());
    const bool is_assigned = next != nullptr && next->op == Op::assign_variable && next->operands[0] == node.result();
    if (!arrays_[*array].carry && !is_assigned) refuse(*array, node);
  }

  std::optional<size_t> carried_array(Value value) const {
    const std::optional<size_t> array = array_of(value);
    return array && arrays_[*array].carry ? array : std::nullopt;
  }

  void end_trip(const LoopParts& loop, absl::FunctionRef<std::optional<size_t>(size_t carry)> array_at) {
    for (size_t i = 0; i < loop.body.results.size(); ++i) {
      use(loop.body.results[i], i < loop.carries ? array_at(i) : std::nullopt, loop.node);
    }
  }

  // A write that its region does not hand out leaves an epoch that no value outside has, so any later use is refused.
  void walk_loop(const LoopParts& loop, ArrayAccess place) {
    place.in_loop = true;
    std::vector<std::optional<size_t>> carried;
    for (size_t i = 0; i < loop.carries; ++i) {
      use(loop.initial(i), carried.emplace_back(carried_array(loop.initial(i))), loop.node);
    }
    for (size_t i = 0; i < arrays_.size(); ++i) {
      if (!arrays_[i].carry) epochs_[i] = ++last_epoch_;  // an earlier trip may have written it
    }
    for (auto region = loop.node.regions.rbegin(); region != loop.node.regions.rend(); ++region) {
      for (size_t i = 0; i < loop.carries; ++i) {
        if (carried[i]) renew(*carried[i], region->parameters[i + 1]);
      }
      const std::vector<int> before = epochs_;
      place.region = &*region;
      walk(place);
      for (size_t i = 0; i < arrays_.size() && &*region == loop.condition; ++i) {
        if (epochs_[i] != before[i]) refuse(i, loop.node);
      }
    }
    end_trip(loop, [&](size_t i) { return carried[i]; });
    for (size_t i = 0; i < loop.carries; ++i) {
      if (carried[i]) renew(*carried[i], loop.node.results[i]);
    }
  }

  void walk_branch(const Node& node, ArrayAccess place) {
    place.in_branch = true;
    const std::vector<int> before = epochs_;
    std::vector<int> after = before;
    std::vector<std::optional<size_t>> given;
    for (const Region& arm : node.regions) {
      epochs_ = before;
      place.region = &arm;
      walk(place);
      for (size_t i = 0; i < arm.results.size(); ++i) {
        if (i == given.size()) given.push_back(carried_array(arm.results[i]));
        use(arm.results[i], given[i], node);
      }
      for (size_t i = 0; i < after.size(); ++i) after[i] = epochs_[i] == before[i] ? after[i] : ++last_epoch_;
    }
    epochs_ = after;
    for (size_t i = 0; i < given.size(); ++i) {
      if (given[i]) renew(*given[i], node.results[i]);
    }
  }

  const rt::Graph& graph_;
  const LoopParts& loop_;
  std::vector<LoopArray> arrays_;
  std::vector<int> epochs_;  // by array
  int last_epoch_ = 0;
  absl::flat_hash_map<Value, Version> versions_;
};

Subscript along_run(const rt::Run& run) {
  Index index = Index::number(run.start);
  if (run.count > 1) index.add(Index::along(0), run.step);
  return {.index = index, .shape = {run.count}, .unchecked = index};
}

}  // namespace

std::vector<LoopArray> arrays_of(const rt::Graph& graph, const LoopParts& loop) {
  if (!any_node(loop.body, [](const Node& node) { return is_update(node.op) || node.op == Op::assign_variable; })) {
    return {};
  }
  std::vector<LoopArray> arrays = ArrayTracer(graph, loop).run();
  // The condition has parameters of its own, and is not followed.
  for (LoopArray& array : arrays) {
    if (loop.condition == nullptr || array.misuse != nullptr) continue;
    const auto uses = [&](const Node& node) {
      if (!array.carry) return rt::has_effect(node);
      const Value own = loop.condition->parameters[*array.carry + 1];
      const auto gives = [&](const Region& region) { return std::ranges::count(region.results, own) != 0; };
      return std::ranges::count(node.operands, own) != 0 || std::ranges::any_of(node.regions, gives);
    };
    if (any_node(*loop.condition, uses)) array.misuse = &loop.node;
  }
  return arrays;
}

Subscripts subscripts_of(const rt::Graph& graph, const IndexFacts& facts, const LoopParts& loop, const Node& access) {
  const Shape& data = graph.shape(access.operands[0]);
  const auto* window = std::get_if<rt::Window>(&access.attributes);
  Subscripts subscripts;
  for (int axis = 0; axis < data.rank(); ++axis) {
    subscripts.push_back(
        along_run(window != nullptr ? window->ranges[axis].resolve(data[axis]) : rt::Run{0, data[axis]}));
  }
  if (window != nullptr) return subscripts;
  auto [axis, bounds] = access.get<rt::Indexing>();
  for (const Value value : indices_of(access)) {
    Subscript& subscript = subscripts[axis++] = {.value = value, .shape = graph.shape(value)};
    if (bounds != rt::Bounds::proven) continue;
    subscript.unchecked = subscript.index = facts.exact(value);
    const Node* made = facts.definition(value);
    if (made == nullptr || made->op != Op::check_index || !facts.is_inside(value, loop.body)) continue;
    subscript.check = made;
    subscript.unchecked = made->operands.size() == 1 ? facts.index(made->operands[0]) : std::nullopt;
  }
  return subscripts;
}

Shape indexed_shape(const rt::Graph& graph, const Node& node) {
  const Shape& data = graph.shape(node.operands[0]);
  const rt::ValueSpan indices = indices_of(node);
  Shape common;
  for (const Value index : indices) common = *rt::broadcast_shapes(common, graph.shape(index));
  const int axis = node.get<rt::Indexing>().axis;
  return data.slice(0, axis) + common + data.slice(axis + static_cast<int>(indices.size()));
}

bool follows_trip(const IndexFacts& facts, const LoopParts& loop, const Index& index) {
  return index.is_modest() && std::ranges::all_of(index.values, [&](const Term& term) {
           return value_of(term) == loop.body.parameters[0] || !facts.is_inside(value_of(term), loop.body);
         });
}

}  // namespace gyre::compiler
