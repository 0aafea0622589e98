// In `for k: x[i] -= a[i, k] * x[k]`, x[i] is read before the loop, goes round as a carry, and is written after it.
// The array itself no longer changes in the loop, which is then a plain sum.
#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <utility>

#include "jit/analysis/dependences.h"
#include "jit/loops/loops.h"
#include "jit/passes/rewriter.h"
#include "jit/report/remarks.h"

namespace gyre::compiler {
namespace {

struct Promotion {
  LoopArray array;
  const Node* write;         // one of those that name the element
  Subscripts subscripts;     // of it
  std::vector<bool> is_own;  // by access: whether it is to the element. The others read elsewhere
};
using Promotions = absl::flat_hash_map<const Node*, std::vector<Promotion>>;  // by loop

// A variable shows each write at once. They may wait only if nothing else that shows, a fault included, can come
// between them.
bool may_delay_writes(const LoopParts& loop, const LoopArray& array) {
  const auto shows = [&](const Node& node) {
    if (node.op == Op::assign_variable) return node.get<rt::Slot>().index != array.slot;
    return is_check(node.op) || (node.regions.empty() && node.op != Op::read_variable && rt::has_effect(node));
  };
  const auto is_nested_write = [](const ArrayAccess& access) { return access.writes() && access.is_nested(); };
  return std::ranges::none_of(loop.node.regions, [&](const rt::Region& region) { return any_node(region, shows); }) &&
         std::ranges::none_of(array.accesses, is_nested_write);
}

std::optional<Promotion> promotion_of(const rt::Graph& graph, const IndexFacts& facts, const LoopParts& loop,
                                      const LoopArray& array) {
  constexpr int64_t max_elements = 4;
  const auto first = std::ranges::find_if(array.accesses, &ArrayAccess::writes);
  if (first == array.accesses.end() || (!array.carry && !may_delay_writes(loop, array))) return std::nullopt;
  const Node& write = *first->node;
  if (!is_indexing(write.op) || indexed_shape(graph, write).elements() > max_elements) return std::nullopt;
  Promotion promotion{array, &write, subscripts_of(graph, facts, loop, write), {}};
  for (int axis = 0; axis < std::ssize(promotion.subscripts); ++axis) {
    const auto& [value, index, shape, check, unchecked] = promotion.subscripts[axis];
    if (value == Value::none) continue;
    if (!index || check != nullptr || shape.rank() != 0 || index->factor_of(loop.body.parameters[0]) != 0 ||
        !follows_trip(facts, loop, *index)) {
      return std::nullopt;
    }
    // The loop may never reach the element, which must exist all the same.
    const Interval range{0, graph.shape(write.result())[axis] - 1};
    const rt::Region& outside = facts.home(loop.node.results.empty() ? loop.limit() : loop.node.results[0]);
    const bool exists = facts.is_inside(value, loop.body) ? facts.lies_within(*index, {}, range, outside)
                                                          : facts.lies_within(value, range, outside);
    if (!exists) return std::nullopt;
  }
  for (const ArrayAccess& access : array.accesses) {
    const Subscripts own = subscripts_of(graph, facts, loop, *access.node);
    promotion.is_own.push_back(is_indexing(access.node->op) && coincide(own, promotion.subscripts));
    const auto stops_short = [&](Value operand) { return facts.has_length(operand); };
    if (std::ranges::any_of(access.node->operands, stops_short)) return std::nullopt;
    if (promotion.is_own.back()) continue;
    if (access.writes() || !are_apart(facts, own, promotion.subscripts, *access.region)) return std::nullopt;
  }
  return promotion;
}

// Each version of a promoted carry now stands for the element alone.
class ElementPromoter final : public Rewriter {
 public:
  ElementPromoter(const rt::Graph& graph, const IndexFacts& facts, const Promotions& promotions)
      : Rewriter(graph), facts_(facts), promotions_(promotions) {}

 private:
  struct Use {
    const Promotion* promotion;
    bool is_own;
    Value array;  // as it was before the loop
  };

  Values rewrite(const Node& node) override {
    if (const auto found = promotions_.find(&node); found != promotions_.end()) return promote(node, found->second);
    if (node.op == Op::assign_variable && held_slot_ == node.get<rt::Slot>().index) return {};
    const auto found = uses_.find(&node);
    if (found == uses_.end()) return copy(node);
    const auto [promotion, is_own, array] = found->second;
    const bool is_carried = promotion->array.carry.has_value();
    Values operands = mapped(node.operands);
    if (!is_own) {
      operands[0] = is_carried ? array : read(promotion->array);
      return {add(node.op, operands, node.attributes)};
    }
    const Value old = is_carried ? operands[0] : held_;
    if (node.op == Op::gather) return {old};
    const Value next =
        node.op == Op::scatter ? broadcast(operands[1], shape_of(old)) : add(Op::add, {old, operands[1]});
    if (!is_carried) held_ = next;
    return {next};
  }

