// What AVX2 and AVX-512 can do, and how they do the rest.
#include "jit/x86/target.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <memory>
#include <utility>

#include "jit/kernel/legaliser.h"
#include "jit/kernel/placement.h"
#include "jit/x86/emitter.h"

namespace gyre::kir::x86 {
namespace {

// Whether a vector is of the width that only AVX-512 has, whose masks have registers of their own.
bool is_full(Type type) { return bytes_of(type) == 64; }

class Avx2Legaliser : public Legaliser {
 protected:
  Value unary(Builder& b, Unary op, Value x) const override {
    const Type type = b.type(x);
    if (op == Unary::neg && !is_float(type.elem) && type.lanes > 1) return b.pure(Op::sub, type, b.integer(type, 0), x);
    return Legaliser::unary(b, op, x);
  }

  Value binary(Builder& b, Binary op, Value x, Value y) const override {
    const Type type = b.type(x);
    const auto high = [&](Value v) { return b.binary(Binary::shift_right_unsigned, v, b.integer(type, 32)); };
    const auto mul_halves = [&](Value u, Value v) {
      return b.integer_of(v) == 0 ? v : b.pure(Op::mul_halves, type, u, v);
    };
    if ((op == Binary::min || op == Binary::max) && is_float(type.elem)) {
      // The instruction gives its second operand if either is NaN. A mask of all ones is a NaN too.
      if (const auto bound = b.real_of(y); bound && !std::isnan(*bound)) return b.pure(op_of(op), type, y, x);
      // The operand on a loop's critical path passes through one instruction fewer if it is the second.
      if (b.placement().lateness(x) > b.placement().lateness(y)) std::swap(x, y);
      const Value extreme = b.pure(op_of(op), type, x, y);
      if (is_full(type)) return b.select(b.compare(Compare::equal, x, x), extreme, x);
      return b.pure(Op::bit_or, type, extreme, raw_compare(b, Compare::unordered, type, x, x));
    }
    if (op == Binary::mul && is_vector_of(Elem::i64, type)) {
      const Value cross = b.binary(Binary::add, mul_halves(high(x), y), mul_halves(x, high(y)));
      return b.binary(Binary::add, mul_halves(x, y), b.binary(Binary::shift_left, cross, b.integer(type, 32)));
    }
    if (op == Binary::mul_high && is_vector_of(Elem::i32, type)) {
      // Even and odd lanes are multiplied apart, each as the low half of a pair.
      const Value even = mul_halves(x, y), odd = mul_halves(b.swap_lanes(x, 1), b.swap_lanes(y, 1));
      return b.select(b.mask_where(type, [](int lane) { return lane % 2 == 1; }), odd, b.swap_lanes(even, 1));
    }
    if (op == Binary::shift_right && is_vector_of(Elem::i64, type)) {
      const Value sign = b.bitcast(b.compare(Compare::less, x, b.integer(type, 0)), Elem::i64);
      const Value shifted = b.binary(Binary::shift_right_unsigned, b.binary(Binary::bit_xor, x, sign), y);
      return b.binary(Binary::bit_xor, shifted, sign);
    }
    return Legaliser::binary(b, op, x, y);
  }

  Value compare(Builder& b, Compare op, Value x, Value y) const override {
    const Type type = b.type(x);
    if (type.lanes == 1) {
      if (!is_float(type.elem) || (op != Compare::equal && op != Compare::not_equal))
        return Legaliser::compare(b, op, x, y);
      // The flags would tell equal from unordered only with two tests.
      const Value lane = b.bitcast(raw_compare(b, op, type, x, y), integer_like(type.elem));
      return b.compare(Compare::not_equal, lane, b.integer(b.type(lane), 0));
    }
    if (is_float(type.elem)) return raw_compare(b, op, {mask_like(type.elem), type.lanes}, x, y);
    if (op == Compare::less_equal) return b.unary(Unary::bit_not, b.compare(Compare::less, y, x));
    if (op != Compare::unsigned_less) return Legaliser::compare(b, op, x, y);
    const Value sign = b.bits(type, uint64_t{1} << (8 * bytes_of(type.elem) - 1));
    return b.compare(Compare::less, b.binary(Binary::bit_xor, x, sign), b.binary(Binary::bit_xor, y, sign));
  }

