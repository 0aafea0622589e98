// The routines of elimination.h on one matrix, each with a derivative of its own. A rule takes a few more solves, where
// going back through an elimination would keep the matrix once for each of its steps.
#pragma once

#include <gyre/derivatives.h>
#include <gyre/linalg.h>

#include "frontend/ops/support.h"

namespace gyre::frontend {

linalg::Solution solve_one(const Tensor& a, const Tensor& b, const OpCall& call);
Tensor solve_one_triangular(const Tensor& a, const Tensor& b, const linalg::TriangularOptions& options,
                            const OpCall& call);
// The lower factor. Its diagonal is positive if and only if the matrix is positive definite.
Tensor cholesky_of_one(const Tensor& a, const OpCall& call);
Tensor determinant_of_one(const Tensor& a, const OpCall& call);
linalg::SignedLog signed_log_of_one(const Tensor& a, const OpCall& call);

// flat::custom_jvp, which records the rule only while a derivative is being taken.
flat::Tensors with_tangents(flat::Fn fn, flat::Rule rule, const flat::Tensors& arguments, const OpCall& call);

}  // namespace gyre::frontend
