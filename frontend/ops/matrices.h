// What the routines of linear algebra share: their operands, and their batches.
#pragma once

#include <absl/functional/function_ref.h>
#include <gyre/functional.h>

#include <utility>

#include "frontend/ops/support.h"
#include "runtime/graph/type_rules.h"

namespace gyre::frontend {

// `a` as floats that hold `dtype`, of rank 2 or more.
Tensor real_matrices(const Operand& a, DType dtype, const OpCall& call);
// `b` as matrices with the rows and the dtype of `a`. A vector becomes a column.
Tensor right_sides(const Tensor& a, const Operand& b, const OpCall& call);
// Checks while running what is unknown while tracing.
void require_equal_sizes(const Tensor& a, int a_axis, const Tensor& b, int b_axis, const OpCall& call);

// One identity matrix, with the columns and the dtype of `a`.
Tensor identity_like(const Tensor& a);

// The argmax of a vector, which may be empty in a loop of no trips.
Tensor position_of_largest(const Tensor& vector, const OpCall& call);

// The two with their leading axes broadcast together.
std::pair<Tensor, Tensor> with_one_batch(const Tensor& a, const Tensor& b, const OpCall& call);

// The results for each pair of matrices, stacked.
template <class Result>
Result over_batch(const Tensor& a, const Tensor& b, const OpCall& call,
                  absl::FunctionRef<Result(const Tensor&, const Tensor&)> one) {
  if (a.rank() == 2 && b.rank() == 2) return one(a, b);
  const auto [left, right] = with_one_batch(a, b, call);
  const auto each = [&](const Tensor& x, const Tensor& y) -> Result { return over_batch(x, y, call, one); };
  return vmap(each, {}, call.where)(left, right);
}

}  // namespace gyre::frontend
