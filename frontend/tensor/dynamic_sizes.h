// Sizes that are the values of tensors.
#pragma once

#include <optional>

#include "frontend/ops/support.h"

namespace gyre::frontend {

// arange(size)[start:stop:step], for i64 scalars. An end that is undefined is left open.
Tensor traced_positions(const Tensor& size, const Tensor& start, const Tensor& stop, int64_t step, DType dtype,
                        rt::Location where);

// start + positions * step in f64, with the product rounded. The values often lie at or near whole numbers, where the
// last bit decides what a floor or a cast gives, so it must be NumPy's both eagerly and compiled.
Tensor real_progression(const Tensor& positions, const Operand& start, const Operand& step, const OpCall& call);

// What arange gives if one of its bounds is traced; otherwise nothing.
std::optional<Tensor> traced_arange(const Operand& stop, std::optional<DType> dtype, const OpCall& call);
std::optional<Tensor> traced_arange(const Operand& start, const Operand& stop, const Operand& step,
                                    std::optional<DType> dtype, const OpCall& call);

}  // namespace gyre::frontend
