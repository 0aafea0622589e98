// The elementwise ops that take more than one instruction. Operands have equal lane counts.
#pragma once

#include <gyre/dtype.h>

#include "jit/math/batch.h"

namespace gyre::compiler::math {

// Elementary functions of f32 and f64, within 4 ULP. docs/accuracy.md has the measured errors.
Batch exp(const Batch& x);
Batch expm1(const Batch& x);
Batch tanh(const Batch& x);
Batch sigmoid(const Batch& x);
Batch erf(const Batch& x);
Batch log(const Batch& x);
Batch log1p(const Batch& x);
Batch pow(const Batch& x, const Batch& y);
Batch sin(const Batch& x);
Batch cos(const Batch& x);
Batch atan2(const Batch& y, const Batch& x);

// exp(high + low), where low is a rounding error of high. It may be anything if the result is out of range.
Batch exp_of_sum(const Batch& high, const Batch& low);

Batch divide(const Batch& a, const Batch& b);
// These two take floats or integers.
Batch floor_div(const Batch& a, const Batch& b);
Batch mod(const Batch& a, const Batch& b);

Batch integer_pow(const Batch& base, const Batch& exponent);
// For floats too, by squaring and multiplying.
Batch repeated_product(const Batch& base, uint64_t count);

Batch cast(const Batch& x, DType from, DType to);

}  // namespace gyre::compiler::math
