// A traced program: SSA values, in nested regions of nodes.
#pragma once

#include <absl/container/inlined_vector.h>
#include <absl/types/span.h>

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "runtime/graph/attributes.h"
#include "runtime/graph/op.h"
#include "runtime/location.h"

namespace gyre::rt {

// A position in Graph::types.
enum class Value : int32_t { none = -1 };
inline size_t index_of(Value value) { return static_cast<size_t>(value); }

using Values = absl::InlinedVector<Value, 4>;
using ValueSpan = absl::Span<const Value>;

// A dtype and a shape, whose sizes may be any_dim until the graph is specialised.
using Type = Spec;

struct Node;

// A region sees every value that is defined before its node in an enclosing region. So tracing lifts no captures,
// and hoisting a node is moving it.
struct Region {
  Values parameters;
  std::vector<Node> nodes;
  Values results;
};

struct Node {
  Op op;
  Values operands;
  Attributes attributes;
  Location where;  // in the user's program
  std::vector<Region> regions;
  Values results;

  template <class T>
  const T& get() const {
    return std::get<T>(attributes);
  }
  Value result() const { return results.front(); }
};

struct Graph {
  std::string name;
  Region body;
  std::vector<Type> types;      // of every value
  std::vector<Type> variables;  // the caller supplies one variable for each
  std::vector<Type> lists;      // element types; the caller supplies one list for each

  const Type& type(Value value) const { return types[index_of(value)]; }
  const Shape& shape(Value value) const { return type(value).shape; }
  DType dtype(Value value) const { return type(value).dtype; }
};

// The region that a switch_case runs.
inline size_t branch_index(const Node& node, int64_t selector) {
  return std::min(static_cast<size_t>(selector), node.regions.size() - 1);
}

// Whether the node, or one inside it, is an effect.
bool has_effect(const Node& node);

// The gather or slice that reads what an update overwrites. It has no result yet.
Node read_of_window(const Node& update);

// The outer values that the node's regions use, each once, in order of first use.
Values captures(const Node& node);

}  // namespace gyre::rt
