#include "runtime/derivatives/prepare.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <utility>

namespace gyre::rt {
namespace {

// A row's own copy of a cotangent up to this size costs less than the vectors that a loop would lose.
constexpr int64_t max_copied_per_row = 256;
// Past this size, a value that is larger than its operands is better fused than kept.
constexpr int64_t max_lifted_expansion = int64_t{1} << 16;

class Preparer {
 public:
  Preparer(Algebra& algebra, Activity& activity) : a_(algebra), activity_(activity) {}

  void visit(Region& region) {
    std::vector<Node> nodes;
    nodes.reserve(region.nodes.size());
    for (Node& node : region.nodes) {
      if (!node.regions.empty() && !is_derivative_mark(node.op) && activity_.involves(node)) prepare(node, nodes);
      nodes.push_back(std::move(node));
    }
    region.nodes = std::move(nodes);
  }

 private:
  void prepare(Node& node, std::vector<Node>& before) {
    a_.where = node.where;
    if (node.op == Op::map && needs_order(node)) make_loop(node, before);
    for (Region& inner : node.regions) visit(inner);
    if (node.op != Op::switch_case) lift(node, before);
    if (node.op == Op::while_loop && node.regions.size() > 1) count_trips(node, before);
  }

  Value append(std::vector<Node>& nodes, absl::FunctionRef<Value()> make) {
    Region made = a_.region({}, [&](ValueSpan) { return Values{make()}; });
    std::ranges::move(made.nodes, std::back_inserter(nodes));
    return made.results.front();
  }

  bool cannot_fail(const Node& node) const {
    if (!node.regions.empty() || has_effect(node) || !a_.shape(node.result()).is_known()) return false;
    if (!std::ranges::all_of(node.operands, [&](Value operand) { return a_.shape(operand).is_known(); })) return false;
    if (node.op == Op::floor_div || node.op == Op::mod) return is_float(a_.dtype(node.result()));
    const auto* indexing = std::get_if<Indexing>(&node.attributes);
    if (indexing == nullptr) return true;
    for (size_t i = 1; i < node.operands.size(); ++i) {
      const Array* index = a_.builder.constant_of(node.operands[i]);
      if (node.op != Op::gather || index == nullptr || index->shape().rank() != 0) return false;
      const int64_t size = a_.shape(node.operands[0])[indexing->axis + static_cast<int>(i) - 1];
      if (to_integer(*index) < -size || to_integer(*index) >= size) return false;
    }
    return true;
  }

  bool expands(const Node& node) const {
    const int64_t size = a_.shape(node.result()).elements();
    return node.op != Op::constant && size > max_lifted_expansion &&
           std::ranges::all_of(node.operands, [&](Value operand) { return a_.shape(operand).elements() < size; });
  }

  void lift(Node& owner, std::vector<Node>& before) {
    Region& body = owner.regions.front();
    const bool may_be_unused = may_be_skipped(a_.builder, owner);
    absl::flat_hash_set<Value> inside(body.parameters.begin(), body.parameters.end());
    std::vector<Node> kept;
    for (Node& node : body.nodes) {
      const bool stays = std::ranges::any_of(node.operands, [&](Value operand) { return inside.contains(operand); }) ||
                         !cannot_fail(node) || expands(node);
      if (stays) inside.insert(node.results.begin(), node.results.end());
      if (!stays && may_be_unused) activity_.note_discardable(node.result());
      (stays ? kept : before).push_back(std::move(node));
    }
    body.nodes = std::move(kept);
  }

  void count_trips(Node& loop, std::vector<Node>& before) {
    const Type count{{}, i64};
    loop.operands.push_back(append(before, [&] { return a_.integer(0); }));
    for (Region& region : loop.regions) region.parameters.push_back(a_.fresh(count));
    Region& body = loop.regions.front();
    body.results.push_back(append(body.nodes, [&] { return a_.plus(body.parameters.back(), a_.integer(1)); }));
    loop.results.push_back(a_.fresh(count));
    auto& invariants = std::get<Loop>(loop.attributes).invariants;
    if (!invariants.empty()) invariants.emplace_back();
  }

  // Whether a node of the region, or with `directly` false only one inside its nodes, passes the test.
  static bool has_node(const Region& region, bool directly, absl::FunctionRef<bool(const Node&)> test) {
    return std::ranges::any_of(region.nodes, [&](const Node& node) {
      return (directly && test(node)) ||
             std::ranges::any_of(node.regions, [&](const Region& inner) { return has_node(inner, true, test); });
    });
  }

  bool needs_order(const Node& map) const {
    const Values shared = activity_.active_captures(map);
    const auto uses_store = [&](const Node& node) { return Store::of(node) && activity_.involves(node); };
    const auto picks_from_table = [&](const Node& node) {
      if (node.op != Op::gather || std::ranges::count(shared, node.operands[0]) == 0) return false;
      const int64_t size = a_.shape(node.operands[0]).elements();
      return size == any_dim || size > max_copied_per_row;
    };
    // The rows' scatters join into one only if they are alike, and along the first axis.
    const auto scatters_apart = [&](const Node& node) {
      return picks_from_table(node) && (node.get<Indexing>().axis != 0 || !a_.shape(node.result()).is_known());
    };
    const Region& body = map.regions.front();
    return has_node(body, true, uses_store) || has_node(body, true, scatters_apart) ||
           has_node(body, false, picks_from_table);
  }

  void make_loop(Node& map, std::vector<Node>& before) {
    Region& body = map.regions.front();
    const Value index = a_.fresh({{}, i64});
    std::vector<Node> rows;
    for (size_t i = 0; i < map.operands.size(); ++i) {
      rows.push_back({Op::gather, {map.operands[i], index}, Indexing{}, map.where, {}, {body.parameters[i]}});
    }
    body.nodes.insert(body.nodes.begin(), rows.begin(), rows.end());
    body.parameters = {index};
    const Value longest = *std::ranges::max_element(map.operands, {}, [&](Value x) { return a_.shape(x)[0]; });
    map.operands = {append(before, [&] { return a_(Op::dim, {longest}, Axis{0}); })};
    map.attributes = Loop{map.get<Label>().text};
    map.op = Op::while_loop;
  }

  Algebra& a_;
  Activity& activity_;
};

}  // namespace

void prepare_for_reversal(Algebra& algebra, Activity& activity, Region& program) {
  Preparer(algebra, activity).visit(program);
}

}  // namespace gyre::rt
