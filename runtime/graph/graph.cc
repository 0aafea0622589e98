#include "runtime/graph/graph.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>

namespace gyre::rt {
namespace {

// A value is defined before it is used, so one that has not been seen by its first use is from outside.
void collect_captures(const Region& region, absl::flat_hash_set<Value>& seen, Values& outer) {
  const auto use = [&](ValueSpan values) {
    for (const Value value : values) {
      if (seen.insert(value).second) outer.push_back(value);
    }
  };
  seen.insert(region.parameters.begin(), region.parameters.end());
  for (const Node& node : region.nodes) {
    use(node.operands);
    for (const Region& inner : node.regions) collect_captures(inner, seen, outer);
    seen.insert(node.results.begin(), node.results.end());
  }
  use(region.results);
}

}  // namespace

bool has_effect(const Node& node) {
  return info(node.op).kind == OpKind::effect || std::ranges::any_of(node.regions, [](const Region& region) {
           return std::ranges::any_of(region.nodes, has_effect);
         });
}

Node read_of_window(const Node& update) {
  Node read{update.op == Op::update_slice ? Op::slice : Op::gather, update.operands, update.attributes, update.where};
  read.operands.erase(read.operands.begin() + 1);
  return read;
}

Values captures(const Node& node) {
  absl::flat_hash_set<Value> seen;
  Values outer;
  for (const Region& region : node.regions) collect_captures(region, seen, outer);
  return outer;
}

}  // namespace gyre::rt