  Value select(Builder& b, Value mask, Value if_true, Value if_false) const override {
    const Type type = b.type(if_true);
    if (type.lanes > 1 && b.is_constant(mask)) {
      Instruction blend{.op = Op::blend, .type = type, .operands = operands_of(if_false, if_true)};
      const LaneBits chosen = b.bits_of(mask);
      for (int lane = 0; lane < type.lanes; ++lane) blend.variant |= (chosen[lane] & 1) << lane;
      return b.placement().pure(blend);
    }
    if (type.lanes == 1 && is_float(type.elem)) {
      // There is no conditional move between vector registers, so the mask has to be in one.
      mask = in_float_register(b, mask, type);
      if (if_false == b.bits(type, 0)) return b.binary(Binary::bit_and, if_true, mask);
      if (if_true == b.bits(type, 0)) return b.binary(Binary::and_not, if_false, mask);
    }
    return Legaliser::select(b, mask, if_true, if_false);
  }

  static Value in_float_register(Builder& b, Value mask, Type type) {
    const Instruction test = b.definition(mask);
    if (test.op != Op::compare) return b.bitcast(mask, type.elem);
    const auto op = static_cast<Compare>(test.variant);
    if (test.from == type) return raw_compare(b, op, type, test.operands[0], test.operands[1]);
    const Instruction tested = b.definition(test.operands[0]);
    const bool came_from_one = tested.op == Op::bitcast && tested.from == type &&
                               b.definition(tested.operands[0]).op == Op::compare && op == Compare::not_equal &&
                               b.integer_of(test.operands[1]) == 0;
    return came_from_one ? tested.operands[0] : b.bitcast(mask, type.elem);
  }

  Value convert(Builder& b, Value x, Elem to) const override {
    const Type from = b.type(x), result = {to, from.lanes};
    if (is_float(from.elem) && is_vector_of(Elem::i64, result)) return convert_by_lane(b, x, to);
    if (!is_vector_of(Elem::i64, from) || to != Elem::f64) return Legaliser::convert(b, x, to);
    // Each half becomes the mantissa of a float that is a known amount too large. Only the last addition rounds.
    const Value low = b.binary(Binary::bit_or, b.binary(Binary::bit_and, x, b.bits(from, 0xffffffff)),
                               b.bitcast(b.real(result, 0x1p52), Elem::i64));
    const Value high = b.binary(Binary::bit_xor, b.binary(Binary::shift_right_unsigned, x, b.integer(from, 32)),
                                b.bitcast(b.real(result, 0x1p84 + 0x1p63), Elem::i64));
    const Value upper = b.binary(Binary::sub, b.bitcast(high, to), b.real(result, 0x1p84 + 0x1p63 + 0x1p52));
    return b.binary(Binary::add, upper, b.bitcast(low, to));
  }

  // Whatever is out of range converts to the lowest integer, whose complement is the highest.
  Value saturate(Builder& b, Value x, Elem to) const override {
    const Type from = b.type(x), result = {to, from.lanes};
    const Value too_high = b.compare(Compare::less_equal, b.real(from, to == Elem::i32 ? 0x1p31 : 0x1p63), x);
    const Value raw = b.convert(x, to);
    const Value clamped = from.lanes == 1 || is_full(result)
                              ? b.select(too_high, b.integer(result, to == Elem::i32 ? INT32_MAX : INT64_MAX), raw)
                              : b.binary(Binary::bit_xor, raw, b.bitcast(b.convert(too_high, mask_like(to)), to));
    return b.select(b.compare(Compare::unordered, x, x), b.integer(result, 0), clamped);
  }

  // Indices leave their vector two at a time. That measures faster than a stack slot or a hardware gather.
  Value lane_as_index(Builder& b, Value indices, int lane) const override {
    const Type from = b.type(indices), word = {Elem::i64};
    const Op made = b.definition(indices).op;
    const bool has_scalars = made == Op::constant || made == Op::splat || made == Op::insert || made == Op::join_halves;
    if (!is_vector_of(Elem::i32, from) || has_scalars) return Legaliser::lane_as_index(b, indices, lane);
    const Value pairs = b.pure(Op::bitcast, {Elem::i64, static_cast<uint8_t>(std::max(2, from.lanes / 2))}, indices);
    const Value pair = b.extract(pairs, lane / 2);
    if (lane % 2 == 1) return b.binary(Binary::shift_right, pair, b.integer(word, 32));
    return b.placement().pure({.op = Op::convert, .type = word, .from = {Elem::i32}, .operands = operands_of(pair)});
  }

  uint64_t permute_control(uint64_t word) const override { return word; }

