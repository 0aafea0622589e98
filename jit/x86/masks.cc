// The AVX-512 instructions that write or read a mask register.
#include <array>
#include <bit>

#include "jit/x86/emitter.h"
#include "runtime/log.h"

namespace gyre::kir::x86 {

void X86Emitter::emit_mask() {
  switch (instruction_->op) {
    case Op::compare:
      return compare_to_mask();
    case Op::bit_and:
      return three_address(Inst::kIdKandw);
    case Op::bit_or:
      return three_address(Inst::kIdKorw);
    case Op::bit_xor:
      if (!is_immediate(1)) return three_address(Inst::kIdKxorw);
      a_.emit(Inst::kIdKnotw, out(), in(0));
      return;
    case Op::and_not:
      a_.emit(Inst::kIdKandnw, out(), in(1), in(0));
      return;
    case Op::bitcast:
    case Op::convert:
      a_.emit(bytes_of(instruction_->from.elem) == 8 ? Inst::kIdVpmovq2m : Inst::kIdVpmovd2m, out(),
              in(0, bytes_of(instruction_->from)));
      return;
    default:
      rt::internal_error("x86 has no such instruction for mask registers");
  }
}

void X86Emitter::compare_to_mask() {
  const Elem elem = instruction_->from.elem;
  const bool is_wide = bytes_of(elem) == 8;
  const int left = in_register(0) ? 0 : 1;
  const int opposite = instruction_->inverted ? 4 : 0;  // the bit that negates any predicate
  if (instruction_->operands[mask_operand] != Value::none) mask_next(mask_operand, false);
  if (is_float(elem)) {
    a_.emit(is_wide ? Inst::kIdVcmppd : Inst::kIdVcmpps, out(), in(left), in(1 - left),
            Imm(float_predicate().value() ^ opposite));
    return;
  }
  // For each Compare: as it stands, and with its operands swapped.
  constexpr std::array<std::array<int, 2>, 5> predicates = {{{0, 0}, {4, 4}, {1, 6}, {2, 5}, {1, 6}}};
  const InstId id = static_cast<Compare>(instruction_->variant) == Compare::unsigned_less
                        ? (is_wide ? Inst::kIdVpcmpuq : Inst::kIdVpcmpud)
                        : (is_wide ? Inst::kIdVpcmpq : Inst::kIdVpcmpd);
  a_.emit(id, out(), in(left), in(1 - left), Imm(predicates[instruction_->variant][left] ^ opposite));
}

void X86Emitter::select_by_mask() {
  const bool is_wide = bytes_of(instruction_->type.elem) == 8, zeroes = is_immediate(2);
  mask_next(0, zeroes);
  if (zeroes) {
    a_.emit(is_wide ? Inst::kIdVmovupd : Inst::kIdVmovups, out(), in(1));
  } else {
    a_.emit(is_wide ? Inst::kIdVblendmpd : Inst::kIdVblendmps, out(), in(2), in(1));
  }
}

// To all ones in each lane that is true.
void X86Emitter::expand_mask() {
  a_.emit(bytes_of(instruction_->type.elem) == 8 ? Inst::kIdVpmovm2q : Inst::kIdVpmovm2d, out(), in(0));
}

void X86Emitter::load_masked() {
  const bool zeroes = is_immediate(0), is_wide = bytes_of(instruction_->type.elem) == 8;
  const bool is_whole = static_cast<Packing>(instruction_->variant) == Packing::whole;
  if (!zeroes) copy_to_result(0);
  mask_next(mask_operand, zeroes);
  a_.emit(!is_whole ? extending_load() : is_wide ? Inst::kIdVmovupd : Inst::kIdVmovups, out(), address());
}

void X86Emitter::store_masked() {
  constexpr std::array by_log_width = {Inst::kIdVmovdqu8, Inst::kIdVmovdqu16, Inst::kIdVmovups, Inst::kIdVmovupd};
  const Type type = instruction_->type;
  const int width = bytes_in_memory(type.elem, static_cast<Packing>(instruction_->variant));
  mask_next(mask_operand, false);
  a_.emit(by_log_width[std::countr_zero(static_cast<unsigned>(width))], address(), in(0, width * type.lanes));
}

void X86Emitter::count_true() {
  a_.emit(instruction_->from.lanes == 8 ? Inst::kIdKmovb : Inst::kIdKmovw, out(4), in(0));
  a_.emit(Inst::kIdPopcnt, out(4), out(4));
}

// The next instruction writes only the lanes of this operand, and perhaps zero in the rest.
void X86Emitter::mask_next(int operand, bool zeroes) {
  a_.k(in(operand).as<isa::KReg>());
  if (zeroes) a_.z();
}

}  // namespace gyre::kir::x86
