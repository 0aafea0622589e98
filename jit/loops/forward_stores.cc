// A read of an element takes its value from where the loop last had it in hand: a write or a read earlier in the trip,
// or the last write of the trip before. A recurrence through an array then waits for no load.
#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <deque>
#include <utility>

#include "jit/analysis/dependences.h"
#include "jit/loops/loops.h"
#include "jit/passes/passes.h"
#include "jit/passes/rewriter.h"
#include "jit/report/remarks.h"

namespace gyre::compiler {
namespace {

// A read that a new carry serves.
struct Relay {
  const Node* read;
  const Node* write;
  const LoopArray* array;
  Subscripts subscripts;
};

struct Forwarding {
  absl::flat_hash_map<const Node*, const Node*> source;         // of a read
  absl::flat_hash_map<const Node*, std::vector<Relay>> relays;  // by loop
  absl::flat_hash_set<const Node*> wanted;                      // the sources of both
  absl::flat_hash_map<const Node*, Value> additions;  // writes that add to what they replace, and the old element
  std::deque<LoopArray> arrays;

  bool is_empty() const { return wanted.empty() && additions.empty(); }
};

class ForwardingFinder {
 public:
  ForwardingFinder(const rt::Graph& graph, const IndexFacts& facts, const LoopParts& loop, const LoopArray& array,
                   Forwarding& found)
      : graph_(graph), facts_(facts), loop_(loop), array_(array), accesses_(array.accesses), found_(found) {
    for (const ArrayAccess& access : accesses_) places_.push_back(subscripts_of(graph, facts, loop, *access.node));
  }

  void find_within_trips(const ValueMap<int>& uses) {
    for (size_t i = 0; i < accesses_.size(); ++i) {
      if (!is_element(i) || accesses_[i].writes()) continue;
      if (const std::optional<size_t> known = last_sight(i)) {
        found_.wanted.insert(found_.source[accesses_[i].node] = accesses_[*known].node);
      }
    }
    for (size_t i = 0; i < accesses_.size(); ++i) {
      if (!is_element(i) || accesses_[i].node->op != Op::scatter) continue;
      const std::optional<size_t> old = last_sight(i);
      if (!old || accesses_[*old].writes()) continue;
      const Node &write = *accesses_[i].node, &read = *accesses_[*old].node;
      const Node* sum = facts_.definition(write.operands[1]);
      if (sum == nullptr || uses[sum->result()] != 1 || uses[read.result()] != 1) continue;
      if (found_.wanted.contains(&read) || found_.wanted.contains(&write) || found_.source.contains(&read)) continue;
      const bool adds = sum->op == Op::add && std::ranges::count(sum->operands, read.result()) != 0;
      if (adds || (sum->op == Op::sub && sum->operands[0] == read.result())) found_.additions[&write] = read.result();
    }
  }

  void find_across_trips() {
    for (size_t i = 0; i < accesses_.size(); ++i) {
      if (!is_element(i) || accesses_[i].writes() || accesses_[i].is_nested() || !can_read_ahead(i)) continue;
      if (!is_untouched(i, 0, i)) continue;
      for (size_t k = 0; k < accesses_.size(); ++k) {
        if (!is_element(k) || !accesses_[k].writes() || accesses_[k].is_nested()) continue;
        if (!follows(places_[i], places_[k]) || !is_untouched(k, k + 1, accesses_.size())) continue;
        found_.relays[&loop_.node].push_back({accesses_[i].node, accesses_[k].node, &array_, places_[i]});
        found_.wanted.insert(accesses_[k].node);
        break;
      }
    }
  }

 private:
  // An inner loop has its own turn.
  bool is_element(size_t i) const {
    const Node& node = *accesses_[i].node;
    return is_indexing(node.op) && node.get<rt::Indexing>().bounds == rt::Bounds::proven && !accesses_[i].in_loop &&
           indexed_shape(graph_, node).rank() == 0;
  }

