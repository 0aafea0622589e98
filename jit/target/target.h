// What the ISA-independent parts of the compiler may know about a machine.
#pragma once

#include <cstdint>
#include <optional>

namespace gyre::compiler {

enum class Isa : uint8_t { x86_64, aarch64 };

// The fewest registers of either kind that the allocator can work with.
inline constexpr int min_registers = 5;

struct Target {
  Isa isa;
  int vector_bytes;
  int vector_registers;  // that the allocator hands out; tests lower this and the next to starve it
  int general_registers;
  bool multiplies_by_lane;  // a product can take one lane of a register as its factor, for free

  static Target of(Isa isa);
  // Empty on a CPU that no back end supports.
  static std::optional<Target> host();
};

}  // namespace gyre::compiler
