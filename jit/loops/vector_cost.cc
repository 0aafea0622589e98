// Counts a trip's instructions both ways.
#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "jit/analysis/domain.h"
#include "jit/analysis/work.h"
#include "jit/loops/vector_plan.h"

namespace gyre::compiler {
namespace {

class TripCoster {
 public:
  TripCoster(const rt::Graph& graph, const IndexFacts& facts, const LoopParts& loop, const VectorPlan& plan,
             const Target& target)
      : graph_(graph), facts_(facts), loop_(loop), plan_(plan), costs_(target.costs) {
    size_t widest = 4;
    for_each_node(loop.body, [&](const Node& node) {
      for (const Value result : node.results) {
        if (plan.varying[result] && !is_address(result)) widest = std::max(widest, size_of(graph.dtype(result)));
      }
    });
    lanes_ = target.vector_bytes / static_cast<int>(widest);
  }

  TripCost run() const {
    TripCost total = of_region(loop_.body);
    total.scalar += loop_overhead;
    total.vector += loop_overhead / lanes_;
    total.lanes = lanes_;
    for (size_t i = 0; i < loop_.carries; ++i) {
      const bool waits =
          plan_.carries[i].kind == CarryRole::Kind::accumulator && is_float(graph_.dtype(loop_.parameter(i)));
      if (waits) total.scalar = std::max<double>(total.scalar, costs_.fma_latency * costs_.arithmetic_units);
    }
    return total;
  }

 private:
  static constexpr double loop_overhead = 1;
  static constexpr double typical_trips = 16;

  // An integer that follows the trip, and so ends up in the addresses.
  bool is_address(Value value) const {
    const std::optional<Index> index = facts_.index(value);
    const auto is_regular = [&](const Term& term) {
      return value_of(term) == loop_.body.parameters[0] || !plan_.varying[value_of(term)];
    };
    const Node* made = facts_.definition(value);
    return (index && std::ranges::all_of(index->values, is_regular)) || plan_.needless_checks.contains(made);
  }

  TripCost of_region(const rt::Region& region) const {
    TripCost total;
    for (const Node& node : region.nodes) {
      const TripCost own = node.regions.empty() ? of_op(node) : of_control(node);
      total.scalar += own.scalar;
      total.vector += own.vector;
    }
    return total;
  }

  TripCost of_control(const Node& node) const {
    TripCost total;
    for (const rt::Region& region : node.regions) {
      const TripCost inside = of_region(region);
      total.scalar += inside.scalar;
      total.vector += inside.vector;
    }
    const double selects = static_cast<double>(node.results.size()) / lanes_;
    if (node.op == Op::switch_case) {
      const double mispredicted = plan_.varying[node.operands[0]] ? costs_.risky_branch / 4.0 : 0;
      return {1 + mispredicted + total.scalar / static_cast<double>(node.regions.size()), total.vector + selects};
    }
    // Lanes that end apart wait for the slowest.
    const LoopParts inner(node);
    if (plan_.varying.diverges(inner)) total.vector = 1.5 * (total.vector + selects);
    const std::optional<int64_t> limit = integer_constant(facts_.definition(inner.limit()));
    const double trips = limit ? std::clamp<double>(static_cast<double>(*limit), 0, typical_trips) : typical_trips;
    return {trips * (total.scalar + loop_overhead), trips * (total.vector + loop_overhead / lanes_)};
  }

  TripCost of_op(const Node& node) const {
    if (is_indexing(node.op)) return of_access(node);
    if (node.results.empty() || is_address(node.result())) return {};
    const auto elements =
        static_cast<double>(graph_.shape(is_reducing(node.op) ? node.operands[0] : node.result()).elements());
    const double scalar = instructions_for(graph_, node, false) * std::ceil(elements / lanes_);
    if (!plan_.varying[node.result()]) return {scalar, scalar / lanes_};
    int each = is_check(node.op) ? costs_.vector_check : instructions_for(graph_, node);
    if (node.op == Op::cast && graph_.dtype(node.result()) == i64 && is_float(graph_.dtype(node.operands[0])))
      each += costs_.wide_truncation;
    return {scalar, each * elements / lanes_};
  }

  TripCost of_access(const Node& node) const {
    const bool writes = node.op != Op::gather;
    const Value moved = writes ? node.operands[1] : node.result();
    const auto elements = static_cast<double>(graph_.shape(moved).elements());
    const double scalar = (node.op == Op::scatter_add ? 3 : 1) * std::ceil(elements / lanes_);
    const Shape& data = graph_.shape(node.operands[0]);
    int axis = node.get<rt::Indexing>().axis;
    std::optional<int64_t> stride = plan_.varying[node.operands[0]] ? std::nullopt : std::optional<int64_t>(0);
    for (const Value value : indices_of(node)) {
      const int64_t size = data[axis++];
      if (!plan_.varying[value]) continue;
      const Index* index = plan_.regular_index(value, size);
      const std::optional<Index> own = index != nullptr    ? *index
                                       : is_address(value) ? facts_.index(value)
                                                           : std::nullopt;
      if (!own || !own->is_modest()) return {scalar, elements * costs_.gathered_lane + (writes ? scalar : 0)};
      constexpr int64_t far = 1 << 10;
      if (stride) *stride += own->factor_of(loop_.body.parameters[0]) * std::min(data.slice(axis).elements(), far);
    }
    if (stride && std::abs(*stride) <= 1) return {scalar, scalar * elements / lanes_};
    return {scalar, elements * (writes ? costs_.stored_lane + scalar - 1 : costs_.inserted_lane)};
  }

  const rt::Graph& graph_;
  const IndexFacts& facts_;
  const LoopParts& loop_;
  const VectorPlan& plan_;
  const Costs& costs_;
  int lanes_ = 1;
};

}  // namespace

TripCost trip_cost(const rt::Graph& graph, const IndexFacts& facts, const LoopParts& loop, const VectorPlan& plan,
                   const Target& target) {
  return TripCoster(graph, facts, loop, plan, target).run();
}

}  // namespace gyre::compiler
