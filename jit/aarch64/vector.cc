// The AArch64 instructions whose result is in a vector register: vectors of every type, and scalar floats.
#include <array>

#include "jit/aarch64/emitter.h"
#include "runtime/log.h"

namespace gyre::kir::aarch64 {

void NeonEmitter::emit_vector() {
  const Instruction& instruction = *instruction_;
  const Type type = instruction.type;
  const int width = bytes_of(type.elem);
  const bool is_real = is_float(type.elem);
  auto unary = [&](InstId id) { a_.emit(id, out(), in(0)); };
  auto binary = [&](InstId id) { a_.emit(id, out(), in(0), in(1)); };
  auto bitwise = [&](InstId id) { a_.emit(id, as_bytes(result()), as_bytes(reg(0)), as_bytes(reg(1))); };
  switch (instruction.op) {
    case Op::neg:
      return unary(is_real ? Inst::kIdFneg_v : Inst::kIdNeg_v);
    case Op::abs:
      return unary(is_real ? Inst::kIdFabs_v : Inst::kIdAbs_v);
    case Op::sqrt:
      return unary(Inst::kIdFsqrt_v);
    case Op::floor:
      return unary(Inst::kIdFrintm_v);
    case Op::ceil:
      return unary(Inst::kIdFrintp_v);
    case Op::round:
      return unary(Inst::kIdFrintn_v);
    case Op::trunc:
      return unary(Inst::kIdFrintz_v);
    case Op::bitcast:
      return unary(Inst::kIdFmov_v);
    case Op::add:
      return binary(is_real ? Inst::kIdFadd_v : Inst::kIdAdd_v);
    case Op::sub:
      return binary(is_real ? Inst::kIdFsub_v : Inst::kIdSub_v);
    case Op::div:
      return binary(Inst::kIdFdiv_v);
    case Op::min:
      return binary(is_real ? Inst::kIdFmin_v : Inst::kIdSmin_v);
    case Op::max:
      return binary(is_real ? Inst::kIdFmax_v : Inst::kIdSmax_v);
    case Op::min_unsigned:
      return binary(Inst::kIdUmin_v);
    case Op::bit_and:
      return bitwise(Inst::kIdAnd_v);
    case Op::bit_or:
      return bitwise(Inst::kIdOrr_v);
    case Op::and_not:
      return bitwise(Inst::kIdBic_v);
    case Op::shift_left:
    case Op::shift_right:
    case Op::shift_right_unsigned:
      return shift_lanes();
    case Op::mul:
    case Op::mul_high:
    case Op::fma:
      return multiply();
    case Op::compare:
      return compare_lanes();
    case Op::select:
      return select_lanes();
    case Op::convert:
      return convert_to_vector();
    case Op::splat:
      return splat();
    case Op::insert:
      return insert();
    case Op::bit_xor:
      if (!is_immediate(1)) return bitwise(Inst::kIdEor_v);
      a_.emit(Inst::kIdMvn_v, as_bytes(result()), as_bytes(reg(0)));
      return;
    case Op::splat_lane:
    case Op::extract:
      a_.emit(Inst::kIdDup_v, type.lanes > 1 ? out() : arranged(result(), {type.elem, 2}),
              element(reg(0), width, instruction.lane));
      return;
    case Op::permute:
      a_.emit(Inst::kIdTbl_v, as_bytes(result()), as_bytes(reg(0)), as_bytes(reg(1)));
      return;
    case Op::swap_lanes:
      if (instruction.lane * width == 4) return unary(Inst::kIdRev64_v);
      a_.emit(Inst::kIdExt_v, as_bytes(result()), as_bytes(reg(0)), as_bytes(reg(0)), Imm(8));
      return;
    case Op::pack:
      a_.emit(Inst::kIdXtn_v, as_bytes(result()).h4(), as_bytes(reg(0)).s4());
      if (bytes_in_memory(type.elem, static_cast<Packing>(instruction.variant)) == 1) {
        a_.emit(Inst::kIdXtn_v, as_bytes(result()).b8(), as_bytes(result()).h8());
      }
      return;
    default:
      rt::internal_error("AArch64 has no such instruction for vector registers");
  }
}

// By a register, NEON shifts only to the left, and takes negative counts.
void NeonEmitter::shift_lanes() {
  const Op op = instruction_->op;
  if (is_immediate(1)) {
    a_.emit(op == Op::shift_left    ? Inst::kIdShl_v
            : op == Op::shift_right ? Inst::kIdSshr_v
                                    : Inst::kIdUshr_v,
            out(), in(0), in(1));
    return;
  }
  const Operand counts = op == Op::shift_left ? in(1) : arranged(scratch_vector, instruction_->type);
  if (op != Op::shift_left) a_.emit(Inst::kIdNeg_v, counts, in(1));
  a_.emit(op == Op::shift_right ? Inst::kIdSshl_v : Inst::kIdUshl_v, out(), in(0), counts);
}

void NeonEmitter::multiply() {
  const Instruction& instruction = *instruction_;
  const Type type = instruction.type;
  const Operand factor = instruction.by_lane ? element(reg(1), bytes_of(type.elem), instruction.lane) : in(1);
  if (instruction.op == Op::mul) {
    a_.emit(is_float(type.elem) ? Inst::kIdFmul_v : Inst::kIdMul_v, out(), in(0), factor);
  } else if (instruction.op == Op::mul_high) {
    const isa::Vec low = as_bytes(scratch_vector), high = as_bytes(result()), a = as_bytes(reg(0)),
                   b = as_bytes(reg(1));
    a_.emit(Inst::kIdSmull_v, low.d2(), a.s2(), b.s2());
    a_.emit(Inst::kIdSmull2_v, high.d2(), a.s4(), b.s4());
    a_.emit(Inst::kIdUzp2_v, high.s4(), low.s4(), high.s4());
  } else if (type.lanes == 1) {
    constexpr std::array by_negations = {Inst::kIdFmadd_v, Inst::kIdFmsub_v, Inst::kIdFnmsub_v, Inst::kIdFnmadd_v};
    a_.emit(by_negations[instruction.variant], out(), in(0), factor, in(2));
  } else {
    copy_to_result(2);
    a_.emit(instruction.variant == negate_product ? Inst::kIdFmls_v : Inst::kIdFmla_v, out(), in(0), factor);
  }
}

// The operands are swapped, as NEON has only "greater".
void NeonEmitter::compare_lanes() {
  constexpr std::array integers = {Inst::kIdCmeq_v, Inst::kIdNone, Inst::kIdCmgt_v, Inst::kIdCmge_v, Inst::kIdCmhi_v};
  constexpr std::array floats = {Inst::kIdFcmeq_v, Inst::kIdNone, Inst::kIdFcmgt_v, Inst::kIdFcmge_v, Inst::kIdNone};
  a_.emit((is_float(instruction_->from.elem) ? floats : integers)[instruction_->variant], out(), in(1), in(0));
}

// The three bitwise selects differ in which operand they overwrite.
void NeonEmitter::select_lanes() {
  const isa::Vec to = as_bytes(result());
  if (instruction_->type.lanes == 1) {
    a_.emit(Inst::kIdFcsel_v, out(), in(1), in(2), Imm(condition_));
  } else if (is_result(1)) {
    a_.emit(Inst::kIdBif_v, to, as_bytes(reg(2)), as_bytes(reg(0)));
  } else if (is_result(2)) {
    a_.emit(Inst::kIdBit_v, to, as_bytes(reg(1)), as_bytes(reg(0)));
  } else {
    copy_to_result(0);
    a_.emit(Inst::kIdBsl_v, to, as_bytes(reg(1)), as_bytes(reg(2)));
  }
}

void NeonEmitter::convert_to_vector() {
  const Type to = instruction_->type, from = instruction_->from;
  const bool widens = bytes_of(to.elem) == 8;
  if (is_float(from.elem) != is_float(to.elem)) {
    a_.emit(is_float(to.elem) ? Inst::kIdScvtf_v : Inst::kIdFcvtzs_v, out(), in(0, from));
  } else if (is_float(to.elem)) {
    a_.emit(to.lanes == 1 ? Inst::kIdFcvt_v : widens ? Inst::kIdFcvtl_v : Inst::kIdFcvtn_v, out(), in(0, from));
  } else if (widens) {
    a_.emit(Inst::kIdSshll_v, out(), in(0, from), Imm(0));
  } else {
    a_.emit(Inst::kIdXtn_v, out(), in(0, from));
  }
}

void NeonEmitter::splat() {
  const int width = bytes_of(instruction_->type.elem);
  if (!in_register(0)) {
    a_.emit(Inst::kIdLd1r_v, out(), bare_memory(step_->operands[0]));
  } else {
    a_.emit(Inst::kIdDup_v, out(), reg(0) < first_vector_register ? scalar(reg(0), width) : element(reg(0), width, 0));
  }
}

void NeonEmitter::insert() {
  const int width = bytes_of(instruction_->type.elem);
  const bool is_general = in_register(1) && reg(1) < first_vector_register;
  if (!in_register(0)) {
    if (!is_general) return emit_move(step_->result, step_->operands[1], {width == 8 ? Elem::f64 : Elem::f32});
    a_.emit(Inst::kIdFmov_v, scalar(result(), width), scalar(reg(1), width));
    return;
  }
  copy_to_result(0);
  const Operand lane = element(result(), width, instruction_->lane);
  if (in_register(1)) {
    a_.emit(Inst::kIdIns_v, lane, is_general ? scalar(reg(1), width) : element(reg(1), width, 0));
  } else {
    a_.emit(Inst::kIdLd1_v, lane, bare_memory(step_->operands[1]));
  }
}

}  // namespace gyre::kir::aarch64
