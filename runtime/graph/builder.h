// The one way to make a graph: every node passes its type rule on the way in.
#pragma once

#include <utility>
#include <vector>

#include "runtime/graph/graph.h"

namespace gyre::rt {

// Past these the builder throws LimitError.
inline constexpr size_t max_graph_values = size_t{1} << 21;
inline constexpr int max_region_depth = 128;

// The most elements in a constant that folding makes.
inline constexpr int64_t max_folded_elements = 16;

class GraphBuilder {
 public:
  explicit GraphBuilder(std::string name);

  // The graph so far. Its types and slots are current; its body arrives with finish().
  const Graph& graph() const { return graph_; }
  const Type& type(Value value) const { return graph_.type(value); }

  // The value's contents if it is a constant, else null.
  const Array* constant_of(Value value) const;

  Slot add_variable(Type type);
  Slot add_list(Type element);

  // Adds a parameter to the innermost open region.
  Value parameter(Type type);
  Value constant(Array array);

  // Adds a node with one result. Small results of constant operands are folded, unless computing them faults.
  Value add(Op op, ValueSpan operands, Attributes attributes = {}, Location where = {});

  // Adds any node, folding it likewise, and gives it fresh results. Sizes that are known replace their Extents.
  Values add(Node node);

  void open_region();
  Region close_region(Values results);
  // Goes on with a region that was closed at this depth.
  void reopen_region(Region region) { open_.push_back(std::move(region)); }

  // How many regions are open inside the graph's body.
  int depth() const { return static_cast<int>(open_.size()) - 1; }

  // What the enclosing region at `depth` has so far.
  const Region& region_at(int depth) const { return open_[static_cast<size_t>(depth)]; }

  // Adds a node to the enclosing region at `depth`, ahead of the node that is being built there.
  Values add_at(int depth, Node node);

  Graph finish(Values results) &&;

 private:
  Value define(const Type& type);
  Value known_range(int depth, const Node& node);
  Array fold(const Node& node, const Type& result) const;
  void resolve_extents(Node& node, const Type& result) const;

  Graph graph_;
  std::vector<Region> open_;
  std::vector<Array> constants_;  // by value
};

}  // namespace gyre::rt
