// Which axes of each value stop at a run-time length. A `resize` gives one, and views and formulas pass it on. What an
// update, a loop or a branch gives is a whole buffer, and has none.
#pragma once

#include <absl/container/flat_hash_map.h>

#include "jit/analysis/domain.h"
#include "jit/analysis/queries.h"

namespace gyre::compiler {

class ValueLengths {
 public:
  ValueLengths(const rt::Graph& graph, const ValueMap<const rt::Node*>& defined);

  const Lengths& operator[](rt::Value value) const {
    const auto found = lengths_.find(value);
    return found == lengths_.end() ? none_ : found->second;
  }
  Domain domain_of(rt::Value value, uint32_t reduced_axes = 0) const {
    return Domain::of(graph_.shape(value), reduced_axes, (*this)[value]);
  }
  // Of the part that an update writes, which has this many axes.
  Lengths of_window(const rt::Node& update, int rank) const;
  // Whether a reshape leaves some length without an axis of its own. Its operand must then be stored.
  bool loses_length(const rt::Node& reshape) const;

 private:
  Lengths infer(const rt::Node& node, const ValueMap<const rt::Node*>& defined) const;
  // Takes the lengths of axes [first, last) of a value for the axes that end at `end`.
  void inherit(Lengths& lengths, int end, rt::Value value, int first = 0, int last = max_rank) const;

  const rt::Graph& graph_;
  absl::flat_hash_map<rt::Value, Lengths> lengths_;
  Lengths none_;
};

}  // namespace gyre::compiler
