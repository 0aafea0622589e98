// Eliminations on one matrix. They report failure as a value, and leave checks and batches to linalg.cc.
#pragma once

#include <gyre/linalg.h>

#include "frontend/ops/support.h"

namespace gyre::frontend {

struct Elimination {
  Tensor x;       // of no use if a pivot is zero
  Tensor pivots;  // with the sign, their product is the determinant
  Tensor sign;
};

// `a` is square, and `b` a matrix with as many rows.
Elimination eliminate(const Tensor& a, const Tensor& b, const OpCall& call);
Tensor substitute(const Tensor& a, const Tensor& b, const linalg::TriangularOptions& options, const OpCall& call);
// Transposed. Its diagonal is positive if and only if the matrix is positive definite.
Tensor cholesky_factor(const Tensor& a, const OpCall& call);

Tensor diagonal_of(const Tensor& a, const OpCall& call);

}  // namespace gyre::frontend
