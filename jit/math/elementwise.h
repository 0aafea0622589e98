// The graph's elementwise ops, written in kernel IR.
//
// In registers a boolean is a mask, and the dtypes narrower than 32 bits are i32: integers extended, f16 and bf16 as
// their zero-extended bits.
#pragma once

#include <absl/types/span.h>
#include <gyre/dtype.h>

#include "jit/kernel/builder.h"
#include "runtime/graph/op.h"

namespace gyre::compiler {

// A boolean gives mask32, though a mask of either width may stand for one.
kir::Elem register_elem(DType dtype);
// A boolean is a u8 in memory.
kir::Packing memory_packing(DType dtype);

// Applies `op` to several registers at once: result i is op(operands[0][i], operands[1][i], ...). The instructions of
// the independent results are interleaved, which hides their latency. All have one lane count, except that an
// operand may be scalar beside vectors. `from` is the last operand's dtype and `to` the result's.
// Nothing here fails: integer divisors have been checked for zero.
kir::Values emit_elementwise(kir::Builder& builder, rt::Op op, DType from, DType to,
                             absl::Span<const kir::Values> operands);

// About how many instructions one result takes.
int elementwise_cost(rt::Op op, DType from, DType to, bool vector);

}  // namespace gyre::compiler