  Values indices_for(const LoopParts& loop, const Promotion& promotion) {
    Values indices;
    for (const Subscript& subscript : promotion.subscripts) {
      if (subscript.value == Value::none) continue;
      indices.push_back(facts_.is_inside(subscript.value, loop.body) ? evaluate(*subscript.index)
                                                                     : mapped(subscript.value));
    }
    return indices;
  }

  Value read(const LoopArray& array) { return add_control(Op::read_variable, {}, rt::Slot{array.slot}, {}).front(); }

  Values promote(const Node& node, const std::vector<Promotion>& promotions) {
    const LoopParts loop(node);
    const Values before = mapped(node.operands);
    Values operands = before;
    std::vector<Values> places;
    const auto array_of = [&](const LoopArray& array) { return array.carry ? before[*array.carry + 1] : read(array); };
    for (const Promotion& promotion : promotions) {
      const LoopArray& array = promotion.array;
      Values& from = places.emplace_back(indices_for(loop, promotion));
      from.insert(from.begin(), array_of(array));
      (array.carry ? operands[*array.carry + 1] : operands.emplace_back()) =
          add(Op::gather, from, promotion.write->attributes);
      for (size_t i = 0; i < array.accesses.size(); ++i)
        uses_[array.accesses[i].node] = {&promotion, promotion.is_own[i], from[0]};
      if (!array.carry) held_slot_ = array.slot;
    }
    Values results = run_loop(loop, operands);
    for (size_t i = 0; i < promotions.size(); ++i) {
      const LoopArray& array = promotions[i].array;
      Value& element = results[array.carry.value_or(loop.carries)];
      places[i][0] = array_of(array);
      places[i].insert(places[i].begin() + 1, element);
      element = add(Op::scatter, places[i], promotions[i].write->attributes);
      if (array.carry) continue;
      add_control(Op::assign_variable, {element}, rt::Slot{array.slot}, {});
      held_slot_.reset();
    }
    if (operands.size() > before.size()) results.erase(results.begin() + static_cast<ptrdiff_t>(loop.carries));
    return results;
  }

  // A variable's element is one more carry.
  Values run_loop(const LoopParts& loop, const Values& operands) {
    const bool holds = operands.size() > loop.carries + 1;
    std::vector<rt::Type> types;
    for (const Value operand : operands) types.push_back(type_of(operand));
    std::vector<rt::Region> regions;
    for (const rt::Region& region : loop.node.regions) {
      regions.push_back(make_region(types, [&](ValueSpan parameters) {
        if (holds) held_ = parameters.back();
        Values results = inline_region(region, parameters.first(loop.carries + 1));
        if (holds && &region == &loop.body)
          results.insert(results.begin() + static_cast<ptrdiff_t>(loop.carries), held_);
        return results;
      }));
    }
    const rt::Loop& attributes = loop.node.get<rt::Loop>();
    return add_control(Op::while_loop, operands, rt::Loop{attributes.name, attributes.reverse, {}}, std::move(regions));
  }

  const IndexFacts& facts_;
  const Promotions& promotions_;
  absl::flat_hash_map<const Node*, Use> uses_;
  // At most one variable is promoted at a time, since no other may be assigned meanwhile.
  std::optional<int> held_slot_;
  Value held_ = Value::none;
};

}  // namespace

rt::Graph promote_elements(rt::Graph graph, const CompileOptions& options) {
  if (!options.enables(Optimization::forwarding)) return graph;
  std::optional<IndexFacts> facts;
  Promotions promotions;
  absl::flat_hash_set<const Node*> taken;  // by a loop further out
  for_each_loop(graph.body, [&](const LoopParts& loop) {
    for (const LoopArray& array : arrays_of(graph, loop)) {
      if (array.misuse != nullptr || array.accesses.empty() || taken.contains(array.accesses.front().node)) continue;
      if (!facts) facts.emplace(graph);
      std::optional<Promotion> promotion = promotion_of(graph, *facts, loop, array);
      if (!promotion) continue;
      for (const ArrayAccess& access : array.accesses) taken.insert(access.node);
      remark(options, loop.node, "keeps the one element that it changes in a register");
      promotions[&loop.node].push_back(std::move(*promotion));
    }
  });
  if (promotions.empty()) return graph;
  return ElementPromoter(graph, *facts, promotions).run();
}

}  // namespace gyre::compiler
