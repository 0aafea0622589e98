// matmul(reshape(gather(...)), matrix), which is how a convolution is written, with few of its windows held at once.
#pragma once

#include "runtime/graph/graph.h"
#include "runtime/memory/array.h"

namespace gyre::rt {

struct GatheredProduct {
  const Node* gather;
  const Node* reshape;
  const Node* product;

  // The gather's operands come first, and the matrix last.
  Array evaluate(const Graph& graph, ArraySpan operands) const;
};

}  // namespace gyre::rt
