// Which values have a derivative that matters: those that depend on the program's parameters, and that its results
// depend on. No work is spent on the others.
#pragma once

#include <vector>

#include "runtime/derivatives/flow.h"

namespace gyre::rt {

class Activity {
 public:
  // Throws TraceError where a derivative would be lost.
  Activity(const GraphBuilder& builder, const Region& program, ValueSpan results, bool may_discard_results = false);

  bool is_active(Value value) const { return active_.contains(vertex_of(value)); }
  bool is_active(Store store) const { return active_.contains(vertex_of(store)); }
  const std::vector<Store>& active_stores() const { return stores_; }

  // Whether the node has an active result, or uses an active store.
  bool involves(const Node& node) const;
  // The active values from outside the node that its regions use.
  Values active_captures(const Node& node) const;

  // Whether the program may discard the value, as `where` does. Its cotangent is then zero, and must stay so even if
  // the value's partial derivatives are not finite.
  bool may_be_discarded(Value value) const { return discarded_.contains(vertex_of(value)); }
  void note_discardable(Value value) { discarded_.insert(vertex_of(value)); }

 private:
  Vertices active_, discarded_;
  std::vector<Store> stores_;
};

}  // namespace gyre::rt
