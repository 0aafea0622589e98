// Where an op finds, in its operands, what it needs for one element of its result.
#pragma once

#include <absl/functional/function_ref.h>
#include <absl/types/span.h>

#include "jit/analysis/affine.h"
#include "jit/analysis/boxes.h"

namespace gyre::compiler {

// An element's position along each axis of its tensor.
using Coordinates = absl::InlinedVector<Index, 3>;

// Runs the next of `axes` along each of the shape's axes that is longer than 1.
Coordinates along_axes(const Shape& shape, absl::Span<const int> axes);

// In an operand that broadcasts to `at`'s tensor.
Coordinates broadcast_from(absl::Span<const Index> at, const Shape& operand);

// In the tensor that the box is a part of.
Coordinates within_box(const Coordinates& at, const Box& box);

// In a view's operand. A reshape must only split axes.
Coordinates through_view(const rt::Graph& graph, const rt::Node& view, const Coordinates& at);

// In a gather's or a scatter's data. `position` gives the element of an index operand, which picks along that axis.
using IndexReader = absl::FunctionRef<Index(rt::Value index, const Coordinates& at, int axis)>;
Coordinates through_indices(const rt::Graph& graph, const rt::Node& node, const Coordinates& at, IndexReader position);

// In one operand of a reduction or a product, for the term at `reduced`.
Coordinates of_term(const rt::Graph& graph, const rt::Node& node, size_t operand, const Coordinates& at,
                    const Coordinates& reduced);

// The axes of its first operand that a reduction or a product runs along, a bit for each.
uint32_t reduced_axes_of(const rt::Graph& graph, const rt::Node& node);

}  // namespace gyre::compiler
