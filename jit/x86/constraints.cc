// Which operands of each x86 instruction may be immediates or in memory, and which are overwritten.
#include <algorithm>

#include "jit/x86/emitter.h"

namespace gyre::kir::x86 {
namespace {

constexpr OperandSet first = 1, second = 2, third = 4, either = first | second;

Constraints reading(OperandSet operands, OperandSet tied = 0) {
  return {.memory = operands, .pooled = operands, .tied = tied};
}

bool fits_immediate(Value value, const Instruction* code) {
  if (value == Value::none) return false;
  const Instruction& constant = code[index_of(value)];
  return is_uniform_constant(constant) && constant.number == static_cast<int32_t>(constant.number);
}

bool is_zero(Value value, const Instruction* code) {
  return fits_immediate(value, code) && code[index_of(value)].number == 0;
}

Constraints general_constraints(const Instruction& instruction, const Instruction* code) {
  const bool has_immediate = fits_immediate(instruction.operands[1], code);
  switch (instruction.op) {
    case Op::neg:
    case Op::wrap_index:
      return {.immediate = has_immediate ? second : OperandSet{0}, .tied = first};
    case Op::add:
      return has_immediate ? Constraints{.immediate = second} : reading(either, either);
    case Op::mul:
      return has_immediate ? Constraints{.immediate = second, .memory = first} : reading(either, either);
    case Op::bit_and:
    case Op::bit_or:
    case Op::bit_xor:
      return has_immediate ? Constraints{.immediate = second, .tied = first} : reading(either, either);
    case Op::sub:
      return reading(second, first);
    case Op::and_not:
      return reading(first);
    case Op::shift_left:
    case Op::shift_right:
    case Op::shift_right_unsigned:
      return has_immediate ? Constraints{.immediate = second, .tied = first} : reading(first);
    case Op::div:
    case Op::mul_high:
      return {.anywhere = first, .clobbered = set_of(rax_register) | set_of(rdx_register)};
    case Op::compare:
      if (is_float(instruction.from.elem)) return reading(first);
      return has_immediate ? Constraints{.immediate = second, .memory = first} : reading(either);
    case Op::select:
      return {.tied = second | third};
    case Op::convert:
      return reading(first);
    default:
      return {};
  }
}

Constraints mask_constraints(const Instruction& instruction, const Instruction* code) {
  if (instruction.op == Op::compare) return reading(either);
  const bool is_complement = instruction.op == Op::bit_xor && fits_immediate(instruction.operands[1], code) &&
                             code[index_of(instruction.operands[1])].number == -1;
  return {.immediate = is_complement ? second : OperandSet{0}};
}

// AVX-512 did not extend the instructions for masks in vector registers to its upper ones.
bool needs_lower_registers(const Instruction& instruction) {
  const Op op = instruction.op;
  if (op == Op::any) return in_vector_register(instruction.from);
  return (op == Op::compare || op == Op::select || op == Op::blend) && in_vector_register(instruction.type) &&
         bytes_of(instruction.type) < 64;
}

Constraints vector_constraints(const Instruction& instruction, const Instruction* code) {
  const Type type = instruction.type;
  if (is_masked(instruction) && instruction.op == Op::load)
    return is_zero(instruction.operands[0], code) ? Constraints{.immediate = first} : Constraints{.tied = first};
  if (is_masked(instruction)) return reading(second, instruction.variant == zero_the_rest ? 0 : first);
  // An instruction that reads more bytes than the value has can take only a constant, as those are padded.
  auto reading_all = [&](OperandSet operands) {
    return bytes_of(type) >= 16 ? reading(operands) : Constraints{.pooled = operands};
  };
  auto reading_lanes = [&](OperandSet operands) { return type.lanes == 1 ? reading(operands) : reading_all(operands); };
  switch (instruction.op) {
    case Op::add:
    case Op::mul:
    case Op::mul_halves:
    case Op::min_unsigned:
      return reading_lanes(either);
    case Op::min:
    case Op::max:
      return reading_lanes(is_float(type.elem) ? second : either);
    case Op::sub:
    case Op::div:
    case Op::scale:
      return reading_lanes(second);
    case Op::logic:
      return reading(third, either);
    case Op::permute:
      return instruction.operands[2] == Value::none ? Constraints{} : Constraints{.tied = either};
    case Op::bit_and:
    case Op::bit_or:
    case Op::bit_xor:
      return reading_all(either);
    case Op::and_not:
      return reading_all(first);
    case Op::shift_left:
    case Op::shift_right:
    case Op::shift_right_unsigned:
      return fits_immediate(instruction.operands[1], code) ? Constraints{.immediate = second} : reading_all(second);
    case Op::fma: {
      Constraints constraints = reading_lanes(either | third);
      constraints.tied = either | third;
      return constraints;
    }
    case Op::compare:
      return reading_lanes(
          is_float(instruction.from.elem) || static_cast<Compare>(instruction.variant) == Compare::equal ? either
                                                                                                         : first);
    case Op::select: {
      Constraints constraints = reading_all(second);
      if (bytes_of(type) == 64 && is_zero(instruction.operands[2], code)) constraints.immediate = third;
      return constraints;
    }
    case Op::blend:
      return reading_all(second);
    case Op::convert:
      if (in_mask_register(instruction.from)) return {};
      return type.lanes > 1 && bytes_of(type) >= std::max(16, bytes_of(instruction.from)) ? reading(first)
                                                                                          : Constraints{};
    case Op::splat:
      return reading(first);
    case Op::insert:
    case Op::join_halves:
      return reading(second);
    default:
      return {};
  }
}

}  // namespace

Constraints constraints_of(const Instruction& instruction, const Instruction* code) {
  switch (instruction.op) {
    case Op::store:
      return {.immediate = in_general_register(instruction.type) && fits_immediate(instruction.operands[0], code)
                               ? first
                               : OperandSet{0}};
    case Op::fail_if:
      return {.anywhere = second | third};
    case Op::call:
      return {.anywhere = either | third, .clobbered = all_registers};
    default:
      break;
  }
  if (in_mask_register(instruction.type)) return mask_constraints(instruction, code);
  Constraints constraints = in_vector_register(instruction.type) ? vector_constraints(instruction, code)
                                                                 : general_constraints(instruction, code);
  if (needs_lower_registers(instruction)) constraints.barred = all_registers << first_upper_register;
  return constraints;
}

}  // namespace gyre::kir::x86
