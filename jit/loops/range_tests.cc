#include "jit/loops/range_tests.h"

#include <algorithm>

namespace gyre::compiler {

std::optional<RangeTests> plan_range_tests(const rt::Graph& graph, std::optional<IndexFacts>& facts,
                                           const LoopParts& loop) {
  constexpr size_t max_conditions = 16;
  if (loop.has_stacks() || contains(loop.body, Op::while_loop) || contains(loop.body, Op::map)) return std::nullopt;
  RangeTests tests;
  for_each_node(loop.body, [&](const Node& node) {
    if (node.op != Op::check_index || node.operands.size() != 1 || graph.shape(node.result()).rank() != 0) return;
    if (!facts) facts.emplace(graph);
    const Index index = *facts->index(node.operands[0]);
    const int64_t size = node.get<rt::IndexCheck>().size;
    if (!follows_trip(*facts, loop, index) || tests.conditions.size() > max_conditions) return;
    const std::optional<Conditions> needed = stay_in_range(*facts, loop, index, index, size);
    if (!needed) return;
    for (const Index& condition : *needed) {
      if (std::ranges::count(tests.conditions, condition) == 0) tests.conditions.push_back(condition);
    }
    tests.indices.emplace(&node, index);
    if (index.factor_of(loop.body.parameters[0]) != 0) tests.most_trips = std::min(tests.most_trips, size);
  });
  return tests.indices.empty() ? std::nullopt : std::optional(tests);
}

}  // namespace gyre::compiler
