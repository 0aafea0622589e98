// One op on arrays: the eager entry, and the reference for what each op means.
#pragma once

#include "runtime/graph/attributes.h"
#include "runtime/graph/op.h"
#include "runtime/location.h"
#include "runtime/memory/array.h"

namespace gyre::rt {

// Applies the type rule and then the kernel of an op that is neither control flow nor an effect.
Array evaluate(Op op, ArraySpan operands, const Attributes& attributes = {}, Location where = {});

// The same, but update_slice, scatter and scatter_add take their base and write in place if it is unique. If the op
// faults, the operands are unchanged.
Array evaluate_in_place(Op op, absl::Span<Array> operands, const Attributes& attributes = {}, Location where = {});

}  // namespace gyre::rt
