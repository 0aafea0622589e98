// All that the shared parts of the compiler know about a machine: what it can do and what that costs, never its name.
#pragma once

#include <gyre/dtype.h>

#include <algorithm>
#include <optional>

#include "jit/target/costs.h"
#include "runtime/cpu.h"

namespace gyre::kir {
class Legaliser;
struct BackEnd;
}  // namespace gyre::kir

namespace gyre::compiler {

using rt::Isa;

// The fewest registers of any kind that the allocator can work with.
inline constexpr int min_registers = 5;

// What one instruction can do.
struct Capabilities {
  bool multiply_by_lane = false;       // take one lane of a register as a factor
  bool multiply_add_integers = false;  // in general registers
  bool keep_addend = false;            // a vector FMA may negate its addend, and need not overwrite it
  bool extend_lane = false;            // widen an integer lane on its way to a general register
  bool index_and_offset = false;       // have both in an address
  bool pair_gathers = false;           // gather two neighbouring 4-byte elements as one, and part them cheaply
  bool scale_floats = false;           // multiply by any power of two, and round once
  int longest_scaled_add = 0;          // the shift in a + (b << shift)
  bool scale_for_free = false;         // ... which is then no slower than a plain sum
};

struct Target {
  int vector_bytes;
  int vector_registers;  // that the allocator hands out; tests lower this and the next two to starve it
  int general_registers;
  int mask_registers = 0;  // with 64-byte vectors: for their conditions, partial accesses and compress
  Capabilities can;
  Costs costs;
  const kir::Legaliser* legaliser;
  const kir::BackEnd* back_end;

  // Narrower elements are widened to four bytes in a register.
  int64_t lanes_of(DType dtype) const { return vector_bytes / std::max<int64_t>(size_of(dtype), 4); }

  // Both are in jit/machine/choice.cc.
  static Target of(Isa isa);
  // That of rt::chosen_isa(). Empty on a CPU that no back end supports.
  static std::optional<Target> host();
};

}  // namespace gyre::compiler