  Address address(Builder& b, Address at, int /*bytes*/) const override {
    if (at.index != Value::none && at.scale != 1 && at.scale != 2 && at.scale != 4 && at.scale != 8) {
      at.index = b.binary(Binary::mul, at.index, b.integer({Elem::i64}, std::exchange(at.scale, 1)));
    }
    return with_offset(b, at, at.offset == static_cast<int32_t>(at.offset) ? at.offset : at.offset & 0xfffffff);
  }
};

// Narrower vectors go on as in AVX2, except that those of i64 have every instruction.
class Avx512Legaliser final : public Avx2Legaliser {
  Value unary(Builder& b, Unary op, Value x) const override {
    if (op == Unary::abs && is_vector_of(Elem::i64, b.type(x))) return b.pure(Op::abs, b.type(x), x);
    return Avx2Legaliser::unary(b, op, x);
  }

  Value binary(Builder& b, Binary op, Value x, Value y) const override {
    if (is_vector_of(Elem::i64, b.type(x)) && op != Binary::div && op != Binary::mul_high)
      return b.pure(op_of(op), b.type(x), x, y);
    return Avx2Legaliser::binary(b, op, x, y);
  }

  Value compare(Builder& b, Compare op, Value x, Value y) const override {
    const Type type = b.type(x);
    if (is_full(type)) return raw_compare(b, op, {mask_like(type.elem), type.lanes}, x, y);
    return Avx2Legaliser::compare(b, op, x, y);
  }

  Value select(Builder& b, Value mask, Value if_true, Value if_false) const override {
    const Type type = b.type(if_true);
    if (!is_full(type)) return Avx2Legaliser::select(b, mask, if_true, if_false);
    if (is_mask(type.elem)) {
      const Value chosen = b.binary(Binary::bit_and, if_true, mask);
      return b.binary(Binary::bit_or, chosen, b.binary(Binary::and_not, if_false, mask));
    }
    if (!b.is_constant(mask)) return b.pure(Op::select, type, mask, if_true, if_false);

    // A fixed choice between shuffles is one shuffle of both their sources.
    auto [first, control] = as_shuffle(b, if_false);
    const auto [second, others] = as_shuffle(b, if_true);
    if (first == if_false && second == if_true) return b.pure(Op::select, type, mask, if_true, if_false);
    const LaneBits chosen = b.bits_of(mask);
    for (int word = 0; word < words; ++word) {
      if (chosen[word * type.lanes / words] != 0) control[word] = words + others[word];
    }
    return b.pure(Op::permute, type, first, b.lanes({Elem::i32, words}, control), second);
  }

  static constexpr int words = 16;  // of 4 bytes, in a register

  // A vector, and which of its words each of this one's is.
  static std::pair<Value, LaneBits> as_shuffle(Builder& b, Value vector) {
    const Instruction made = b.definition(vector);
    if (made.op == Op::permute && made.operands[2] == Value::none)
      return {made.operands[0], b.bits_of(made.operands[1])};
    const bool swaps = made.op == Op::swap_lanes;
    LaneBits control;
    for (int word = 0; word < words; ++word)
      control[word] = swaps ? word ^ (made.lane * words / made.type.lanes) : word;
    return {swaps ? made.operands[0] : vector, control};
  }

  Value convert(Builder& b, Value x, Elem to) const override { return b.pure(Op::convert, {to, b.type(x).lanes}, x); }
};

constexpr Avx2Legaliser avx2_legaliser;
constexpr Avx512Legaliser avx512_legaliser;
constexpr BackEnd x86_back_end = {asmjit::Arch::kX64, constraints_of, make_emitter_of<X86Emitter>};

}  // namespace

compiler::Target avx2_target() {
  return {.vector_bytes = 32,
          .vector_registers = 16,
          .general_registers = 15,  // all but the stack pointer
          .can = {.keep_addend = true, .index_and_offset = true, .pair_gathers = true, .longest_scaled_add = 3},
          .costs = {},
          .legaliser = &avx2_legaliser,
          .back_end = &x86_back_end};
}

compiler::Target avx512_target() {
  compiler::Target target = avx2_target();
  target.vector_bytes = 64;
  target.vector_registers = 32;
  target.mask_registers = 7;  // k0 cannot mask
  target.can.scale_floats = true;
  target.costs.wide_truncation = 0;
  target.costs.panel_share = 2;  // such cores have twice the cache
  target.legaliser = &avx512_legaliser;
  return target;
}

}  // namespace gyre::kir::x86
