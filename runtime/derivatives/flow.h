// The ways along which a small change spreads through a program.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <compare>
#include <cstdint>
#include <optional>
#include <set>
#include <vector>

#include "runtime/graph/builder.h"

namespace gyre::rt {

// A variable or a list.
struct Store {
  bool is_variable;
  int index;
  auto operator<=>(const Store&) const = default;

  // The one that the node uses, if any.
  static std::optional<Store> of(const Node& node);
};

// Whether the regions of a loop, a branch or a map may never run.
bool may_be_skipped(const GraphBuilder& builder, const Node& node);

// A value, or below zero a store.
using Vertex = int64_t;
using Vertices = absl::flat_hash_set<Vertex>;
inline Vertex vertex_of(Value value) { return static_cast<Vertex>(value); }
inline Vertex vertex_of(Store store) { return -2 - 2 * Vertex{store.index} - (store.is_variable ? 1 : 0); }

class Flow {
 public:
  Flow(const GraphBuilder& builder, const Region& program) : builder_(builder) { add(program); }

  Vertices downstream_of(ValueSpan values) const;
  Vertices upstream_of(ValueSpan values) const;

  void discard(ValueSpan values);
  // What may have a cotangent of zero because something active did not choose it. That leaves out a value whose every
  // element also reaches the `used` values by a way with no choice, as the argument of a softmax does.
  Vertices discarded(const Vertices& active, ValueSpan used) &&;

  std::set<Store> stores;
  std::vector<const Node*> customs;
  std::vector<const Node*> conditional_loops;

 private:
  using Edges = absl::flat_hash_map<Vertex, absl::InlinedVector<Vertex, 2>>;

  void add(const Region& region);
  bool chooses(const Node& node) const;
  bool may_have_poles(const Node& node) const;
  void add_op(const Node& node);
  void add_access(const Node& node, Store store);
  void add_control(const Node& node);
  void add_carried(const Node& loop, size_t carry, Value value);
  bool is_smooth(Value value) const { return is_float(builder_.type(value).dtype); }
  void link(Vertex from, Vertex to);
  void link(Value from, Value to, bool is_sure);
  void link_surely(Value from, Vertex to);
  void drop_unsure_uses();

  const GraphBuilder& builder_;
  Edges onward_, backward_;
  Edges surely_needs_;  // every element of these, whenever it is made
  absl::flat_hash_map<Vertex, int> sure_uses_;
  absl::flat_hash_set<Value> skippable_;   // the captures of the innermost region that may not run
  absl::flat_hash_set<Value> with_poles_;  // tensors whose formulas may be infinite or NaN at finite arguments
  std::vector<Vertex> discardable_;
  std::vector<const Node*> choices_;
};

}  // namespace gyre::rt
