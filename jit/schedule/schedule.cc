#include "jit/schedule/schedule.h"

#include <algorithm>

namespace gyre::compiler {

const Read* Step::read_of(rt::Value value) const {
  const auto* found = std::ranges::find(reads, value, &Read::value);
  return found == reads.end() ? nullptr : found;
}

bool Step::updates() const {
  return std::ranges::any_of(statements, [](const Statement& statement) { return statement.update != nullptr; });
}

Schedule::Schedule(const rt::Graph& graph)
    : defined(definitions(graph)), lengths(graph, defined), stored(graph), stays_outside_reductions(graph) {}

Schedule make_schedule(const rt::Graph& graph, const CompileOptions& options) {
  Schedule schedule(graph);
  choose_stored_values(graph, options, schedule);
  group_into_steps(graph, options, schedule);
  return schedule;
}

}  // namespace gyre::compiler
