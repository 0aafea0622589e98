// What type each op gives, and what it refuses. The rules work on partial shapes, and eager calls and tracing share
// them, so both raise the same errors.
#pragma once

#include <absl/container/inlined_vector.h>
#include <absl/types/span.h>

#include <optional>

#include "runtime/graph/graph.h"
#include "runtime/location.h"

namespace gyre::rt {

using TypeSpan = absl::Span<const Type* const>;
using Types = absl::InlinedVector<Type, 2>;

// The result of an op that is neither control flow nor an effect.
Type result_type(Op op, TypeSpan operands, const Attributes& attributes, Location where = {});

// The results of any node whose operands and regions are typed in `graph`. A loop's stacks have a known length only
// if its limit is a constant, which is then passed as `first_operand`.
Types result_types(const Graph& graph, const Node& node, const Array* first_operand);

// The size that the first axes of a map's operands share.
int64_t mapped_length(TypeSpan operands, Location where);

// Refuses a size that `range` cannot count up to.
void require_range_size(int64_t size, DType dtype, Location where);

// NumPy's broadcasting, or nothing if the shapes cannot broadcast whatever their unknown sizes are.
std::optional<Shape> broadcast_shapes(const Shape& a, const Shape& b);

// Whether the shapes may turn out equal.
bool compatible(const Shape& a, const Shape& b);

}  // namespace gyre::rt
