// Questions that several passes ask of a graph.
#pragma once

#include <absl/functional/function_ref.h>

#include <cstdint>
#include <optional>
#include <vector>

#include "runtime/graph/graph.h"

namespace gyre::compiler {

// The words of every stage that reads a graph.
using rt::Node;
using rt::Op;
using rt::Region;
using rt::Value;
using rt::Values;
using rt::ValueSpan;

// One T for each value of a graph.
template <class T>
class ValueMap {
 public:
  explicit ValueMap(const rt::Graph& graph, const T& initial = T{}) : cells_(graph.types.size(), Cell{initial}) {}
  T& operator[](rt::Value value) { return cells_[rt::index_of(value)].item; }
  const T& operator[](rt::Value value) const { return cells_[rt::index_of(value)].item; }

 private:
  struct Cell {  // keeps std::vector<bool> away
    T item;
  };
  std::vector<Cell> cells_;
};

// Both visit nested regions too, each node before those inside it.
void for_each_node(const rt::Region& region, absl::FunctionRef<void(const rt::Node&)> visit);
bool any_node(const rt::Region& region, absl::FunctionRef<bool(const rt::Node&)> test);
bool contains(const rt::Region& region, rt::Op op);

// The node that makes each value; null for a parameter.
ValueMap<const rt::Node*> definitions(const rt::Graph& graph);
// How often each value is an operand or a region's result.
ValueMap<int> use_counts(const rt::Graph& graph);

// The value of a scalar integer constant. `definition` may be null.
std::optional<int64_t> integer_constant(const rt::Node* definition);

// Whether the op only says where its result's elements lie in its operand.
bool is_view(rt::Op op);
bool is_check(rt::Op op);
inline bool is_elementwise(rt::Op op) { return rt::info(op).kind == rt::OpKind::elementwise; }
inline bool takes_lines(rt::Op op) { return rt::info(op).kind == rt::OpKind::lines; }
// Whether the node is no formula, but works on operands that are complete: control flow, an effect or a call.
inline bool takes_whole_values(const rt::Node& node) {
  return !node.regions.empty() || rt::has_effect(node) || takes_lines(node.op);
}
// Whether running the node where the program would not have is harmless: it cannot fail, act or go on for ever.
bool is_speculable(const rt::Node& node);

// Names for the parts of a while_loop node.
struct LoopParts {
  explicit LoopParts(const rt::Node& loop)
      : node(loop),
        body(loop.regions.front()),
        condition(loop.regions.size() > 1 ? &loop.regions[1] : nullptr),
        carries(loop.operands.size() - 1) {}

  rt::Value limit() const { return node.operands.front(); }
  rt::Value initial(size_t carry) const { return node.operands[carry + 1]; }
  rt::Value parameter(size_t carry) const { return body.parameters[carry + 1]; }
  bool has_stacks() const { return node.results.size() > carries; }

  const rt::Node& node;
  const rt::Region& body;
  const rt::Region* condition;
  size_t carries;
};

// Visits the loops that lie in no map, each before those inside it. A map's elements already fill the vectors.
void for_each_loop(const rt::Region& region, absl::FunctionRef<void(const LoopParts&)> visit);

}  // namespace gyre::compiler
