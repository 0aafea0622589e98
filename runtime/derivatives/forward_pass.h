// The program while it is being reversed: where each value comes from, and what has been added to keep it.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <map>
#include <utility>
#include <vector>

#include "runtime/derivatives/algebra.h"

namespace gyre::rt {

// A point in a region: after so many of its nodes.
struct Point {
  Region* region;
  size_t nodes;
};

struct Definition {
  Point after;
  const Node* node = nullptr;  // null for a parameter, and for a value that has been added
};

// The first value to have a size that is unknown while tracing. Sizes with one source are equal.
struct SizeSource {
  Value value;
  int axis;
  bool operator==(const SizeSource&) const = default;
};

class ForwardPass {
 public:
  ForwardPass(Algebra& algebra, Region& program);

  // Null for a value from outside the program.
  const Definition* definition(Value value) const;
  // The node that has the region; null for the program itself.
  Node* owner(const Region& region) const;
  Point before(const Node& node) const { return points_.at(&node); }

  // `axis` has an unknown size.
  SizeSource size_source(Value value, int axis) const;
  // Whether the value has one shape on every trip of the loop that defines it.
  bool keeps_shape(Value value) const;

  // Adds nodes, after those already added at that point. Gives what `make` gives, which may be none.
  Value insert(Point point, absl::FunctionRef<Value()> make);
  // Gives a node one more result, which is the given one of each region's.
  Value add_result(Node& node, ValueSpan from_regions, const Type& type);

  // Moves the added nodes into the program, which ends the use of this object.
  void finish();

 private:
  struct UnknownSizes {
    PerAxis<SizeSource> sources;
    int depth = 0;  // of the innermost region whose every run may change them
  };
  struct Nesting {
    Node* owner;
    int depth;
  };

  void survey(Region& region, Node* owner, int depth);
  void note_sizes(const Node& node, size_t position, int depth);
  int depth_of_sizes(ValueSpan values) const;
  UnknownSizes sizes_of_result(const Node& node, size_t position, int depth) const;
  std::optional<SizeSource> inherited_size(const Node& node, int axis) const;
  std::optional<SizeSource> inferred_size(const Node& reshape) const;
  std::optional<SizeSource> broadcast_size(ValueSpan operands, int from_end) const;
  void finish(Region& region);

  Algebra& a_;
  Region& program_;
  absl::flat_hash_map<Value, Definition> definitions_;
  absl::flat_hash_map<const Node*, Point> points_;
  absl::flat_hash_map<const Region*, Nesting> nestings_;
  absl::flat_hash_map<Value, UnknownSizes> sizes_;
  absl::flat_hash_map<const Region*, std::map<size_t, std::vector<Node>>> insertions_;
};

}  // namespace gyre::rt
