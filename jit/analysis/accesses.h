// Which elements of its arrays a loop reads and writes.
#pragma once

#include <optional>
#include <vector>

#include "jit/analysis/index_facts.h"

namespace gyre::compiler {

// A gather, a slice or an update of an array.
struct ArrayAccess {
  const rt::Node* node;
  const rt::Region* region;  // that holds the node
  bool in_branch = false;    // inside the loop
  bool in_loop = false;      // likewise

  bool writes() const { return node->op != rt::Op::gather && node->op != rt::Op::slice; }
  bool is_nested() const { return in_branch || in_loop; }
};

// A carry or a variable that a loop changes in parts. Each access takes the array as the last write left it, and
// nothing else uses it. So it behaves as memory does, though each write makes a new value.
struct LoopArray {
  std::optional<size_t> carry;  // or else it is the variable in `slot`
  int slot = -1;
  std::vector<ArrayAccess> accesses;  // in program order
  rt::Values versions;                // the values that stand for it in the loop
  const rt::Node* misuse = nullptr;   // takes it whole, or takes an old version: then it is no such array after all
};

// One for each variable that the loop assigns, and for each carry that it updates.
std::vector<LoopArray> arrays_of(const rt::Graph& graph, const LoopParts& loop);

// Where an access falls along one axis of its array.
struct Subscript {
  rt::Value value = rt::Value::none;  // the operand that gives it, if one does
  std::optional<Index> index;         // exact
  Shape shape;                        // of the axes of the index
  const rt::Node* check = nullptr;    // in the loop, that gives the value
  std::optional<Index> unchecked;     // what the check is given; without a check, the index

  Index low() const { return lowest(*index, shape); }
  Index high() const { return highest(*index, shape); }
};
using Subscripts = absl::InlinedVector<Subscript, 2>;  // by axis

Subscripts subscripts_of(const rt::Graph& graph, const IndexFacts& facts, const LoopParts& loop,
                         const rt::Node& access);

// The index operands of a gather or a scatter.
inline rt::ValueSpan indices_of(const rt::Node& node) {
  return rt::ValueSpan(node.operands).subspan(node.op == rt::Op::gather ? 1 : 2);
}
inline bool is_indexing(rt::Op op) {
  return op == rt::Op::gather || op == rt::Op::scatter || op == rt::Op::scatter_add;
}

// What such a node reads or writes: the shape of a gather's result, or that a scatter's updates broadcast to.
Shape indexed_shape(const rt::Graph& graph, const rt::Node& node);

// Whether the index has only the loop's trip, and values from before the loop.
bool follows_trip(const IndexFacts& facts, const LoopParts& loop, const Index& index);

}  // namespace gyre::compiler
