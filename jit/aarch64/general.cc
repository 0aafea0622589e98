// The AArch64 instructions whose result is in a general register or in the flags.
#include <cstdlib>

#include "jit/aarch64/emitter.h"
#include "runtime/log.h"

namespace gyre::kir::aarch64 {

void NeonEmitter::emit_general() {
  const Instruction& instruction = *instruction_;
  auto binary = [&](InstId id) { a_.emit(id, out(), in(0), in(1)); };
  switch (instruction.op) {
    case Op::argument:
      return emit_move(step_->result, Location::in_register(0), instruction.type);
    case Op::frame:
      return add_number(general(result(), 8), isa::sp, 0);
    case Op::routine:
      return load_routine_address();
    case Op::add:
      return is_immediate(1) ? add_number(out().as<isa::Gp>(), in(0).as<isa::Gp>(), immediate(1))
                             : binary(Inst::kIdAdd);
    case Op::sub:
      return binary(Inst::kIdSub);
    case Op::mul:
      return binary(Inst::kIdMul);
    case Op::div:
      return binary(Inst::kIdSdiv);
    case Op::mul_high:
      return binary(Inst::kIdSmulh);
    case Op::bit_and:
      return binary(Inst::kIdAnd);
    case Op::bit_or:
      return binary(Inst::kIdOrr);
    case Op::bit_xor:
      return binary(Inst::kIdEor);
    case Op::and_not:
      return binary(Inst::kIdBic);
    case Op::shift_left:
      return binary(Inst::kIdLsl);
    case Op::shift_right:
      return binary(Inst::kIdAsr);
    case Op::shift_right_unsigned:
      return binary(Inst::kIdLsr);
    case Op::convert:
      return convert_to_general();
    case Op::wrap_index:
      return wrap_index();
    case Op::neg:
      a_.emit(Inst::kIdNeg, out(), in(0));
      return;
    case Op::scaled_add:
      a_.emit(Inst::kIdAdd, out(), in(0), in(1), Imm(isa::lsl(instruction.shift)));
      return;
    case Op::fma:
      a_.emit(Inst::kIdMadd, out(), in(0), in(1), in(2));
      return;
    case Op::select:
      a_.emit(Inst::kIdCsel, out(), in(1), in(2), Imm(condition_));
      return;
    case Op::bitcast:
      a_.emit(Inst::kIdFmov_v, out(), in(0));
      return;
    case Op::compare:
    case Op::any:
      test();
      if (!instruction.to_flags) a_.emit(Inst::kIdCset, out(), Imm(condition_));
      return;
    case Op::extract: {
      const int width = bytes_of(instruction.from.elem);
      a_.emit(width < bytes_of(instruction.type) ? Inst::kIdSmov_v : Inst::kIdUmov_v, out(),
              element(reg(0), width, instruction.lane));
      return;
    }
    default:
      rt::internal_error("AArch64 has no such instruction for general registers");
  }
}

// The routine lies behind, but perhaps further than adr reaches.
void NeonEmitter::load_routine_address() {
  const asmjit::Label here = a_.newLabel();
  const auto distance = static_cast<int64_t>(a_.offset() - a_.code()->labelOffset(routine_label(instruction_->number)));
  a_.bind(here);
  a_.adr(general(result(), 8), here);
  add_number(general(result(), 8), general(result(), 8), -distance);
}

void NeonEmitter::test() {
  const Type from = instruction_->from;
  if (instruction_->op == Op::any) {
    // The lanes that count are narrowed to 64 bits, all set or all clear.
    const bool wants_false = instruction_->variant != 0;
    const bool narrows = bytes_of(from) == 16;
    if (narrows) a_.emit(Inst::kIdXtn_v, as_bytes(scratch_vector).h4(), as_bytes(reg(0)).s4());
    a_.emit(Inst::kIdFmov_v, isa::x17, scalar(narrows ? scratch_vector : reg(0), 8));
    condition_ = CondCode::kNE;
    compare_with_number(isa::x17, wants_false ? -1 : 0);
  } else if (is_float(from.elem)) {
    constexpr std::array conditions = {CondCode::kEQ, CondCode::kNE, CondCode::kMI,
                                       CondCode::kLS, CondCode::kAL, CondCode::kVS};
    a_.emit(Inst::kIdFcmp_v, in(0, from), in(1, from));
    condition_ = conditions[instruction_->variant];
  } else {
    constexpr std::array conditions = {CondCode::kEQ, CondCode::kNE, CondCode::kLT, CondCode::kLE, CondCode::kLO};
    condition_ = conditions[instruction_->variant];
    if (is_immediate(1)) {
      compare_with_number(in(0, from), immediate(1));
    } else {
      a_.emit(Inst::kIdCmp, in(0, from), in(1, from));
    }
  }
  if (instruction_->inverted) condition_ = asmjit::arm::negateCond(condition_);
}

void NeonEmitter::compare_with_number(const Operand& left, int64_t number) {
  if (number == 0 && (condition_ == CondCode::kEQ || condition_ == CondCode::kNE) && decides_branch(instruction_)) {
    compared_with_zero_ = left;
  } else {
    a_.emit(number < 0 ? Inst::kIdCmn : Inst::kIdCmp, left, Imm(std::abs(number)));
  }
}

void NeonEmitter::convert_to_general() {
  const Type from = instruction_->from;
  if (is_float(from.elem)) {
    a_.emit(Inst::kIdFcvtzs_v, out(), in(0, from));
  } else if (!in_register(0)) {
    a_.emit(Inst::kIdLdrsw, out(), memory(step_->operands[0], 4));
  } else if (from.elem == Elem::i32) {
    a_.emit(Inst::kIdSxtw, out(), in(0, from));
  } else if (from.elem == Elem::i64 || !is_result(0)) {
    a_.mov(general(result(), 4), general(reg(0), 4));
  }
}

void NeonEmitter::wrap_index() {
  const Detour& detour = add_detour(*step_);
  copy_to_result(0);
  a_.emit(Inst::kIdCmp, out(), in(1));
  condition_ = CondCode::kHS;
  emit_branch(detour.entry, false);
  a_.bind(detour.back);
}

}  // namespace gyre::kir::aarch64
