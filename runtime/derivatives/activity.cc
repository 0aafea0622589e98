#include "runtime/derivatives/activity.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <set>

#include "runtime/faults.h"

namespace gyre::rt {
namespace {

using Vertices = absl::flat_hash_set<int64_t>;
using Edges = absl::flat_hash_map<int64_t, absl::InlinedVector<int64_t, 2>>;

int64_t vertex_of(Value value) { return static_cast<int64_t>(value); }
int64_t vertex_of(Store store) { return -2 - 2 * int64_t{store.index} - (store.is_variable ? 1 : 0); }

Vertices reached_from(std::vector<int64_t> pending, const Edges& edges) {
  Vertices reached;
  while (!pending.empty()) {
    const int64_t vertex = pending.back();
    pending.pop_back();
    if (!reached.insert(vertex).second) continue;
    if (const auto next = edges.find(vertex); next != edges.end()) {
      pending.insert(pending.end(), next->second.begin(), next->second.end());
    }
  }
  return reached;
}

// The operands that the result's elements vary with smoothly: no steps, and none that only lends a size.
ValueSpan smooth_operands(const Node& node) {
  switch (node.op) {
    case Op::floor:
    case Op::ceil:
    case Op::round:
    case Op::trunc:
    case Op::floor_div:
      return {};
    case Op::broadcast:
    case Op::reshape:
      return ValueSpan(node.operands).first(1);
    default:
      return info(node.op).kind == OpKind::source ? ValueSpan() : ValueSpan(node.operands);
  }
}

// The ways along which a small change spreads.
struct Flow {
  explicit Flow(const GraphBuilder& source) : builder(source) {}

  void add(const Region& region) {
    for (const Node& node : region.nodes) {
      if (const std::optional<Store> store = Store::of(node)) {
        add_access(node, *store);
      } else if (!node.regions.empty()) {
        add_control(node);
      } else if (!node.results.empty()) {
        for (const Value operand : smooth_operands(node)) link(operand, node.result());
        if (chooses(node)) discard(node.operands);
      }
    }
  }

  bool chooses(const Node& node) const {
    if (node.op == Op::gather || node.op == Op::scatter) return builder.type(node.operands.back()).shape.rank() > 0;
    return node.op == Op::select || node.op == Op::min || node.op == Op::max || node.op == Op::reduce_min ||
           node.op == Op::reduce_max;
  }

  void add_access(const Node& node, Store store) {
    stores.insert(store);
    for (const Value operand : node.operands) link(operand, store);
    for (const Value result : node.results) link(store, result);
    discardable.push_back(vertex_of(store));
  }

  void add_control(const Node& node) {
    if (node.op == Op::stop_gradient) return;
    if (node.op == Op::custom_jvp || node.op == Op::custom_vjp) {
      customs.push_back(&node);
      for (const Value operand : node.operands) {
        for (const Value result : node.results) link(operand, result);
      }
      return;
    }
    const bool is_loop = node.op == Op::while_loop;
    if (node.op == Op::switch_case ||
        (is_loop && (node.regions.size() > 1 || !builder.constant_of(node.operands[0])))) {
      discard(captures(node));  // they may never be used
    }
    if (is_loop && node.regions.size() > 1) conditions.push_back(&node.regions[1]);
    const size_t carries = is_loop ? node.operands.size() - 1 : 0;
    for (const Region& region : absl::MakeSpan(node.regions).first(is_loop ? 1 : node.regions.size())) {
      add(region);
      for (size_t i = 0; i < region.parameters.size(); ++i) link(node.operands[i], region.parameters[i]);
      for (size_t i = 0; i < node.results.size(); ++i) {
        if (i < carries) link(region.results[i], region.parameters[i + 1]);
        link(i < carries ? region.parameters[i + 1] : region.results[i], node.results[i]);
      }
    }
  }

