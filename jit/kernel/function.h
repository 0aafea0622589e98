// One function of kernel IR: a table of instructions, and the order in which they run.
#pragma once

#include <absl/types/span.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "jit/kernel/types.h"
#include "jit/target/target.h"

namespace gyre::kir {

enum class Op : uint8_t {
  constant,  // `number` in every lane; or, if `variant` is set, Function::lane_bits[number]. It has no place in the
             // order
  argument,
  frame,    // the address of the stack slots
  routine,  // the address of routine `number`

  neg,
  abs,
  sqrt,
  floor,
  ceil,
  round,
  trunc,
  add,
  sub,
  mul,
  div,
  mul_high,
  mul_halves,  // the products of the low halves of each 64 bits: signed if the type is i32, unsigned if i64
  min,         // floats: at least Binary::min_number
  max,
  min_unsigned,
  bit_and,
  bit_or,
  bit_xor,
  and_not,
  logic,  // of three operands: bit 4a + 2b + c of `variant`
  shift_left,
  shift_right,
  shift_right_unsigned,
  scaled_add,  // a + (b << shift)
  scale,       // a * 2^b, of floats
  fma,         // `variant` holds the negate_ bits
  compare,     // `variant` is a Compare. A float result is a scalar's mask, kept in a vector register
  any,         // if `variant` is set: whether any lane is false
  count,       // of the true lanes
  select,
  blend,  // up to 8 lanes: those in the bit set `variant` from b, the others from a
  convert,
  bitcast,

  splat,
  splat_lane,
  extract,     // on AArch64 it may sign-extend the lane
  insert,      // without a vector, the other lanes are undefined
  swap_lanes,  // `lane` is the distance
  permute,     // (vector, control as the target reads it, perhaps a second vector); `lane`: whether any leaves its part
  compress,    // (mask, vector)
  part,        // number `lane` of those as wide as the result
  join_halves,
  pack,  // truncates the lanes to Packing `variant`, and moves them to the low bytes
  load,  // `variant` is a Packing

  store,
  prefetch,
  fail_if,     // (mask, payload, status); without the last, the status is `number`
  wrap_index,  // (index, size), failing with status `number`
  call,        // of the HostFunction `number`

  begin_loop,  // its carries follow it
  exit_if,
  end_loop,
  begin_if,  // rare if `variant` is set
  begin_else,
  end_if,  // its phis follow it

  carry,  // (initial, next)
  phi,    // (then, else)
};

inline constexpr uint8_t negate_product = 1, negate_addend = 2;

// A load or a store may have a mask register for its third operand, and selection may give one to a maskable op. The
// result's other lanes then keep the first operand, or for an op with this `variant` are zero.
inline constexpr int mask_operand = 2;
inline constexpr uint8_t zero_the_rest = 1;

// An address is operands[base_operand] + (operands[index_operand] << shift) + number. Without a base it lies in the
// frame.
inline constexpr int base_operand = 3, index_operand = 4, operand_count = 5;

using Operands = std::array<Value, operand_count>;

constexpr Operands operands_of(Value a = Value::none, Value b = Value::none, Value c = Value::none) {
  return {a, b, c, Value::none, Value::none};
}

struct Instruction {
  Op op;
  Type type = {};  // of the result, or of what is stored
  Type from = {};  // of the operand, where that differs
  uint8_t variant = 0;
  uint8_t lane = 0;
  uint8_t shift = 0;
  Operands operands = operands_of();

  // Set by instruction selection.
  int8_t folded = -1;     // this operand is read from the instruction's address
  bool to_flags = false;  // a compare or any with no result, which decides the next instruction in place of a mask
  bool inverted = false;  // ... in the opposite sense
  bool by_lane = false;   // one lane stands for all: the folded operand, or else lane `lane` of the second factor

  int64_t number = 0;

  bool operator==(const Instruction&) const = default;
};

constexpr bool is_control(Op op) {
  return op == Op::begin_loop || op == Op::exit_if || op == Op::end_loop || op == Op::begin_if ||
         op == Op::begin_else || op == Op::end_if;
}
// Whether it stays even if nothing uses it.
constexpr bool has_effect(Op op) {
  return op == Op::store || op == Op::prefetch || op == Op::fail_if || op == Op::wrap_index || op == Op::call ||
         is_control(op);
}
constexpr bool is_maskable(Op op) {
  return op == Op::add || op == Op::sub || op == Op::mul || op == Op::div || op == Op::min || op == Op::max ||
         op == Op::bit_and || op == Op::bit_or || op == Op::bit_xor;
}
// Whether it stands for a value that depends on the way that control came.
constexpr bool is_join(Op op) { return op == Op::carry || op == Op::phi; }
constexpr bool has_result(const Instruction& instruction) {
  const Op op = instruction.op;
  return has_effect(op) ? op == Op::wrap_index || op == Op::call : !instruction.to_flags;
}
constexpr bool is_masked(const Instruction& instruction) {
  const Op op = instruction.op;
  return (is_maskable(op) || op == Op::load || op == Op::store) && instruction.operands[mask_operand] != Value::none;
}
constexpr bool is_uniform_constant(const Instruction& instruction) {
  return instruction.op == Op::constant && instruction.variant == 0;
}

// Scalar integers and scalar masks (0 or 1) live in general registers, with the bits beyond their type clear. The masks
// of 64-byte vectors live in mask registers, a bit for each lane. All else is in vector registers, narrower masks too,
// since those are faster there. The lanes of either kind that lie beyond a value's type hold anything.
constexpr bool in_general_register(Type type) { return type.lanes == 1 && !is_float(type.elem); }
constexpr bool in_mask_register(Type type) { return is_mask(type.elem) && bytes_of(type) == 64; }
constexpr bool in_vector_register(Type type) { return !in_general_register(type) && !in_mask_register(type); }

// Single lanes can be reached only in the lowest part of a register, and most shuffles stay within each part.
inline constexpr int part_bytes = 16;
constexpr Type part_of(Type type) {
  return bytes_of(type) <= part_bytes ? type : Type{type.elem, static_cast<uint8_t>(part_bytes / bytes_of(type.elem))};
}

constexpr size_t index_of(Value value) { return static_cast<size_t>(value); }

inline constexpr int max_lanes = 16;
using LaneBits = std::array<uint64_t, max_lanes>;

// Integer constants are kept sign-extended, so that they read as numbers.
constexpr int64_t sign_extend(Elem elem, uint64_t bits) {
  return bytes_of(elem) == 4 ? static_cast<int32_t>(bits) : static_cast<int64_t>(bits);
}

constexpr int bytes_in_memory(Elem elem, Packing packing) {
  if (packing == Packing::whole) return bytes_of(elem);
  return packing == Packing::i8 || packing == Packing::u8 ? 1 : 2;
}

// What becomes one machine function: the entry, or a parallel section.
struct Body {
  std::vector<Value> order;
  int stack_bytes = 0;
};

struct Function {
  compiler::Target target;
  std::vector<Instruction> instructions;  // a value is its index here
  std::vector<LaneBits> lane_bits;
  std::vector<Body> bodies;  // the entry is the last

  Instruction& operator[](Value value) { return instructions[index_of(value)]; }
  const Instruction& operator[](Value value) const { return instructions[index_of(value)]; }
};

// A body in its final form: a value is its position, and the constants come first.
struct Routine {
  std::vector<Instruction> code;
  absl::Span<const LaneBits> lane_bits;
  int stack_bytes = 0;

  const Instruction& operator[](Value value) const { return code[index_of(value)]; }
};

}  // namespace gyre::kir
