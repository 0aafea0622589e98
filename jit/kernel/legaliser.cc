#include "jit/kernel/legaliser.h"

#include <algorithm>
#include <array>
#include <utility>

#include "jit/kernel/placement.h"
#include "runtime/log.h"

namespace gyre::kir {
namespace {

constexpr std::array unary_ops = {std::pair(Unary::neg, Op::neg),    std::pair(Unary::abs, Op::abs),
                                  std::pair(Unary::sqrt, Op::sqrt),  std::pair(Unary::floor, Op::floor),
                                  std::pair(Unary::ceil, Op::ceil),  std::pair(Unary::round, Op::round),
                                  std::pair(Unary::trunc, Op::trunc)};

constexpr std::array binary_ops = {std::pair(Binary::add, Op::add),
                                   std::pair(Binary::sub, Op::sub),
                                   std::pair(Binary::mul, Op::mul),
                                   std::pair(Binary::div, Op::div),
                                   std::pair(Binary::mul_high, Op::mul_high),
                                   std::pair(Binary::min, Op::min),
                                   std::pair(Binary::max, Op::max),
                                   std::pair(Binary::min_number, Op::min),
                                   std::pair(Binary::max_number, Op::max),
                                   std::pair(Binary::min_unsigned, Op::min_unsigned),
                                   std::pair(Binary::bit_and, Op::bit_and),
                                   std::pair(Binary::bit_or, Op::bit_or),
                                   std::pair(Binary::bit_xor, Op::bit_xor),
                                   std::pair(Binary::and_not, Op::and_not),
                                   std::pair(Binary::shift_left, Op::shift_left),
                                   std::pair(Binary::shift_right, Op::shift_right),
                                   std::pair(Binary::shift_right_unsigned, Op::shift_right_unsigned)};

}  // namespace

Op Legaliser::op_of(Binary op) { return std::ranges::find(binary_ops, op, &std::pair<Binary, Op>::first)->second; }

Value Legaliser::raw_compare(Builder& b, Compare op, Type result, Value x, Value y) {
  return b.placement().pure({.op = Op::compare,
                             .type = result,
                             .from = b.type(x),
                             .variant = static_cast<uint8_t>(op),
                             .operands = operands_of(x, y)});
}

Value Legaliser::lane_by_lane(Builder& b, Type result, absl::FunctionRef<Value(int)> compute) {
  Value vector = b.splat(compute(0), result.lanes);
  for (int lane = 1; lane < result.lanes; ++lane) vector = b.insert(vector, lane, compute(lane));
  return vector;
}

Value Legaliser::convert_by_lane(Builder& b, Value x, Elem to) {
  return lane_by_lane(b, {to, b.type(x).lanes}, [&](int lane) { return b.convert(b.extract(x, lane), to); });
}

Address Legaliser::with_offset(Builder& b, Address at, int64_t near) {
  const uint64_t far = static_cast<uint64_t>(at.offset) - near;
  return {b.binary(Binary::add, at.base, b.bits({Elem::i64}, far)), near, at.index, at.scale};
}

Value Legaliser::unary(Builder& b, Unary op, Value x) const {
  const Type type = b.type(x);
  if (op == Unary::abs && !is_float(type.elem) && !is_vector_of(Elem::i32, type)) {
    return b.select(b.compare(Compare::less, x, b.integer(type, 0)), b.unary(Unary::neg, x), x);
  }
  return b.pure(std::ranges::find(unary_ops, op, &std::pair<Unary, Op>::first)->second, type, x);
}

Value Legaliser::binary(Builder& b, Binary op, Value x, Value y) const {
  const Type type = b.type(x);
  if (is_float(type.elem)) return b.pure(op_of(op), type, x, y);
  if ((op == Binary::min || op == Binary::max || op == Binary::min_unsigned) && !is_vector_of(Elem::i32, type)) {
    const Value is_less = b.compare(op == Binary::min_unsigned ? Compare::unsigned_less : Compare::less, x, y);
    return op == Binary::max ? b.select(is_less, y, x) : b.select(is_less, x, y);
  }
  if (op == Binary::div) {
    rt::ensure(type.lanes == 1, "kernel IR: a division of integer vectors");
    // It may trap, so it stays behind whatever checked the divisor.
    return b.placement().pinned({.op = Op::div, .type = type, .operands = operands_of(x, y)});
  }
  if (op == Binary::mul_high && type == Type{Elem::i32}) {
    const Value product = b.binary(Binary::mul, b.convert(x, Elem::i64), b.convert(y, Elem::i64));
    return b.convert(b.binary(Binary::shift_right_unsigned, product, b.integer({Elem::i64}, 32)), Elem::i32);
  }
  rt::ensure(op != Binary::mul_high || !is_vector_of(Elem::i64, type), "kernel IR: mul_high of this type");
  return b.pure(op_of(op), type, x, y);
}

Value Legaliser::compare(Builder& b, Compare op, Value x, Value y) const {
  const Type type = b.type(x);
  if (type.lanes == 1) return raw_compare(b, op, {Elem::mask32}, x, y);
  if (op == Compare::not_equal) return b.unary(Unary::bit_not, b.compare(Compare::equal, x, y));
  return raw_compare(b, op, {mask_like(type.elem), type.lanes}, x, y);
}

Value Legaliser::select(Builder& b, Value mask, Value if_true, Value if_false) const {
  return b.pure(Op::select, b.type(if_true), mask, if_true, if_false);
}

Value Legaliser::convert(Builder& b, Value x, Elem to) const {
  // Going through f64 would round twice.
  if (is_vector_of(Elem::i64, b.type(x)) && to == Elem::f32) return convert_by_lane(b, x, to);
  return b.pure(Op::convert, {to, b.type(x).lanes}, x);
}

Value Legaliser::lane_as_index(Builder& b, Value indices, int lane) const {
  const Value index = b.extract(indices, lane);
  const bool is_plain = b.definition(index).op == Op::extract && b.type(index).elem == Elem::i32;
  return is_plain ? convert(b, index, Elem::i64) : b.convert(index, Elem::i64);
}

}  // namespace gyre::kir
