// Copies regions into a builder, and infers their types again.
#pragma once

#include <vector>

#include "runtime/graph/builder.h"
#include "runtime/graph/type_rules.h"

namespace gyre::rt {

// A value that has no copy stands for itself, so a region can be copied within the builder that recorded it.
class Splicer {
 public:
  explicit Splicer(GraphBuilder& target) : builder(target) {}
  virtual ~Splicer() = default;

  // Copies the region's nodes into the builder's innermost region, and returns its results.
  Values splice(const Region& region, ValueSpan arguments);

  void bind(ValueSpan originals, ValueSpan copies);
  Value copy_of(Value original) const;
  Values copies_of(ValueSpan originals) const;

 protected:
  // Gives the copies of the node's results.
  virtual Values copy(const Node& original);
  // Gives the node, whose operands are copies, copies of the original's regions, and adds it.
  Values add_with_regions(Node node, const Node& original);
  // Those of the node's next region.
  Types parameter_types(const Node& node) const;

  GraphBuilder& builder;

 private:
  std::vector<Value> copies_;  // by the original's index
};

// The type of a derivative. Those of the floats that are only stored are f32.
Type tangent_type(Type type);

}  // namespace gyre::rt
