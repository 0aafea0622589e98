// Sizes that are the values of tensors.
#pragma once

#include <optional>

#include "frontend/ops/support.h"

namespace gyre::frontend {

// arange(size)[start:stop:step], for i64 scalars. An end that is undefined is left open.
Tensor traced_positions(const Tensor& size, const Tensor& start, const Tensor& stop, int64_t step, DType dtype,
                        rt::Location where);

// What arange gives if one of its bounds is traced; otherwise nothing.
std::optional<Tensor> traced_arange(const Operand& stop, std::optional<DType> dtype, const OpCall& call);
std::optional<Tensor> traced_arange(const Operand& start, const Operand& stop, const Operand& step,
                                    std::optional<DType> dtype, const OpCall& call);

}  // namespace gyre::frontend
