#include "frontend/control/join.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <utility>
#include <vector>

namespace gyre::frontend {
namespace {

// The column's value if no branch is needed to find it.
rt::Value without_branching(Trace& trace, const rt::Node& branch, const Column& column) {
  const rt::Value selector = branch.operands[0];
  if (std::ranges::count(column, column.front()) == std::ssize(column)) return column.front();
  if (trace.builder().type(selector).dtype != boolean) return rt::Value::none;
  if (column == Column{trace.truth(false), trace.truth(true)}) return selector;
  if (column != Column{trace.truth(true), trace.truth(false)}) return rt::Value::none;
  return trace.builder().add(rt::Op::bit_not, {selector}, {}, branch.where);
}

bool may_hold_kept_fault(Trace& trace, const rt::Node& branch) {
  return trace.demands().faults != compiler::Faults::any &&
         std::ranges::any_of(branch.regions, [](const rt::Region& arm) { return !arm.nodes.empty(); });
}

}  // namespace

rt::Values join_arms(Trace& trace, rt::Node branch, absl::Span<const Column> columns) {
  absl::flat_hash_map<Column, rt::Value> joined;
  std::vector<const Column*> results;
  for (const Column& column : columns) {
    if (joined.contains(column)) continue;
    const rt::Value value = joined[column] = without_branching(trace, branch, column);
    if (value != rt::Value::none) continue;
    results.push_back(&column);
    for (size_t arm = 0; arm < column.size(); ++arm) branch.regions[arm].results.push_back(column[arm]);
  }
  if (!results.empty() || rt::has_effect(branch) || may_hold_kept_fault(trace, branch)) {
    const rt::Values values = trace.builder().add(std::move(branch));
    for (size_t i = 0; i < results.size(); ++i) joined[*results[i]] = values[i];
  }
  rt::Values values;
  for (const Column& column : columns) values.push_back(joined[column]);
  return values;
}

}  // namespace gyre::frontend
