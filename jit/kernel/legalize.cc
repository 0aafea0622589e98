// Writes in IR the lanewise operations that a target lacks. So an emitter needs no temporary registers of the
// allocator's, and the parts of an expansion are folded, shared and hoisted like anything else.
#include <cmath>
#include <cstdint>
#include <utility>

#include "jit/kernel/builder.h"
#include "jit/kernel/placement.h"
#include "runtime/log.h"

namespace gyre::kir {
namespace {

Op op_of(Unary op) {
  switch (op) {
    case Unary::neg:
      return Op::neg;
    case Unary::abs:
      return Op::abs;
    case Unary::sqrt:
      return Op::sqrt;
    case Unary::floor:
      return Op::floor;
    case Unary::ceil:
      return Op::ceil;
    case Unary::round:
      return Op::round;
    default:
      return Op::trunc;
  }
}

Op op_of(Binary op) {
  switch (op) {
    case Binary::add:
      return Op::add;
    case Binary::sub:
      return Op::sub;
    case Binary::mul:
      return Op::mul;
    case Binary::div:
      return Op::div;
    case Binary::mul_high:
      return Op::mul_high;
    case Binary::min:
    case Binary::min_number:
      return Op::min;
    case Binary::max:
    case Binary::max_number:
      return Op::max;
    case Binary::min_unsigned:
      return Op::min_unsigned;
    case Binary::bit_and:
      return Op::bit_and;
    case Binary::bit_or:
      return Op::bit_or;
    case Binary::bit_xor:
      return Op::bit_xor;
    case Binary::and_not:
      return Op::and_not;
    case Binary::shift_left:
      return Op::shift_left;
    case Binary::shift_right:
      return Op::shift_right;
    default:
      return Op::shift_right_unsigned;
  }
}

bool is_vector_of(Elem elem, Type type) { return type.elem == elem && type.lanes > 1; }

}  // namespace

Value Builder::lane_by_lane(Type result, absl::FunctionRef<Value(int)> compute) {
  Value vector = splat(compute(0), result.lanes);
  for (int lane = 1; lane < result.lanes; ++lane) vector = insert(vector, lane, compute(lane));
  return vector;
}

Value Builder::legal_unary(Unary op, Value a) {
  const Type type = this->type(a);
  if (op == Unary::abs && !is_float(type.elem) && !is_vector_of(Elem::i32, type)) {
    return select(compare(Compare::less, a, integer(type, 0)), unary(Unary::neg, a), a);
  }
  if (op == Unary::neg && !is_float(type.elem) && type.lanes > 1 && is_x86())
    return pure(Op::sub, type, integer(type, 0), a);
  return pure(op_of(op), type, a);
}

Value Builder::legal_binary(Binary op, Value a, Value b) {
  const Type type = this->type(a);
  auto shift = [&](Binary direction, Value x) { return binary(direction, x, integer_for(x, 32)); };
  auto high = [&](Value x) { return shift(Binary::shift_right_unsigned, x); };
  auto mul_halves = [&](Value x, Value y) { return integer_of(y) == 0 ? y : pure(Op::mul_halves, type, x, y); };

  switch (op) {
    case Binary::min:
    case Binary::max:
    case Binary::min_unsigned:
      return legal_min_max(op, a, b);
    case Binary::div:
      if (is_float(type.elem)) break;
      rt::ensure(type.lanes == 1, "kernel IR: a division of integer vectors");
      // It may trap, so it stays behind whatever checked the divisor.
      return placement_->pinned({.op = Op::div, .type = type, .operands = operands_of(a, b)});
    case Binary::mul:
      if (!is_vector_of(Elem::i64, type)) break;
      if (is_x86()) {
        const Value cross = binary(Binary::add, mul_halves(high(a), b), mul_halves(a, high(b)));
        return binary(Binary::add, mul_halves(a, b), shift(Binary::shift_left, cross));
      }
      return lane_by_lane(type, [&](int lane) { return binary(op, extract(a, lane), extract(b, lane)); });
    case Binary::mul_high:
      rt::ensure(type.elem == Elem::i32 || type == Type{Elem::i64}, "kernel IR: mul_high of this type");
      if (type == Type{Elem::i32}) {
        return convert(high(binary(Binary::mul, convert(a, Elem::i64), convert(b, Elem::i64))), Elem::i32);
      }
      if (type.lanes > 1 && is_x86()) {
        // Even and odd lanes are multiplied apart, each as the low half of a pair.
        const Value even = mul_halves(a, b), odd = mul_halves(swap_lanes(a, 1), swap_lanes(b, 1));
        return select(lanes({Elem::mask32, type.lanes}, {0, 1, 0, 1, 0, 1, 0, 1}), odd, swap_lanes(even, 1));
      }
      break;
    case Binary::shift_right:
      if (is_vector_of(Elem::i64, type) && is_x86()) {
        const Value sign = bitcast(compare(Compare::less, a, integer(type, 0)), Elem::i64);
        return binary(Binary::bit_xor, binary(Binary::shift_right_unsigned, binary(Binary::bit_xor, a, sign), b), sign);
      }
      break;
    default:
      break;
  }
  return pure(op_of(op), type, a, b);
}

Value Builder::legal_min_max(Binary op, Value a, Value b) {
  const Type type = this->type(a);
  if (is_float(type.elem) && is_x86()) {
    // The instruction gives its second operand if either is NaN. A mask of all ones is a NaN too.
    if (const std::optional<double> bound = real_of(b); bound && !std::isnan(*bound))
      return pure(op_of(op), type, b, a);
    // The operand on a loop's critical path passes through one instruction fewer if it is the second.
    if (placement_->lateness(a) > placement_->lateness(b)) std::swap(a, b);
    return pure(Op::bit_or, type, pure(op_of(op), type, a, b), raw_compare(Compare::unordered, type, a, a));
  }
  if (is_float(type.elem) || is_vector_of(Elem::i32, type)) return pure(op_of(op), type, a, b);
  const Value is_less = compare(op == Binary::min_unsigned ? Compare::unsigned_less : Compare::less, a, b);
  return op == Binary::max ? select(is_less, b, a) : select(is_less, a, b);
}

Value Builder::raw_compare(Compare op, Type result, Value a, Value b) {
  return placement_->pure({.op = Op::compare,
                           .type = result,
                           .from = type(a),
                           .variant = static_cast<uint8_t>(op),
                           .operands = operands_of(a, b)});
}

Value Builder::legal_compare(Compare op, Value a, Value b) {
  const Type type = this->type(a);
  if (type.lanes == 1 && is_float(type.elem) && is_x86() && (op == Compare::equal || op == Compare::not_equal)) {
    // The flags would tell equal from unordered only with two tests.
    const Value lane = bitcast(raw_compare(op, type, a, b), integer_like(type.elem));
    return compare(Compare::not_equal, lane, integer_for(lane, 0));
  }
  if (type.lanes == 1) return raw_compare(op, {Elem::mask32}, a, b);

  auto opposite = [&](Value mask) { return unary(Unary::bit_not, mask); };
  const bool has_every_predicate = is_float(type.elem) && is_x86();
  if (op == Compare::not_equal && !has_every_predicate) return opposite(compare(Compare::equal, a, b));
  if (op == Compare::unordered && !has_every_predicate) {
    return opposite(binary(Binary::bit_and, compare(Compare::equal, a, a), compare(Compare::equal, b, b)));
  }
  if (op == Compare::less_equal && !is_float(type.elem) && is_x86()) return opposite(compare(Compare::less, b, a));
  if (op == Compare::unsigned_less && is_x86()) {
    const Value sign = bits(type, uint64_t{1} << (8 * bytes_of(type.elem) - 1));
    return compare(Compare::less, binary(Binary::bit_xor, a, sign), binary(Binary::bit_xor, b, sign));
  }
  return raw_compare(op, {mask_like(type.elem), type.lanes}, a, b);
}

Value Builder::legal_select(Value mask, Value if_true, Value if_false) {
  const Type type = this->type(if_true);
  if (is_x86() && type.lanes > 1 && is_constant(mask)) {
    Instruction blend{.op = Op::blend, .type = type, .operands = operands_of(if_false, if_true)};
    const LaneBits chosen = bits_of(mask);
    for (int lane = 0; lane < type.lanes; ++lane) blend.variant |= (chosen[lane] & 1) << lane;
    return placement_->pure(blend);
  }
  if (is_x86() && type.lanes == 1 && is_float(type.elem)) {
    // There is no conditional move between vector registers, so the mask has to be in one.
    const Instruction test = definition(mask);
    const Instruction tested = test.op == Op::compare ? definition(test.operands[0]) : test;
    const bool is_lane = tested.op == Op::bitcast && tested.from == type &&
                         definition(tested.operands[0]).op == Op::compare &&
                         static_cast<Compare>(test.variant) == Compare::not_equal && integer_of(test.operands[1]) == 0;
    mask = is_lane ? tested.operands[0]
           : test.op == Op::compare && test.from == type
               ? raw_compare(static_cast<Compare>(test.variant), type, test.operands[0], test.operands[1])
               : bitcast(mask, type.elem);
    if (if_false == bits(type, 0)) return binary(Binary::bit_and, if_true, mask);
    if (if_true == bits(type, 0)) return binary(Binary::and_not, if_false, mask);
  }
  return pure(Op::select, type, mask, if_true, if_false);
}

Value Builder::legal_convert(Value a, Elem to) {
  const Type from = type(a), result = {to, from.lanes};
  if (from.lanes == 1 || is_float(from.elem) == is_float(to)) return pure(Op::convert, result, a);
  auto one_at_a_time = [&] { return lane_by_lane(result, [&](int lane) { return convert(extract(a, lane), to); }); };
  // Going through f64 would round twice.
  if (from.elem == Elem::i64 && to == Elem::f32) return one_at_a_time();

  if (!is_x86()) {
    if (bytes_of(from.elem) == bytes_of(to)) return pure(Op::convert, result, a);
    return convert(convert(a, from.elem == Elem::f32 ? Elem::f64 : Elem::i64), to);
  }
  if (to == Elem::i64) return one_at_a_time();
  if (from.elem != Elem::i64) return pure(Op::convert, result, a);
  // Each half becomes the mantissa of a float that is a known amount too large. Only the last addition rounds.
  const Value low = binary(Binary::bit_or, binary(Binary::bit_and, a, bits(from, 0xffffffff)),
                           bitcast(real(result, 0x1p52), Elem::i64));
  const Value high = binary(Binary::bit_xor, binary(Binary::shift_right_unsigned, a, integer(from, 32)),
                            bitcast(real(result, 0x1p84 + 0x1p63), Elem::i64));
  const Value upper = binary(Binary::sub, bitcast(high, to), real(result, 0x1p84 + 0x1p63 + 0x1p52));
  return binary(Binary::add, upper, bitcast(low, to));
}

Value Builder::saturate(Value a, Elem to) {
  const Type from = type(a);
  rt::ensure(is_float(from.elem) && (to == Elem::i32 || to == Elem::i64),
             "kernel IR: saturate takes floats to integers");
  if (is_x86()) {
    // Whatever is out of range converts to the lowest integer, whose complement is the highest.
    const Value too_high = compare(Compare::less_equal, real(from, to == Elem::i32 ? 0x1p31 : 0x1p63), a);
    const Value raw = convert(a, to);
    const Value clamped = from.lanes == 1
                              ? select(too_high, integer_for(raw, to == Elem::i32 ? INT32_MAX : INT64_MAX), raw)
                              : binary(Binary::bit_xor, raw, bitcast(convert(too_high, mask_like(to)), to));
    return select(compare(Compare::unordered, a, a), integer_for(raw, 0), clamped);
  }
  if (from.lanes == 1 || bytes_of(from.elem) <= bytes_of(to)) return convert(a, to);
  return convert(binary(Binary::min, binary(Binary::max, a, real(from, INT32_MIN)), real(from, INT32_MAX)), to);
}

}  // namespace gyre::kir
