// Which operands of each AArch64 instruction may be immediates or in memory, and which are overwritten.
#include <bit>

#include "jit/aarch64/emitter.h"

namespace gyre::kir::aarch64 {
namespace {

// Whether add, sub and cmp can encode a number, once they have dropped its sign.
bool is_arithmetic_immediate(int64_t number) {
  return (number > -4096 && number < 4096) || (number % 4096 == 0 && number > -4096 * 4096 && number < 4096 * 4096);
}

// Whether and, orr and eor can: it must repeat an element of 2 to 64 bits that is one rotated run of ones.
bool is_logical_immediate(uint64_t pattern) {
  int width = 64;
  while (width > 2 && std::rotl(pattern, width / 2) == pattern) width /= 2;
  const int edges = std::popcount(pattern ^ std::rotl(pattern, 1));
  return edges == 2 * (64 / width);
}

}  // namespace

Constraints constraints_of(const Instruction& instruction, const Instruction* code) {
  constexpr OperandSet first = 1, second = 2, third = 4;
  const Type type = instruction.type;
  const bool is_general = !in_vector_register(type);
  auto immediate_if = [&](int operand, auto fits) -> OperandSet {
    const Instruction& constant = code[index_of(instruction.operands[operand])];
    return is_uniform_constant(constant) && fits(constant.number) ? 1 << operand : 0;
  };
  auto is_logical = [&](int64_t number) {
    if (!is_general) return instruction.op == Op::bit_xor && number == -1;
    const uint64_t low_half = static_cast<uint32_t>(number);
    return is_logical_immediate(bytes_of(type) == 4 ? low_half << 32 | low_half : static_cast<uint64_t>(number));
  };

  switch (instruction.op) {
    case Op::add:
      return {.immediate = is_general ? immediate_if(1, is_arithmetic_immediate) : OperandSet{0}};
    case Op::compare:
      return {.immediate =
                  in_vector_register(instruction.from) ? OperandSet{0} : immediate_if(1, is_arithmetic_immediate)};
    case Op::wrap_index:
      return {.immediate = immediate_if(1, is_arithmetic_immediate), .tied = first};
    case Op::bit_and:
    case Op::bit_or:
    case Op::bit_xor:
      return {.immediate = immediate_if(1, is_logical)};
    case Op::shift_left:
    case Op::shift_right:
    case Op::shift_right_unsigned:
      return {.immediate =
                  immediate_if(1, [&](int64_t count) { return count > 0 && count < 8 * bytes_of(type.elem); })};
    case Op::fma:
      return {.tied = type.lanes > 1 ? third : OperandSet{0}};
    case Op::select:
      return {.tied = type.lanes > 1 ? OperandSet{first | second | third} : OperandSet{0}};
    case Op::convert:
      return {.memory = type == Type{Elem::i64} && instruction.from.elem == Elem::i32 ? first : OperandSet{0}};
    case Op::splat:
      return {.memory = first};
    case Op::insert:
      return {.memory = second, .tied = instruction.operands[0] != Value::none ? first : OperandSet{0}};
    case Op::fail_if:
      return {.anywhere = second | third};
    case Op::call:
      return {.anywhere = first | second | third, .clobbered = all_registers};
    default:
      return {};
  }
}

}  // namespace gyre::kir::aarch64
