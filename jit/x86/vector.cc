// The x86 instructions whose result is in a vector register: vectors of every type, and scalar floats.
#include <algorithm>
#include <array>

#include "jit/x86/emitter.h"
#include "runtime/log.h"

namespace gyre::kir::x86 {
namespace {

// One operation's instruction for each type.
struct Forms {
  InstId ps, pd, ss, sd, d = Inst::kIdNone, q = Inst::kIdNone;

  InstId operator()(Type type) const {
    if (type.elem == Elem::f32) return type.lanes > 1 ? ps : ss;
    if (type.elem == Elem::f64) return type.lanes > 1 ? pd : sd;
    return bytes_of(type.elem) == 4 ? d : q;
  }
};

#define GYRE_FLOAT_FORMS(name) Inst::kId##name##ps, Inst::kId##name##pd, Inst::kId##name##ss, Inst::kId##name##sd
#define GYRE_FMA_FORMS(name)                                                                        \
  {                                                                                                 \
    {                                                                                               \
      {GYRE_FLOAT_FORMS(name##132)}, {GYRE_FLOAT_FORMS(name##213)}, { GYRE_FLOAT_FORMS(name##231) } \
    }                                                                                               \
  }
constexpr Forms add_forms = {GYRE_FLOAT_FORMS(Vadd), Inst::kIdVpaddd, Inst::kIdVpaddq};
constexpr Forms sub_forms = {GYRE_FLOAT_FORMS(Vsub), Inst::kIdVpsubd, Inst::kIdVpsubq};
constexpr Forms mul_forms = {GYRE_FLOAT_FORMS(Vmul), Inst::kIdVpmulld, Inst::kIdVpmullq};
constexpr Forms div_forms = {GYRE_FLOAT_FORMS(Vdiv)};
constexpr Forms min_forms = {GYRE_FLOAT_FORMS(Vmin), Inst::kIdVpminsd, Inst::kIdVpminsq};
constexpr Forms max_forms = {GYRE_FLOAT_FORMS(Vmax), Inst::kIdVpmaxsd, Inst::kIdVpmaxsq};
constexpr Forms scale_forms = {GYRE_FLOAT_FORMS(Vscalef)};
constexpr Forms sqrt_forms = {GYRE_FLOAT_FORMS(Vsqrt)};
constexpr Forms round_forms = {GYRE_FLOAT_FORMS(Vround)};
constexpr Forms evex_round_forms = {GYRE_FLOAT_FORMS(Vrndscale)};
constexpr Forms compare_forms = {GYRE_FLOAT_FORMS(Vcmp)};
// By Instruction::variant, and then by operand order.
constexpr std::array<std::array<Forms, 3>, 4> fma_forms = {
    {GYRE_FMA_FORMS(Vfmadd), GYRE_FMA_FORMS(Vfnmadd), GYRE_FMA_FORMS(Vfmsub), GYRE_FMA_FORMS(Vfnmsub)}};
// AVX-512 has one for each width of lane, since it can mask them.
struct BitwiseForms {
  InstId ps, pd, any_integers, d, q;

  InstId operator()(Elem elem, bool is_evex) const {
    if (is_float(elem)) return is_evex && elem == Elem::f64 ? pd : ps;
    return !is_evex ? any_integers : bytes_of(elem) == 4 ? d : q;
  }
};
#define GYRE_BITWISE_FORMS(name) \
  Inst::kIdV##name##ps, Inst::kIdV##name##pd, Inst::kIdVp##name, Inst::kIdVp##name##d, Inst::kIdVp##name##q
constexpr BitwiseForms and_forms = {GYRE_BITWISE_FORMS(and)}, or_forms = {GYRE_BITWISE_FORMS(or)},
                       xor_forms = {GYRE_BITWISE_FORMS(xor)}, and_not_forms = {GYRE_BITWISE_FORMS(andn)};
#undef GYRE_BITWISE_FORMS
#undef GYRE_FMA_FORMS
#undef GYRE_FLOAT_FORMS

// The mode of vround, with the inexact exception suppressed.
Imm rounding_mode(Op op) { return 8 | (op == Op::round ? 0 : op == Op::floor ? 1 : op == Op::ceil ? 2 : 3); }

// The vpshufd pattern that repeats one lane of each part.
Imm repeating(int lane, int width) { return width == 4 ? lane * 0x55 : lane == 0 ? 0x44 : 0xee; }

}  // namespace

void X86Emitter::emit_vector() {
  const Instruction& instruction = *instruction_;
  const Type type = instruction.type;
  const bool is_wide = bytes_of(type.elem) == 8, is_real = is_float(type.elem);
  auto shift = [&](InstId d, InstId q, InstId each_d, InstId each_q) {
    a_.emit(is_immediate(1) ? (is_wide ? q : d) : (is_wide ? each_q : each_d), out(), in(0), in(1));
  };
  switch (instruction.op) {
    case Op::add:
      return three_address(add_forms(type));
    case Op::sub:
      return three_address(sub_forms(type));
    case Op::mul:
      return three_address(mul_forms(type));
    case Op::div:
      return three_address(div_forms(type));
    case Op::min:
      return three_address(min_forms(type));
    case Op::max:
      return three_address(max_forms(type));
    case Op::min_unsigned:
      return three_address(is_wide ? Inst::kIdVpminuq : Inst::kIdVpminud);
    case Op::mul_halves:
      return three_address(is_wide ? Inst::kIdVpmuludq : Inst::kIdVpmuldq);
    case Op::bit_and:
      return three_address(and_forms(type.elem, is_evex()));
    case Op::bit_or:
      return three_address(or_forms(type.elem, is_evex()));
    case Op::bit_xor:
      return three_address(xor_forms(type.elem, is_evex()));
    case Op::shift_left:
      return shift(Inst::kIdVpslld, Inst::kIdVpsllq, Inst::kIdVpsllvd, Inst::kIdVpsllvq);
    case Op::shift_right:
      return shift(Inst::kIdVpsrad, Inst::kIdVpsraq, Inst::kIdVpsravd, Inst::kIdVpsravq);
    case Op::shift_right_unsigned:
      return shift(Inst::kIdVpsrld, Inst::kIdVpsrlq, Inst::kIdVpsrlvd, Inst::kIdVpsrlvq);
    case Op::neg:
      return sign_op(Inst::kIdVxorps, true);
    case Op::sqrt:
      return unary_float(sqrt_forms(type));
    case Op::floor:
    case Op::ceil:
    case Op::round:
    case Op::trunc:
      return unary_float((is_evex() ? evex_round_forms : round_forms)(type), rounding_mode(instruction.op));
    case Op::fma:
      return fma();
    case Op::compare:
      return compare_lanes();
    case Op::convert:
      return in_mask_register(instruction.from) ? expand_mask() : convert_to_vector();
    case Op::splat:
      return splat();
    case Op::splat_lane:
    case Op::extract:
      return splat_lane();
    case Op::insert:
      return insert();
    case Op::pack:
      return pack();
    case Op::abs:
      if (is_real) return sign_op(Inst::kIdVandps, false);
      a_.emit(is_wide ? Inst::kIdVpabsq : Inst::kIdVpabsd, out(), in(0));
      return;
    case Op::and_not:
      a_.emit(and_not_forms(type.elem, is_evex()), out(), in(1), in(0));
      return;
    case Op::select:
      if (bytes_of(type) == 64) return select_by_mask();
      a_.emit(Inst::kIdVblendvps, out(), in(2), in(1), in(0));
      return;
    case Op::blend:
      a_.emit(is_wide ? Inst::kIdVblendpd : Inst::kIdVblendps, out(), in(0), in(1), Imm(instruction.variant));
      return;
    case Op::bitcast:
      if (in_mask_register(instruction.from)) return expand_mask();
      a_.emit(is_wide ? Inst::kIdVmovq : Inst::kIdVmovd, out(), in(0));
      return;
    case Op::part: {
      const InstId id = bytes_of(type) == 32 ? Inst::kIdVextractf64x4
                        : is_evex()          ? Inst::kIdVextractf32x4
                                             : Inst::kIdVextractf128;
      a_.emit(id, out(), in(0, bytes_of(instruction.from)), Imm(instruction.lane));
      return;
    }
    case Op::join_halves: {
      const InstId id = bytes_of(type) == 64 ? Inst::kIdVinsertf64x4
                        : is_evex()          ? Inst::kIdVinsertf32x4
                                             : Inst::kIdVinsertf128;
      a_.emit(id, out(), in(0), in(1, bytes_of(type) / 2), Imm(1));
      return;
    }
    case Op::permute:
      return permute();
    case Op::logic:
      return logic();
    case Op::scale:
      return three_address(scale_forms(type));
    case Op::compress:
      mask_next(0, true);
      a_.emit(is_wide ? Inst::kIdVcompresspd : Inst::kIdVcompressps, out(), in(1));
      return;
    case Op::swap_lanes:
      return swap_lanes();
    default:
      rt::internal_error("x86 has no such instruction for vector registers");
  }
}

// Whether the instruction in hand needs AVX-512's encoding, in which some have other names.
bool X86Emitter::is_evex() const {
  const auto is_upper = [](Location place) { return place.is_register() && place.index >= first_upper_register; };
  return bytes_of(instruction_->type) == 64 || bytes_of(instruction_->from) == 64 || is_upper(step_->result) ||
         std::ranges::any_of(step_->operands, is_upper);
}

// Only an instruction that commutes finds its first operand in memory.
void X86Emitter::three_address(InstId id) {
  if (is_masked(*instruction_)) {
    const bool zeroes = instruction_->variant == zero_the_rest;
    if (!zeroes) copy_to_result(0);
    mask_next(mask_operand, zeroes);
  }
  const int left = in_register(0) ? 0 : 1;
  a_.emit(id, out(), in(left), in(1 - left));
}

// A scalar form also copies upper lanes. Taking them from the operand adds no dependence.
void X86Emitter::unary_float(InstId id, const Operand& mode) {
  if (instruction_->type.lanes == 1) {
    a_.emit(id, out(), in(0), in(0), mode);
  } else {
    a_.emit(id, out(), in(0), mode);
  }
}

void X86Emitter::sign_op(InstId id, bool keeps_sign) {
  const Elem elem = instruction_->type.elem;
  const uint64_t sign = uint64_t{1} << (8 * bytes_of(elem) - 1);
  a_.emit(id, out(), in(0), memory(uniform_image(elem, keeps_sign ? sign : ~sign)));
}

// The three forms differ in which operand they overwrite, and only their last may be in memory.
void X86Emitter::fma() {
  int overwritten = is_result(2) ? 2 : is_result(0) ? 0 : is_result(1) ? 1 : -1;
  if (overwritten < 0) {
    overwritten = !in_register(0) ? 0 : !in_register(1) ? 1 : 2;
    if (instruction_->by_lane) {
      a_.emit(instruction_->type.elem == Elem::f64 ? Inst::kIdVbroadcastsd : Inst::kIdVbroadcastss, out(), address());
    } else {
      copy_to_result(overwritten);
    }
  }
  const auto& [form_132, form_213, form_231] = fma_forms[instruction_->variant];
  const Type type = instruction_->type;
  if (overwritten == 2) return three_address(form_231(type));
  const int factor = 1 - overwritten;
  if (in_register(factor)) {
    a_.emit(form_213(type), out(), in(factor), in(2));
  } else {
    a_.emit(form_132(type), out(), in(2), in(factor));
  }
}

Imm X86Emitter::float_predicate() const {
  // The quiet predicates for each Compare: as it stands, and with its operands swapped.
  constexpr std::array<std::array<int, 2>, 6> predicates = {{{0, 0}, {4, 4}, {17, 30}, {18, 29}, {}, {3, 3}}};
  return predicates[instruction_->variant][in_register(0) ? 0 : 1];
}

void X86Emitter::compare_lanes() {
  const Type from = instruction_->from;
  const bool is_wide = bytes_of(from.elem) == 8;
  if (is_float(from.elem)) {
    const int left = in_register(0) ? 0 : 1;
    a_.emit(compare_forms(from), out(), in(left), in(1 - left), float_predicate());
  } else if (static_cast<Compare>(instruction_->variant) == Compare::equal) {
    three_address(is_wide ? Inst::kIdVpcmpeqq : Inst::kIdVpcmpeqd);
  } else {
    a_.emit(is_wide ? Inst::kIdVpcmpgtq : Inst::kIdVpcmpgtd, out(), in(1), in(0));
  }
}

void X86Emitter::convert_to_vector() {
  const Type to = instruction_->type, from = instruction_->from;
  const Operand source = in(0, bytes_of(from));
  const bool to_wide = bytes_of(to.elem) == 8;
  if (to.lanes == 1 && is_float(from.elem)) {
    a_.emit(to_wide ? Inst::kIdVcvtss2sd : Inst::kIdVcvtsd2ss, out(), source, source);
  } else if (to.lanes == 1) {
    a_.emit(Inst::kIdVxorps, out(), out(), out());
    a_.emit(to_wide ? Inst::kIdVcvtsi2sd : Inst::kIdVcvtsi2ss, out(), out(), source);
  } else if (is_float(from.elem) && is_float(to.elem)) {
    a_.emit(to_wide ? Inst::kIdVcvtps2pd : Inst::kIdVcvtpd2ps, out(), source);
  } else if (is_float(from.elem) && to_wide) {
    a_.emit(from.elem == Elem::f64 ? Inst::kIdVcvttpd2qq : Inst::kIdVcvttps2qq, out(), source);
  } else if (is_float(to.elem) && from.elem == Elem::i64) {
    a_.emit(to_wide ? Inst::kIdVcvtqq2pd : Inst::kIdVcvtqq2ps, out(), source);
  } else if (is_float(from.elem)) {
    a_.emit(from.elem == Elem::f64 ? Inst::kIdVcvttpd2dq : Inst::kIdVcvttps2dq, out(), source);
  } else if (is_float(to.elem)) {
    a_.emit(to_wide ? Inst::kIdVcvtdq2pd : Inst::kIdVcvtdq2ps, out(), source);
  } else if (to_wide) {
    a_.emit(Inst::kIdVpmovsxdq, out(), source);
  } else if (is_evex()) {
    a_.emit(Inst::kIdVpmovqd, out(), source);
  } else {
    a_.emit(Inst::kIdVpshufd, out(bytes_of(from)), source, Imm(0x08));
    if (bytes_of(from) == 32) a_.emit(Inst::kIdVpermq, out(32), out(32), Imm(0x08));
  }
}

void X86Emitter::splat() {
  const Type type = instruction_->type;
  const int width = bytes_of(type.elem);
  Operand source = in(0, width);
  if (isa::Reg::isGp(source) && is_evex()) {
    a_.emit(width == 8 ? Inst::kIdVpbroadcastq : Inst::kIdVpbroadcastd, out(), source);
    return;
  }
  if (isa::Reg::isGp(source)) {
    a_.emit(width == 8 ? Inst::kIdVmovq : Inst::kIdVmovd, out(16), source);
    source = out(16);
  }
  a_.emit(width == 4        ? Inst::kIdVbroadcastss
          : type.lanes == 2 ? Inst::kIdVmovddup
                            : Inst::kIdVbroadcastsd,
          out(), source);
}

// Each part repeats its lane, and then one part is repeated.
void X86Emitter::splat_lane() {
  const int width = bytes_of(instruction_->type.elem), per_part = part_bytes / width, lane = instruction_->lane;
  const int part = lane / per_part, read = part == 0 ? part_bytes : part == 1 ? 32 : 64;
  const int bytes = std::max(read, bytes_of(instruction_->type));
  if (lane == 0 && bytes > part_bytes) {
    a_.emit(width == 4 ? Inst::kIdVbroadcastss : Inst::kIdVbroadcastsd, out(), in(0, part_bytes));
    return;
  }
  a_.emit(Inst::kIdVpshufd, out(read), in(0, read), repeating(lane % per_part, width));
  if (bytes == part_bytes) return;
  if (is_evex()) {
    a_.emit(Inst::kIdVshuff32x4, out(bytes), out(bytes), out(bytes), Imm(part * (bytes == 64 ? 0x55 : 0x3)));
  } else if (part == 1) {
    a_.emit(Inst::kIdVperm2f128, out(32), out(32), out(32), Imm(0x11));
  } else {
    a_.emit(Inst::kIdVinsertf128, out(), out(), out(16), Imm(1));
  }
}

void X86Emitter::insert() {
  const int width = bytes_of(instruction_->type.elem), lane = instruction_->lane;
  const Operand scalar = in(1, width);
  const bool is_general = isa::Reg::isGp(scalar);
  if (step_->operands[0].kind == Location::Kind::none) {
    if (!is_general) return emit_move(step_->result, step_->operands[1], {width == 8 ? Elem::f64 : Elem::f32});
    a_.emit(width == 8 ? Inst::kIdVmovq : Inst::kIdVmovd, out(), scalar);
  } else if (is_general) {
    a_.emit(width == 8 ? Inst::kIdVpinsrq : Inst::kIdVpinsrd, out(), in(0), scalar, Imm(lane));
  } else if (width == 4) {
    a_.emit(Inst::kIdVinsertps, out(), in(0), scalar, Imm(lane << 4));
  } else if (in_register(1)) {
    a_.emit(lane == 0 ? Inst::kIdVmovsd : Inst::kIdVunpcklpd, out(), in(0), scalar);
  } else {
    a_.emit(lane == 0 ? Inst::kIdVmovlpd : Inst::kIdVmovhpd, out(), in(0), scalar);
  }
}

void X86Emitter::permute() {
  const int bytes = std::max(bytes_of(instruction_->type), bytes_of(instruction_->from));
  if (instruction_->operands[2] == Value::none && instruction_->lane == 0) {
    a_.emit(Inst::kIdVpermilps, out(), in(0), in(1));
  } else if (instruction_->operands[2] == Value::none) {
    a_.emit(Inst::kIdVpermps, out(bytes), in(1, bytes), in(0, bytes));
  } else if (is_result(1)) {
    a_.emit(Inst::kIdVpermi2ps, out(), in(0), in(2));
  } else {
    copy_to_result(0);
    a_.emit(Inst::kIdVpermt2ps, out(), in(1), in(2));
  }
}

// To overwrite the second operand in place of the first, the rows of the table in which those differ trade places.
void X86Emitter::logic() {
  const int table = instruction_->variant, kept = is_result(1) ? 1 : 0;
  const int traded = (table & 0xc3) | (table & 0x30) >> 2 | (table & 0x0c) << 2;
  copy_to_result(kept);
  a_.emit(Inst::kIdVpternlogd, out(), in(1 - kept), in(2), Imm(kept == 0 ? table : traded));
}

void X86Emitter::swap_lanes() {
  const int distance = instruction_->lane * bytes_of(instruction_->type.elem);
  if (distance < part_bytes) {
    a_.emit(Inst::kIdVpshufd, out(), in(0), Imm(distance == 4 ? 0xb1 : 0x4e));
  } else if (bytes_of(instruction_->type) == 64) {
    a_.emit(Inst::kIdVshuff32x4, out(), in(0), in(0), Imm(distance == part_bytes ? 0xb1 : 0x4e));
  } else {
    a_.emit(is_evex() ? Inst::kIdVshuff32x4 : Inst::kIdVperm2f128, out(), in(0), in(0), Imm(1));
  }
}

// In AVX2 each half packs its own lanes, and then the halves are joined.
void X86Emitter::pack() {
  const int width = bytes_in_memory(Elem::i32, static_cast<Packing>(instruction_->variant));
  if (is_evex()) {
    a_.emit(width == 1 ? Inst::kIdVpmovdb : Inst::kIdVpmovdw, out(width * instruction_->type.lanes), in(0));
    return;
  }
  Image pattern;
  for (int byte = 0; byte < std::ssize(pattern); ++byte) pattern[byte] = (byte / width * 4 + byte % width) % 16;
  a_.emit(Inst::kIdVpshufb, out(), in(0), memory(pattern));
  if (instruction_->type.lanes < 8) return;
  a_.emit(Inst::kIdVpermq, out(), out(), Imm(0x08));
  if (width == 1) a_.emit(Inst::kIdVpshufd, out(16), out(16), Imm(0x08));
}

}  // namespace gyre::kir::x86
