// A routine once every value has its place: blocks of steps, ready to be emitted one by one.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "jit/codegen/constraints.h"
#include "jit/kernel/function.h"

namespace gyre::kir {

struct Location {
  enum class Kind : uint8_t {
    none,
    reg,
    slot,       // in Allocation::slots
    constant,   // the value of a constant, to be read from memory or made anew
    immediate,  // the value of a constant that the instruction encodes
    address,    // the instruction's own, for a folded load
  };
  Kind kind : 4;
  int32_t index : 28;

  Location(Kind kind = Kind::none, int32_t index = 0) : kind(kind), index(index) {}
  static Location in_register(Register reg) { return {Kind::reg, reg}; }
  bool is_register() const { return kind == Kind::reg; }
  Value value() const { return static_cast<Value>(index); }
  bool operator==(const Location&) const = default;
};

// An instruction of the routine, or else a move of `type` from operands[0] to the result. A move has a register on at
// least one side, and between a test and its user it must leave the flags alone.
struct MachineStep {
  Value instruction = Value::none;
  Type type = {};
  Location result;
  std::array<Location, operand_count> operands;

  static MachineStep move(Location to, Location from, Type type) { return {Value::none, type, to, {from}}; }
};

inline constexpr int no_block = -1;

struct Block {
  std::vector<MachineStep> steps;
  int taken = no_block;  // where control goes if the last step's test holds
  int next = no_block;   // ... and otherwise. The routine returns from the one block that has none.
  int rarity = 0;        // rarer blocks are laid out later
  bool is_aligned = false;
};

struct Slot {
  int bytes;
  int begin, end;  // the positions between which it is in use
  int offset = 0;  // from the stack pointer
};

struct Allocation {
  std::vector<Block> blocks;
  std::vector<Slot> slots;
  RegisterSet written = 0;
};

// Linear scan. The target's register counts must be at least compiler::min_registers.
Allocation allocate_registers(const Routine& routine, const compiler::Target& target, ConstraintsOf constraints_of);

}  // namespace gyre::kir
