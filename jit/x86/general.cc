// The x86 instructions whose result is in a general register or in the flags.
#include <algorithm>

#include "jit/x86/emitter.h"
#include "runtime/log.h"

namespace gyre::kir::x86 {

void X86Emitter::emit_general() {
  const Instruction& instruction = *instruction_;
  const int bytes = bytes_of(instruction.type);
  switch (instruction.op) {
    case Op::argument:
      return emit_move(step_->result, Location::in_register(0), instruction.type);
    case Op::add:
      return add();
    case Op::sub:
      return two_address(Inst::kIdSub);
    case Op::bit_and:
      return two_address(Inst::kIdAnd);
    case Op::bit_or:
      return two_address(Inst::kIdOr);
    case Op::bit_xor:
      return two_address(Inst::kIdXor);
    case Op::shift_left:
      return shift(Inst::kIdShl, Inst::kIdShlx);
    case Op::shift_right:
      return shift(Inst::kIdSar, Inst::kIdSarx);
    case Op::shift_right_unsigned:
      return shift(Inst::kIdShr, Inst::kIdShrx);
    case Op::compare:
    case Op::any:
      return instruction.to_flags ? test() : set_from_test();
    case Op::count:
      return count_true();
    case Op::select:
      return select_general();
    case Op::convert:
      return convert_to_general();
    case Op::extract:
    case Op::bitcast:
      return extract_general();
    case Op::wrap_index:
      return wrap_index();
    case Op::frame:
      a_.emit(Inst::kIdMov, out(), isa::rsp);
      return;
    case Op::routine:
      a_.emit(Inst::kIdLea, out(), isa::ptr(routine_label(instruction.number)));
      return;
    case Op::and_not:
      a_.emit(Inst::kIdAndn, out(), in(1), in(0));
      return;
    case Op::neg:
      copy_to_result(0);
      a_.emit(Inst::kIdNeg, out());
      return;
    case Op::scaled_add:
      a_.emit(Inst::kIdLea, out(), isa::ptr(in(0, 8).as<isa::Gp>(), in(1, 8).as<isa::Gp>(), instruction.shift));
      return;
    case Op::mul:
      if (!is_immediate(1)) return two_address(Inst::kIdImul);
      a_.emit(Inst::kIdImul, out(), in(0), in(1));
      return;
    case Op::div:
    case Op::mul_high: {
      const isa::Gp low = general(rax_register, bytes), high = general(rdx_register, bytes);
      emit_move(Location::in_register(rax_register), step_->operands[0], instruction.type);
      if (instruction.op == Op::div) a_.emit(bytes == 8 ? Inst::kIdCqo : Inst::kIdCdq, high, low);
      a_.emit(instruction.op == Op::div ? Inst::kIdIdiv : Inst::kIdImul, high, low, in(1));
      return emit_move(step_->result, Location::in_register(instruction.op == Op::div ? rax_register : rdx_register),
                       instruction.type);
    }
    default:
      rt::internal_error("x86 has no such instruction for general registers");
  }
}

// Only an instruction that commutes finds its second operand in the result's register, or its first in memory.
void X86Emitter::two_address(InstId id) {
  const int kept = is_result(1) && !is_result(0) ? 1 : 0;
  copy_to_result(kept);
  a_.emit(id, out(), in(1 - kept));
}

void X86Emitter::add() {
  if (is_result(0) || is_result(1) || !in_register(0) || !(in_register(1) || is_immediate(1)))
    return two_address(Inst::kIdAdd);
  const auto base = in(0, 8).as<isa::Gp>();
  a_.emit(
      Inst::kIdLea, out(),
      is_immediate(1) ? isa::ptr(base, in(1).as<Imm>().valueAs<int32_t>()) : isa::ptr(base, in(1, 8).as<isa::Gp>()));
}

void X86Emitter::shift(InstId by_immediate, InstId by_register) {
  if (is_immediate(1)) return two_address(by_immediate);
  a_.emit(by_register, out(), in(0), in(1));
}

void X86Emitter::test() {
  using isa::CondCode;
  const Type from = instruction_->from;
  const int bytes = bytes_of(from);
  const auto op = static_cast<Compare>(instruction_->variant);
  if (instruction_->op == Op::any) {
    const bool wants_false = instruction_->variant != 0;
    if (in_mask_register(from)) {
      a_.emit(from.lanes == 8 ? Inst::kIdKortestb : Inst::kIdKortestw, in(0), in(0));
    } else {
      Image lanes = {};
      std::fill_n(lanes.begin(), bytes, 0xff);
      a_.emit(Inst::kIdVtestps, in(0, bytes), wants_false || bytes < 16 ? Operand(memory(lanes)) : in(0, bytes));
    }
    condition_ = wants_false ? CondCode::kNC : CondCode::kNZ;
  } else if (is_float(from.elem)) {
    // The operands are swapped, because only "above" is false of a NaN. Equality would take two flags, and is expanded.
    a_.emit(bytes == 8 ? Inst::kIdVucomisd : Inst::kIdVucomiss, in(1, bytes), in(0, bytes));
    condition_ = op == Compare::less ? CondCode::kA : op == Compare::less_equal ? CondCode::kAE : CondCode::kP;
  } else {
    constexpr std::array conditions = {CondCode::kE, CondCode::kNE, CondCode::kL, CondCode::kLE, CondCode::kB};
    compare_integers(in(0, bytes), in(1, bytes), decides_branch(instruction_));
    condition_ = conditions[instruction_->variant];
  }
  if (instruction_->inverted) condition_ = isa::negateCond(condition_);
  has_condition_ = true;
}

void X86Emitter::compare_integers(const Operand& left, const Operand& right, bool for_jump) {
  const int64_t number = right.isImm() ? right.as<Imm>().value() : 0;
  const bool against_zero = left.isReg() && right.isImm() && number == 0;
  const int immediate_bytes = !right.isImm() || against_zero ? 0 : number == static_cast<int8_t>(number) ? 1 : 4;
  if (for_jump) pad_for_jump(3 + immediate_bytes + (left.isMem() || right.isMem() ? 5 : 0));
  a_.emit(against_zero ? Inst::kIdTest : Inst::kIdCmp, left, against_zero ? left : right);
}

isa::CondCode X86Emitter::take_condition() {
  has_condition_ = false;
  return condition_;
}

// setcc merges into its register. Clearing that first keeps its old value off the critical path.
void X86Emitter::set_from_test() {
  const bool is_operand = std::ranges::count(step_->operands, step_->result) > 0;
  if (!is_operand) a_.emit(Inst::kIdXor, out(4), out(4));
  test();
  a_.emit(Inst::setccFromCond(take_condition()), out(1));
  if (is_operand) a_.emit(Inst::kIdMovzx, out(4), out(1));
}

void X86Emitter::select_general() {
  const bool starts_true = is_result(1);
  copy_to_result(starts_true ? 1 : 2);
  const isa::CondCode condition = take_condition();
  a_.emit(Inst::cmovccFromCond(starts_true ? isa::negateCond(condition) : condition), out(), in(starts_true ? 2 : 1));
}

void X86Emitter::convert_to_general() {
  const Elem from = instruction_->from.elem;
  if (is_float(from)) {
    a_.emit(from == Elem::f64 ? Inst::kIdVcvttsd2si : Inst::kIdVcvttss2si, out(), in(0, bytes_of(from)));
  } else if (from == Elem::i32) {
    a_.emit(Inst::kIdMovsxd, out(), in(0, 4));
  } else if (from == Elem::i64 || !is_result(0)) {
    a_.emit(Inst::kIdMov, out(4), in(0, 4));
  }
}

void X86Emitter::extract_general() {
  const int bytes = bytes_of(instruction_->from.elem), lane = instruction_->lane;
  if (lane == 0) {
    a_.emit(bytes == 8 ? Inst::kIdVmovq : Inst::kIdVmovd, out(), in(0, 16));
  } else {
    a_.emit(bytes == 8 ? Inst::kIdVpextrq : Inst::kIdVpextrd, out(), in(0, 16), Imm(lane));
  }
}

void X86Emitter::wrap_index() {
  const Detour& detour = add_detour(*step_);
  copy_to_result(0);
  compare_integers(out(), in(1), true);
  a_.jae(detour.entry);
  a_.bind(detour.back);
}

}  // namespace gyre::kir::x86