  bool is_untouched(size_t i, size_t first, size_t end) const {
    for (size_t k = first; k < end; ++k) {
      if (accesses_[k].writes() && !are_apart(facts_, places_[i], places_[k], loop_.body)) return false;
    }
    return true;
  }

  // An access to the same element that surely came before, with no write to it since.
  std::optional<size_t> last_sight(size_t i) const {
    for (size_t k = i; k-- > 0;) {
      const bool comes_before = accesses_[k].region == accesses_[i].region || !accesses_[k].is_nested();
      if (comes_before && is_element(k) && coincide(places_[i], places_[k])) return k;
      if (!is_untouched(i, k, k + 1)) break;
    }
    return std::nullopt;
  }

  // Whether a read's element is the one that a write had on the trip before.
  bool follows(const Subscripts& read, Subscripts write) const {
    const Value trip = loop_.body.parameters[0];
    for (Subscript& subscript : write) {
      if (!subscript.unchecked) return false;
      subscript.unchecked =
          subscript.unchecked->with(trip, Index::of(trip) + (loop_.node.get<rt::Loop>().reverse ? 1 : -1));
    }
    return coincide(read, write);
  }

  // The first trip's element is read ahead of the loop, and so is its check made.
  bool can_read_ahead(size_t i) const {
    const Node* read = accesses_[i].node;
    const bool is_reached =
        loop_.condition == nullptr && std::none_of(loop_.body.nodes.data(), read, [](const Node& node) {
          return node.op != Op::read_variable && rt::has_effect(node);
        });
    return std::ranges::all_of(places_[i], [&](const Subscript& subscript) {
      return subscript.unchecked && follows_trip(facts_, loop_, *subscript.unchecked) &&
             (subscript.check == nullptr || is_reached);
    });
  }

  const rt::Graph& graph_;
  const IndexFacts& facts_;
  const LoopParts& loop_;
  const LoopArray& array_;
  const std::vector<ArrayAccess>& accesses_;
  Forwarding& found_;
  std::vector<Subscripts> places_;
};

class StoreForwarder final : public Rewriter {
 public:
  StoreForwarder(const rt::Graph& graph, const IndexFacts& facts, const Forwarding& plan)
      : Rewriter(graph), facts_(facts), plan_(plan) {}

 private:
  Values rewrite(const Node& node) override {
    if (const auto relays = plan_.relays.find(&node); relays != plan_.relays.end()) return relay(node, relays->second);
    if (const auto from = plan_.source.find(&node); from != plan_.source.end())
      element_[&node] = Value(element_.at(from->second));
    if (node.op == Op::gather && element_.contains(&node)) return {element_.at(&node)};
    if (const auto old = plan_.additions.find(&node); old != plan_.additions.end())
      return {add_in_place(node, old->second)};
    if (!plan_.wanted.contains(&node)) return copy(node);
    if (node.op == Op::gather) return {element_[&node] = copy(node).front()};

    Values operands = mapped(node.operands);
    operands[1] = reshape(operands[1], {});
    if (node.op == Op::scatter_add) {
      Values from = operands;
      from.erase(from.begin() + 1);
      operands[1] = add(Op::add, {add(Op::gather, from, node.attributes), operands[1]});
    }
    element_[&node] = operands[1];
    return {add(Op::scatter, operands, node.attributes)};
  }

  // Adding needs no read of its own, so the lanes of a vector may add to one element.
  Value add_in_place(const Node& write, Value old) {
    const Node& sum = *facts_.definition(write.operands[1]);
    Values operands = mapped(write.operands);
    operands[1] = mapped(sum.operands[sum.operands[0] == old ? 1 : 0]);
    if (sum.op == Op::sub) operands[1] = add(Op::neg, {operands[1]});
    return add(Op::scatter_add, operands, write.attributes);
  }

