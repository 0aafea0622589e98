// The kernel IR's operations on one lane of constants. Lanes are sign-extended bit patterns.
#pragma once

#include <cstdint>
#include <optional>

#include "jit/kernel/types.h"

namespace gyre::kir {

// Empty for float arithmetic, and wherever the result is undefined.
std::optional<int64_t> fold_binary(Binary op, Elem elem, int64_t a, int64_t b);
bool fold_compare(Compare op, Elem elem, int64_t a, int64_t b);
// Between numbers.
std::optional<int64_t> fold_convert(Elem from, Elem to, int64_t a);

}  // namespace gyre::kir
