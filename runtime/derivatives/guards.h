// Products in which a zero stays zero, even beside an infinity or a NaN. What a `where` did not choose has a cotangent
// of zero, and these keep that value's partial derivatives from spreading.
#pragma once

#include <cstdint>

#include "runtime/derivatives/algebra.h"

namespace gyre::rt {

// The operands whose zeros stay.
enum class Guard : uint8_t { none, left, right, both };

// `op` is mul or div.
Value guarded(Algebra& a, Op op, Value left, Value right, Guard guard);
// One side at most is guarded.
Value guarded_matmul(Algebra& a, Value left, Value right, Guard guard);
// `x`, with zeros for its NaNs where `is_unused`.
Value without_nans(Algebra& a, Value x, Value is_unused);

}  // namespace gyre::rt
