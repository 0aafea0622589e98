// Which instruction set this process uses. Compiled code and the eager kernels both ask here.
#pragma once

#include <cstdint>
#include <optional>

namespace gyre::rt {

// Where a CPU has two of these, it prefers the later.
enum class Isa : uint8_t {
  neon,
  avx2,    // with FMA, BMI1 and BMI2
  avx512,  // F, BW, DQ and VL, and all of the above
};

// The one that GYRE_TARGET names, or else the best that the CPU has. Empty if it has none. Never changes.
std::optional<Isa> chosen_isa();

}  // namespace gyre::rt
