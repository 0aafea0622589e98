// `while (i < n) { ...; i += 1; k += 2; }` becomes a loop of n - i trips, in which i and k follow from the trip.
#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <utility>

#include "jit/analysis/accesses.h"
#include "jit/loops/loops.h"
#include "jit/passes/rewriter.h"

namespace gyre::compiler {
namespace {

// The condition holds while `low` is below `high`, and each trip brings them closer by `step`.
struct Approach {
  Index low, high;  // on the first trip
  int64_t step;
};

struct Counting {
  std::vector<std::optional<Index>> steps;  // of each carry that goes up by the same on every trip
  std::optional<Approach> end;
};

bool is_counter(const rt::Graph& graph, Value carry) {
  return is_index_dtype(graph.dtype(carry)) && graph.shape(carry).rank() == 0;
}

// The counters must not wrap, or the loop would go on where the count ends it.
std::optional<Approach> approach_of(const IndexFacts& facts, const LoopParts& loop, const Counting& counting) {
  const rt::Region& condition = *loop.condition;
  const Node* test = facts.definition(condition.results.front());
  if (test == nullptr || (test->op != Op::less && test->op != Op::less_equal)) return std::nullopt;
  const std::optional<Index> low = facts.exact(test->operands[0]), high = facts.exact(test->operands[1]);
  if (!low || !high || !std::ranges::all_of(condition.nodes, is_speculable)) return std::nullopt;
  Approach approach{*low, *high, 0};
  for (size_t i = 0; i < loop.carries; ++i) {
    const Value own = condition.parameters[i + 1];
    if (low->factor_of(own) == 0 && high->factor_of(own) == 0) continue;
    const std::optional<Index>& step = counting.steps[i];
    if (!step || !step->is_constant() || facts.exact(loop.body.results[i]) != Index::of(loop.parameter(i)) + *step)
      return std::nullopt;
    approach.step += (low->factor_of(own) - high->factor_of(own)) * step->constant;
    approach.low = approach.low.with(own, Index::of(loop.initial(i)));
    approach.high = approach.high.with(own, Index::of(loop.initial(i)));
  }
  const auto is_local = [&](const Term& term) { return facts.is_inside(value_of(term), condition); };
  if (approach.step <= 0 || std::ranges::any_of((approach.low).values, is_local) ||
      std::ranges::any_of(approach.high.values, is_local)) {
    return std::nullopt;
  }
  if (test->op == Op::less) return approach;
  if (facts.interval(test->operands[1]).high != INT64_MAX)
    return Approach{approach.low, approach.high + 1, approach.step};
  if (facts.interval(test->operands[0]).low != INT64_MIN)
    return Approach{approach.low + -1, approach.high, approach.step};
  return std::nullopt;
}

std::optional<Counting> counting_of(const rt::Graph& graph, const IndexFacts& facts, const LoopParts& loop) {
  Counting counting;
  for (size_t i = 0; i < loop.carries; ++i) {
    std::optional<Index>& step = counting.steps.emplace_back();
    if (!is_counter(graph, loop.parameter(i))) continue;
    step = *facts.index(loop.body.results[i]) - Index::of(loop.parameter(i));
    if (!follows_trip(facts, loop, *step) || step->factor_of(loop.body.parameters[0]) != 0) step.reset();
  }
  if (std::ranges::none_of(counting.steps, [](const auto& step) { return step.has_value(); })) return std::nullopt;
  if (loop.condition != nullptr) counting.end = approach_of(facts, loop, counting);
  return loop.condition == nullptr || counting.end ? std::optional(counting) : std::nullopt;
}

class LoopCounter final : public Rewriter {
 public:
  LoopCounter(const rt::Graph& graph, const absl::flat_hash_map<const Node*, Counting>& plans)
      : Rewriter(graph), plans_(plans) {}

 private:
  Values rewrite(const Node& node) override {
    const auto found = plans_.find(&node);
    if (found == plans_.end()) return copy(node);
    const LoopParts loop(node);
    const auto& [steps, end] = found->second;
    const Value trips = end ? trips_until(*end, mapped(loop.limit())) : mapped(loop.limit());
    const Values initial = mapped(ValueSpan(node.operands).subspan(1));
    const auto with_counters = [&, &steps = steps](Values carries, Value trip) {
      for (size_t i = 0; i < loop.carries; ++i) {
        if (!steps[i]) continue;
        const Value gone = add(Op::mul, {trip, evaluate(*steps[i])});
        carries[i] = cast(add(Op::add, {cast(initial[i], i64), gone}), type_of(initial[i]).dtype);
      }
      return carries;
    };
    const Values results = loop_like(node, trips, initial, [&](Value trip, Values carries) {
      carries = with_counters(std::move(carries), trip);
      carries.insert(carries.begin(), trip);
      return inline_region(loop.body, carries);
    });
    return with_counters(results, add(Op::max, {trips, integer(0, i64)}));
  }

  Value trips_until(const Approach& end, Value limit) {
    const Value low = evaluate(end.low), one = integer(1, i64);
    Value trips = add(Op::sub, {add(Op::max, {evaluate(end.high), low}), low});
    if (end.step != 1)
      trips = add(Op::add, {add(Op::floor_div, {add(Op::sub, {trips, one}), integer(end.step, i64)}), one});
    const rt::Array* most = builder.constant_of(limit);
    return most != nullptr && rt::to_integer(*most) == INT64_MAX ? trips : add(Op::min, {trips, limit});
  }

  const absl::flat_hash_map<const Node*, Counting>& plans_;
};

}  // namespace

rt::Graph count_loops(rt::Graph graph, const CompileOptions& options) {
  if (!options.enables(Optimization::index_ranges)) return graph;
  std::optional<IndexFacts> facts;
  absl::flat_hash_map<const Node*, Counting> plans;
  for_each_loop(graph.body, [&](const LoopParts& loop) {
    const auto counts = [&](Value carry) { return is_counter(graph, carry); };
    if (loop.has_stacks() || loop.node.get<rt::Loop>().reverse || std::ranges::none_of(loop.node.results, counts))
      return;
    if (!facts) facts.emplace(graph);
    if (std::optional<Counting> counting = counting_of(graph, *facts, loop))
      plans.emplace(&loop.node, std::move(*counting));
  });
  return plans.empty() ? std::move(graph) : LoopCounter(graph, plans).run();
}

}  // namespace gyre::compiler