  void discard(ValueSpan values) {
    for (const Value value : values) discardable.push_back(vertex_of(value));
  }

  bool is_smooth(Value value) const { return is_float(builder.type(value).dtype); }
  static bool is_smooth(Store /*store*/) { return true; }

  void link(auto from, auto to) {
    if (!is_smooth(from) || !is_smooth(to)) return;
    onward[vertex_of(from)].push_back(vertex_of(to));
    backward[vertex_of(to)].push_back(vertex_of(from));
  }

  const GraphBuilder& builder;
  Edges onward, backward;
  std::vector<int64_t> discardable;
  std::set<Store> stores;
  std::vector<const Node*> customs;
  std::vector<const Region*> conditions;
};

std::vector<int64_t> vertices_of(ValueSpan values) {
  std::vector<int64_t> vertices;
  for (const Value value : values) vertices.push_back(vertex_of(value));
  return vertices;
}

void refuse_hidden_input(const Node& custom, const Vertices& varied, const Vertices& useful) {
  if (std::ranges::none_of(custom.results, [&](Value result) { return useful.contains(vertex_of(result)); })) return;
  for (const Value captured : captures(custom)) {
    if (!varied.contains(vertex_of(captured)) || std::ranges::count(custom.operands, captured) != 0) continue;
    throw TraceError(error_message(
        info(custom.op).name,
        "the function captures a tensor that is being differentiated, of which its rule knows nothing. Pass that "
        "tensor as an argument, or wrap it in stop_gradient",
        custom.where));
  }
}

void refuse_writes(const Region& condition, const Vertices& useful) {
  for (const Node& node : condition.nodes) {
    for (const Region& inner : node.regions) refuse_writes(inner, useful);
    const std::optional<Store> store = Store::of(node);
    if (!store || !node.results.empty() || !useful.contains(vertex_of(*store))) continue;
    throw TraceError(error_message(
        "derivative",
        "a loop's condition writes to a Variable or TensorArray that the result depends on; write in the body",
        node.where));
  }
}

}  // namespace

std::optional<Store> Store::of(const Node& node) {
  const auto* slot = std::get_if<Slot>(&node.attributes);
  if (slot == nullptr) return std::nullopt;
  return Store{node.op == Op::read_variable || node.op == Op::assign_variable, slot->index};
}

Activity::Activity(const GraphBuilder& builder, const Region& program, ValueSpan results, bool may_discard_results) {
  Flow flow(builder);
  if (may_discard_results) flow.discard(results);
  flow.add(program);
  const Vertices varied = reached_from(vertices_of(program.parameters), flow.onward);
  const Vertices useful = reached_from(vertices_of(results), flow.backward);
  for (const Node* custom : flow.customs) refuse_hidden_input(*custom, varied, useful);
  for (const Region* condition : flow.conditions) refuse_writes(*condition, useful);

  for (const int64_t vertex : varied) {
    if (useful.contains(vertex)) active_.insert(vertex);
  }
  discarded_ = reached_from(std::move(flow.discardable), flow.backward);
  std::ranges::copy_if(flow.stores, std::back_inserter(stores_), [&](Store store) { return is_active(store); });
}

bool Activity::is_active(Store store) const { return active_.contains(vertex_of(store)); }

bool Activity::involves(const Node& node) const {
  if (std::ranges::any_of(node.results, [&](Value result) { return is_active(result); })) return true;
  if (stores_.empty()) return false;
  if (const std::optional<Store> store = Store::of(node)) return node.results.empty() && is_active(*store);
  return std::ranges::any_of(node.regions, [&](const Region& region) {
    return std::ranges::any_of(region.nodes, [&](const Node& inner) { return involves(inner); });
  });
}

Values Activity::active_captures(const Node& node) const {
  Values values;
  std::ranges::copy_if(captures(node), std::back_inserter(values), [&](Value value) { return is_active(value); });
  return values;
}

}  // namespace gyre::rt