  // Without any trips it is some element of the array.
  Value first_element(const LoopParts& loop, const Relay& relay) {
    const Value limit = mapped(loop.limit()), zero = integer(0, i64);
    remap(loop.body.parameters[0], loop.node.get<rt::Loop>().reverse ? add(Op::sub, {limit, integer(1, i64)}) : zero);
    const LoopArray& array = *relay.array;
    Values operands = array.carry ? Values{mapped(loop.initial(*array.carry))}
                                  : add_control(Op::read_variable, {}, rt::Slot{array.slot}, {});
    for (const Subscript& subscript : relay.subscripts) {
      const Value index = evaluate(*subscript.unchecked);
      const int64_t size = shape_of(operands[0])[static_cast<int>(operands.size()) - 1];
      operands.push_back(
          subscript.check == nullptr
              ? clamp(index, size)
              : add_like(*subscript.check, {cast(index, source.dtype(subscript.value)), add(Op::less, {zero, limit})}));
    }
    return add(Op::gather, operands, relay.read->attributes);
  }

  Value add_like(const Node& model, ValueSpan operands) {
    return builder.add(model.op, operands, model.attributes, model.where);
  }

  Values relay(const Node& node, const std::vector<Relay>& relays) {
    const LoopParts loop(node);
    Values operands = mapped(node.operands);
    for (const Relay& each : relays) operands.push_back(first_element(loop, each));
    std::vector<rt::Type> types;
    for (const Value operand : operands) types.push_back(type_of(operand));
    const auto own = static_cast<ptrdiff_t>(loop.carries), extra = std::ssize(relays);
    std::vector<rt::Region> regions;
    for (const rt::Region& region : node.regions) {
      regions.push_back(make_region(types, [&](ValueSpan parameters) {
        for (size_t i = 0; i < relays.size(); ++i) element_[relays[i].read] = parameters[loop.carries + 1 + i];
        Values results = inline_region(region, parameters.first(loop.carries + 1));
        for (ptrdiff_t i = 0; i < extra && &region == &loop.body; ++i) {
          results.insert(results.begin() + own + i, element_.at(relays[i].write));
        }
        return results;
      }));
    }
    const rt::Loop& attributes = node.get<rt::Loop>();
    Values results =
        add_control(node.op, operands, rt::Loop{attributes.name, attributes.reverse, {}}, std::move(regions));
    results.erase(results.begin() + own, results.begin() + own + extra);
    return results;
  }

  const IndexFacts& facts_;
  const Forwarding& plan_;
  absl::flat_hash_map<const Node*, Value> element_;  // that an access reads or leaves
};

rt::Graph forward(rt::Graph graph, const CompileOptions& options, bool across_trips) {
  constexpr size_t max_accesses = 64;
  if (!options.enables(Optimization::forwarding)) return graph;
  std::optional<IndexFacts> facts;
  std::optional<ValueMap<int>> uses;
  Forwarding found;
  for_each_loop(graph.body, [&](const LoopParts& loop) {
    for (LoopArray& each : arrays_of(graph, loop)) {
      const auto reads = [](const ArrayAccess& access) { return !access.writes() && !access.in_loop; };
      if (each.misuse != nullptr || each.accesses.size() > max_accesses || std::ranges::none_of(each.accesses, reads))
        continue;
      if (!facts) facts.emplace(graph), uses = use_counts(graph);
      ForwardingFinder finder(graph, *facts, loop, found.arrays.emplace_back(std::move(each)), found);
      across_trips ? finder.find_across_trips() : finder.find_within_trips(*uses);
    }
    if (found.relays.contains(&loop.node))
      remark(options, loop.node, "hands an element to its next trip in a register");
  });
  if (found.is_empty()) return graph;
  return eliminate_dead(StoreForwarder(graph, *facts, found).run(), options);
}

}  // namespace

rt::Graph forward_stores(rt::Graph graph, const CompileOptions& options) {
  return forward(std::move(graph), options, false);
}

rt::Graph relay_stores(rt::Graph graph, const CompileOptions& options) {
  return forward(std::move(graph), options, true);
}

}  // namespace gyre::compiler
