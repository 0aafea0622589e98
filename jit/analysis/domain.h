// Iteration domains, and how ops map one onto another.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "runtime/graph/graph.h"

namespace gyre::compiler {

// Where an axis ends, if that is known only at run time. Its size is then a bound.
struct Length {
  rt::Value value = rt::Value::none;
  int64_t typical = 0;

  bool exists() const { return value != rt::Value::none; }
  bool operator==(const Length& other) const { return value == other.value; }
};
// One for each axis, or none if no axis has one.
using Lengths = std::vector<Length>;

// The axes that a kernel runs over. Axes of size 1 are left out, so that shapes which differ only in those agree.
struct Domain {
  Shape extents;
  uint32_t reduced = 0;  // bit i stands for extents[i]
  Lengths lengths = {};

  static Domain of(const Shape& shape, uint32_t reduced_axes = 0, const Lengths& lengths = {});
  Domain outer() const;
  bool operator==(const Domain&) const = default;
};

using rt::is_update;
// The shape of that, which the update's values broadcast to.
Shape window_of(const rt::Graph& graph, const rt::Node& update);
// A reduce, an arg reduction or a product.
bool is_reducing(rt::Op op);
// The elementwise op that combines the terms of a sum, a product, a minimum or a maximum.
std::optional<rt::Op> combining_op(rt::Op reduction);
// How many terms go into each element of such an op.
int64_t reduced_count(const rt::Graph& graph, const rt::Node& node);
// Whether the op needs a loop. One with a handful of terms is written out, and fuses like arithmetic.
bool is_long_reduction(const rt::Graph& graph, const rt::Node& node);

// Whether each element of the result needs only the element at the same position of that operand.
bool keeps_position(const rt::Graph& graph, const rt::Node& node, size_t operand);

// Whether a reshape only splits axes. Then the operand's coordinates are sums of the result's; otherwise they would
// take a division, so the operand is stored and addressed as a flat array.
bool only_splits_axes(const Shape& from, const Shape& to);

}  // namespace gyre::compiler
