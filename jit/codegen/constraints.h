// All that instruction selection and the allocator know about an ISA: where an instruction's operands may be.
#pragma once

#include <array>
#include <bit>
#include <cstdint>

#include "jit/kernel/function.h"

namespace gyre::kir {

// The allocator numbers general registers from 0 and the others from their firsts, the cheapest to use first. A target
// without mask registers may give their numbers to general ones. Each emitter maps them to its own. A routine's
// argument arrives in register 0.
using Register = int;
using RegisterSet = uint64_t;

inline constexpr Register no_register = -1, first_mask_register = 24, first_vector_register = 32;
inline constexpr int register_count = 64;
inline constexpr RegisterSet all_registers = ~RegisterSet{0};

constexpr RegisterSet set_of(Register reg) { return reg == no_register ? 0 : RegisterSet{1} << reg; }
constexpr Register first_of(RegisterSet set) { return set == 0 ? no_register : std::countr_zero(set); }

inline constexpr int bank_count = 3;
constexpr int bank_of(Type type) { return in_general_register(type) ? 0 : in_mask_register(type) ? 2 : 1; }
using Banks = std::array<RegisterSet, bank_count>;

constexpr Banks banks_of(const compiler::Target& target) {
  return {set_of(target.general_registers) - 1, (set_of(target.vector_registers) - 1) << first_vector_register,
          (set_of(target.mask_registers) - 1) << first_mask_register};
}

template <typename Visit>
void for_each_register(RegisterSet set, Visit visit) {
  for (; set != 0; set &= set - 1) visit(first_of(set));
}

// Bit i stands for operand i.
using OperandSet = uint8_t;

constexpr bool contains(OperandSet set, int operand) { return ((set >> operand) & 1) != 0; }

struct Constraints {
  OperandSet immediate = 0;  // constants that the instruction encodes
  OperandSet memory = 0;     // one of these may be a spill slot or a folded load
  OperandSet pooled = 0;     // ... or, in its place, one of these may be a constant in memory
  OperandSet anywhere = 0;   // the emitter fetches these from wherever they are
  // If any are named, the instruction overwrites one of these, and the emitter first copies it to the result's register
  // unless that is the same. So the result shares a register with no other operand.
  OperandSet tied = 0;
  RegisterSet clobbered = 0;  // holds no operand, and is lost; the result may be in it
  RegisterSet barred = 0;     // holds neither an operand nor the result, but is kept
};

// `code` is indexed by value.
using ConstraintsOf = Constraints (*)(const Instruction& instruction, const Instruction* code);

}  // namespace gyre::kir
