// Arithmetic on the integers that the graph only stores. It is composed, exactly, of arithmetic on i32 and i64.
#pragma once

#include "frontend/ops/support.h"

namespace gyre::frontend {

// Whether the op needs composing for operands, or an iota's result, of this dtype.
inline bool is_composed_on_integers(rt::Op op, DType dtype) {
  return !is_arithmetic(dtype) && is_integer(dtype) && rt::info(op).domain != rt::Domain::any;
}

Tensor compose_on_integers(rt::Op op, DType dtype, absl::Span<const Tensor> operands, const rt::Attributes& attributes,
                           rt::Location where);

// Integers of any dtype as i32 or i64. A u64 that i64 cannot hold becomes the largest that it can, which is out of
// range as an index and endless as a count.
Tensor as_signed(const Operand& x);

}  // namespace gyre::frontend
