#include "runtime/derivatives/flow.h"

#include <absl/functional/function_ref.h>

#include <algorithm>
#include <utility>

namespace gyre::rt {
namespace {

std::vector<Vertex> vertices_of(ValueSpan values) {
  std::vector<Vertex> vertices;
  for (const Value value : values) vertices.push_back(vertex_of(value));
  return vertices;
}

// `admits` is asked once for each edge that arrives.
Vertices reached_from(std::vector<Vertex> pending, const auto& edges, absl::FunctionRef<bool(Vertex)> admits) {
  Vertices reached;
  while (!pending.empty()) {
    const Vertex vertex = pending.back();
    pending.pop_back();
    if (!admits(vertex) || !reached.insert(vertex).second) continue;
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

// Whether a result that is not empty depends on every element of the operand.
bool uses_all_of(const Node& node, size_t operand) {
  switch (node.op) {
    case Op::broadcast:
    case Op::reshape:
    case Op::transpose:
    case Op::concatenate:
    case Op::reduce_sum:
    case Op::reduce_prod:
    case Op::cumsum:
    case Op::matmul:
      return true;
    case Op::pad:
    case Op::scatter_add:
      return operand == 0;
    default:
      return info(node.op).kind == OpKind::elementwise;
  }
}

}  // namespace

std::optional<Store> Store::of(const Node& node) {
  const auto* slot = std::get_if<Slot>(&node.attributes);
  if (slot == nullptr) return std::nullopt;
  return Store{uses_variable(node.op), slot->index};
}

bool may_be_skipped(const GraphBuilder& builder, const Node& node) {
  if (node.op == Op::map) return builder.type(node.operands[0]).shape[0] <= 0;
  if (node.op != Op::while_loop) return node.op == Op::switch_case;
  const Array* limit = builder.constant_of(node.operands[0]);
  return node.regions.size() > 1 || limit == nullptr || to_integer(*limit) <= 0;
}

void Flow::add(const Region& region) {
  for (const Node& node : region.nodes) {
    if (const std::optional<Store> store = Store::of(node)) {
      add_access(node, *store);
    } else if (!node.regions.empty()) {
      add_control(node);
    } else if (!node.results.empty() && is_smooth(node.result())) {
      add_op(node);
    }
  }
}

// Most slices and single updates drop nothing for good, and guarding them would slow every stencil and every loop over
// elements. They count only where they may be cutting out a pole, as in `y = 1 / x; y[0] = 0`.
bool Flow::chooses(const Node& node) const {
  switch (node.op) {
    case Op::gather:
    case Op::scatter:
      return builder_.type(node.operands.back()).shape.rank() > 0 || with_poles_.contains(node.operands[0]);
    case Op::slice:
    case Op::update_slice:
      return with_poles_.contains(node.operands[0]);
    case Op::select:
    case Op::min:
    case Op::max:
    case Op::reduce_min:
    case Op::reduce_max:
    case Op::sort:
      return true;
    default:
      return false;
  }
}

bool Flow::may_have_poles(const Node& node) const {
  if (node.op == Op::log || node.op == Op::log1p || node.op == Op::sqrt || node.op == Op::pow) return true;
  if (node.op == Op::div) {
    const Array* divisor = builder_.constant_of(node.operands[1]);
    if (divisor == nullptr || divisor->size() > 1) return true;
  }
  return info(node.op).kind != OpKind::source && node.op != Op::matmul &&
         std::ranges::any_of(node.operands, [&](Value operand) { return with_poles_.contains(operand); });
}

void Flow::add_op(const Node& node) {
  if (builder_.type(node.result()).shape.rank() > 0 && may_have_poles(node)) with_poles_.insert(node.result());
  const bool is_choice = chooses(node);
  if (is_choice) choices_.push_back(&node);
  const Shape& shape = builder_.type(node.result()).shape;
  const bool may_be_sure = !is_choice && shape.is_known() && shape.elements() != 0;
  const ValueSpan operands = smooth_operands(node);
  for (size_t i = 0; i < operands.size(); ++i) link(operands[i], node.result(), may_be_sure && uses_all_of(node, i));
}

void Flow::add_access(const Node& node, Store store) {
  stores.insert(store);
  for (const Value operand : node.operands) {
    if (is_smooth(operand)) link(vertex_of(operand), vertex_of(store));
  }
  for (const Value result : node.results) {
    if (is_smooth(result)) link(vertex_of(store), vertex_of(result));
  }
  discardable_.push_back(vertex_of(store));
}

void Flow::add_control(const Node& node) {
  if (node.op == Op::stop_gradient) return;
  if (node.op == Op::custom_jvp || node.op == Op::custom_vjp) {
    customs.push_back(&node);
    for (const Value operand : node.operands) {
      for (const Value result : node.results) link(operand, result, false);
    }
    return;
  }
  const bool is_loop = node.op == Op::while_loop;
  if (is_loop && node.regions.size() > 1) conditional_loops.push_back(&node);
  const size_t carries = is_loop ? node.operands.size() - 1 : 0;
  for (size_t i = 0; i < carries; ++i) add_carried(node, i, node.operands[i + 1]);
  for (size_t i = 0; node.op == Op::map && i < node.operands.size(); ++i) {
    link(node.operands[i], node.regions[0].parameters[i], true);
  }

  std::optional<absl::flat_hash_set<Value>> outer;
  if (may_be_skipped(builder_, node)) {
    const Values captured = captures(node);
    discard(captured);
    outer = std::exchange(skippable_, {captured.begin(), captured.end()});
  }
  for (const Region& region : absl::MakeSpan(node.regions).first(is_loop ? 1 : node.regions.size())) {
    add(region);
    for (size_t i = 0; i < carries; ++i) add_carried(node, i, region.results[i]);
    for (size_t i = carries; i < node.results.size(); ++i) link(region.results[i], node.results[i], true);
  }
  if (outer) skippable_ = *std::move(outer);
}

// What is carried goes either to another trip or out of the loop. It is sure to be used only if both are, so a vertex
// that stands between them loses its one use with either.
void Flow::add_carried(const Node& loop, size_t carry, Value value) {
  const Value current = loop.regions[0].parameters[carry + 1], last = loop.results[carry];
  if (!is_smooth(value)) return;
  const Vertex either = vertex_of(current) + static_cast<Vertex>(max_graph_values);
  link(value, current, false);
  link_surely(value, either);
  if (!sure_uses_.try_emplace(either, 1).second) return;
  link(current, last, false);
  for (const Value use : {current, last}) surely_needs_[vertex_of(use)].push_back(either);
}

void Flow::link(Vertex from, Vertex to) {
  onward_[from].push_back(to);
  backward_[to].push_back(from);
}

void Flow::link(Value from, Value to, bool is_sure) {
  if (!is_smooth(from) || !is_smooth(to)) return;
  link(vertex_of(from), vertex_of(to));
  if (is_sure) link_surely(from, vertex_of(to));
}

void Flow::link_surely(Value from, Vertex to) {
  if (skippable_.contains(from)) return;
  surely_needs_[to].push_back(vertex_of(from));
  ++sure_uses_[vertex_of(from)];
}

Vertices Flow::downstream_of(ValueSpan values) const {
  return reached_from(vertices_of(values), onward_, [](Vertex) { return true; });
}

Vertices Flow::upstream_of(ValueSpan values) const {
  return reached_from(vertices_of(values), backward_, [](Vertex) { return true; });
}

void Flow::discard(ValueSpan values) {
  for (const Value value : values) discardable_.push_back(vertex_of(value));
}

// Takes away the sure uses by each value that has none left itself.
void Flow::drop_unsure_uses() {
  std::vector<Vertex> unused;
  for (const auto& [vertex, needs] : surely_needs_) {
    if (!sure_uses_.contains(vertex)) unused.insert(unused.end(), needs.begin(), needs.end());
  }
  reached_from(std::move(unused), surely_needs_, [&](Vertex vertex) { return --sure_uses_[vertex] == 0; });
}

Vertices Flow::discarded(const Vertices& active, ValueSpan used) && {
  for (const Node* choice : choices_) {
    if (active.contains(vertex_of(choice->result()))) discard(choice->operands);
  }
  if (discardable_.empty()) return {};
  for (const Value value : used) ++sure_uses_[vertex_of(value)];
  drop_unsure_uses();
  return reached_from(std::move(discardable_), backward_, [&](Vertex vertex) { return sure_uses_[vertex] <= 0; });
}

}  // namespace gyre::rt
