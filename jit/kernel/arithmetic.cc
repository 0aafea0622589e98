// The builder's lanewise operations: folds and identities. What is left goes to the target's legaliser.
#include <bit>
#include <cstdint>
#include <utility>

#include "jit/kernel/builder.h"
#include "jit/kernel/fold.h"
#include "jit/kernel/legaliser.h"
#include "jit/kernel/placement.h"
#include "runtime/log.h"

namespace gyre::kir {
namespace {

bool is_bitwise(Binary op) {
  return op == Binary::bit_and || op == Binary::bit_or || op == Binary::bit_xor || op == Binary::and_not;
}

bool commutes(Binary op) {
  return op == Binary::add || op == Binary::mul || op == Binary::mul_high || op == Binary::min || op == Binary::max ||
         op == Binary::min_unsigned || (is_bitwise(op) && op != Binary::and_not);
}

// What a lane holds when all its bits are set.
int64_t all_bits(Type type) { return type == Type{Elem::mask32, 1} ? 1 : -1; }
uint64_t sign_bit(Elem elem) { return uint64_t{1} << (8 * bytes_of(elem) - 1); }

// The bits that an integer may have set, as far as the masks in its last few steps show.
int64_t possible_bits(const Function& function, Value value, int steps = 4) {
  const Instruction& made = function[value];
  if (steps == 0 || is_masked(made) || (made.type.elem != Elem::i32 && made.type.elem != Elem::i64)) return -1;
  if (is_uniform_constant(made)) return made.number;
  const auto of = [&](int operand) { return possible_bits(function, made.operands[operand], steps - 1); };
  if (made.op == Op::bit_and) return of(0) & of(1);
  if (made.op == Op::bit_or || made.op == Op::bit_xor) return of(0) | of(1);
  const int64_t converted = made.op == Op::convert ? of(0) : -1;
  return converted >= 0 && converted <= INT32_MAX ? converted : -1;
}

}  // namespace

Value Builder::complement_of(Value value) const {
  const Instruction made = definition(value);
  if (made.op != Op::bit_xor) return Value::none;
  const Instruction& other = (*placement_)[made.operands[1]];
  return is_uniform_constant(other) && other.number == all_bits(made.type) ? made.operands[0] : Value::none;
}

Value Builder::negation_of(Value value) const {
  const Instruction made = definition(value);
  return made.op == Op::neg ? made.operands[0] : Value::none;
}

Value Builder::unary(Unary op, Value a) {
  const Type type = this->type(a);
  if (op == Unary::bit_not) return binary(Binary::bit_xor, a, bits(type, ~uint64_t{0}));
  rt::ensure(!is_mask(type.elem), "kernel IR: arithmetic on a mask");
  if (op != Unary::neg && op != Unary::abs) {
    rt::ensure(is_float(type.elem) || op != Unary::sqrt, "kernel IR: the square root of an integer");
    return is_float(type.elem) ? legaliser().unary(*this, op, a) : a;
  }
  if (const Value positive = negation_of(a); positive != Value::none) {
    return op == Unary::neg ? positive : unary(op, positive);
  }
  if (!is_constant(a)) return legaliser().unary(*this, op, a);
  if (is_float(type.elem)) {
    return binary(op == Unary::neg ? Binary::bit_xor : Binary::and_not, a, bits(type, sign_bit(type.elem)));
  }
  const Value negated = binary(Binary::sub, integer(type, 0), a);
  return op == Unary::neg ? negated : binary(Binary::max, a, negated);
}

Value Builder::binary(Binary op, Value a, Value b) {
  const Type type = common_type(a, b);
  a = conform(a, type);
  b = conform(b, type);
  if (is_mask(type.elem) && op == Binary::min) op = Binary::bit_and;
  if (is_mask(type.elem) && op == Binary::max) op = Binary::bit_or;
  if (!is_float(type.elem) && op == Binary::min_number) op = Binary::min;
  if (!is_float(type.elem) && op == Binary::max_number) op = Binary::max;
  rt::ensure(!is_mask(type.elem) || is_bitwise(op), "kernel IR: arithmetic on a mask");

  if (is_constant(a) && is_constant(b)) {
    LaneBits x = bits_of(a);
    const LaneBits y = bits_of(b);
    int lane = 0;
    for (; lane < type.lanes; ++lane) {
      const std::optional<int64_t> folded = fold_binary(op, type.elem, x[lane], y[lane]);
      if (!folded) break;
      x[lane] = *folded;
    }
    if (lane == type.lanes) return lanes(type, x);
  }
  if (commutes(op) && !is_constant(b) && (is_constant(a) || b < a)) std::swap(a, b);

  Value simpler = Value::none;
  if (is_bitwise(op)) {
    simpler = simplify_bitwise(op, a, b);
  } else if (!is_float(type.elem)) {
    simpler = simplify_integer(op, a, b);
  } else if ((op == Binary::mul || op == Binary::div) && real_of(b) == 1.0) {
    simpler = a;
  } else if (const Value positive = negation_of(b);
             positive != Value::none && (op == Binary::add || op == Binary::sub)) {
    simpler = binary(op == Binary::add ? Binary::sub : Binary::add, a, positive);
  }
  if (simpler == Value::none && type == Type{Elem::i64} && (op == Binary::add || op == Binary::mul)) {
    simpler = placement_->is_invariant(b) ? stepped(op, a, b) : stepped(op, b, a);
  }
  return simpler != Value::none ? simpler : legaliser().binary(*this, op, a, b);
}

Value Builder::simplify_bitwise(Binary op, Value a, Value b) {
  const Type type = this->type(a);
  if (a == b) return op == Binary::bit_and || op == Binary::bit_or ? a : bits(type, 0);
  if (op == Binary::and_not && is_constant(b)) return binary(Binary::bit_and, a, unary(Unary::bit_not, b));
  if (op == Binary::and_not && is_uniform_constant(definition(a))) {
    if (definition(a).number == 0) return a;
    if (definition(a).number == all_bits(type)) return unary(Unary::bit_not, b);
  }
  if (const Instruction right = definition(b); is_uniform_constant(right)) {
    if (right.number == 0) return op == Binary::bit_and ? b : a;
    if (right.number == all_bits(type) && op != Binary::bit_xor) return op == Binary::bit_and ? a : b;
    // Narrow integers are masked after every op, mostly for nothing.
    if (op == Binary::bit_and && (possible_bits(placement_->function(), a) & ~right.number) == 0) return a;
    const Instruction left = definition(a);
    const Op same = op == Binary::bit_and ? Op::bit_and : op == Binary::bit_or ? Op::bit_or : Op::bit_xor;
    const bool chains = left.op == same && is_constant(left.operands[1]);
    return chains ? binary(op, left.operands[0], binary(op, left.operands[1], b)) : Value::none;
  }
  const Value not_a = complement_of(a), not_b = complement_of(b);
  if (op == Binary::and_not && not_b != Value::none) return binary(Binary::bit_and, a, not_b);
  // Complements move outwards, where selects and tests absorb them.
  if (not_a != Value::none && not_b != Value::none && op != Binary::bit_xor) {
    return unary(Unary::bit_not, binary(op == Binary::bit_and ? Binary::bit_or : Binary::bit_and, not_a, not_b));
  }
  if (op == Binary::bit_and && not_b != Value::none) return binary(Binary::and_not, a, not_b);
  if (op == Binary::bit_and && not_a != Value::none) return binary(Binary::and_not, b, not_a);
  if (op == Binary::bit_or && not_b != Value::none) return unary(Unary::bit_not, binary(Binary::and_not, not_b, a));
  if (op == Binary::bit_or && not_a != Value::none) return unary(Unary::bit_not, binary(Binary::and_not, not_a, b));
  return Value::none;
}

// Constants move to the outside of sums and products, where they combine and an address can absorb them.
Value Builder::simplify_integer(Binary op, Value a, Value b) {
  if (op == Binary::sub) {
    if (a == b) return integer_for(a, 0);
    if (is_constant(b)) return binary(Binary::add, a, unary(Unary::neg, b));
    return integer_of(a) == 0 && type(a).lanes == 1 ? unary(Unary::neg, b) : Value::none;
  }
  if (op == Binary::add) return simplify_sum(a, b);
  if (a == b && (op == Binary::min || op == Binary::max || op == Binary::min_unsigned)) return a;
  const std::optional<int64_t> number = integer_of(b);
  if (!number) return Value::none;

  const bool shifts = op == Binary::shift_left || op == Binary::shift_right || op == Binary::shift_right_unsigned;
  if (shifts && (*number & (8 * bytes_of(type(a).elem) - 1)) != *number) return integer_for(a, 0);
  if (shifts ? *number == 0 : *number == 1 && (op == Binary::mul || op == Binary::div)) return a;
  if (op != Binary::mul && op != Binary::shift_left) return Value::none;

  const uint64_t factor = op == Binary::mul ? *number : uint64_t{1} << *number;
  if (factor == 0) return b;
  if (*number == -1) return unary(Unary::neg, a);
  if (const Instruction left = definition(a); left.operands[1] != Value::none && is_constant(left.operands[1])) {
    const Value x = left.operands[0], c = left.operands[1];
    if (left.op == Op::mul) return binary(Binary::mul, x, binary(op, c, b));
    if (left.op == Op::shift_left) return binary(Binary::mul, x, binary(Binary::shift_left, integer_for(a, factor), c));
    if (left.op == Op::add && type(a) == Type{Elem::i64})
      return binary(Binary::add, binary(op, x, b), binary(op, c, b));
  }
  if (op == Binary::mul && std::has_single_bit(factor)) {
    return binary(Binary::shift_left, a, integer_for(a, std::countr_zero(factor)));
  }
  return Value::none;
}

Value Builder::simplify_sum(Value a, Value b) {
  if (integer_of(b) == 0) return a;
  for (auto [sum, other] : {std::pair(a, b), std::pair(b, a)}) {
    const Instruction made = definition(sum);
    if (made.op == Op::neg) return binary(Binary::sub, other, made.operands[0]);
    if (made.op == Op::sub && integer_of(made.operands[0]) == 0) return binary(Binary::sub, other, made.operands[1]);
    if (made.op != Op::add || !is_constant(made.operands[1])) continue;
    if (is_constant(other)) return binary(Binary::add, made.operands[0], binary(Binary::add, made.operands[1], other));
    if (made.type == Type{Elem::i64}) {
      return binary(Binary::add, binary(Binary::add, made.operands[0], other), made.operands[1]);
    }
  }
  return Value::none;
}

Value Builder::fma(Value a, Value b, Value c) {
  const Type type = common_type(this->type(a).lanes > 1 ? a : b, c);
  if (!is_float(type.elem)) return binary(Binary::add, binary(Binary::mul, a, b), c);
  Instruction fused{.op = Op::fma, .type = type};
  auto absorb = [&](Value operand, uint8_t flag) {
    const Value positive = negation_of(operand);
    const bool absorbs =
        positive != Value::none && (flag == negate_product || type.lanes == 1 || target().can.keep_addend);
    if (absorbs) fused.variant ^= flag;
    return conform(absorbs ? positive : operand, type);
  };
  fused.operands[0] = absorb(a, negate_product);
  fused.operands[1] = absorb(b, negate_product);
  fused.operands[2] = absorb(c, negate_addend);
  return placement_->pure(fused);
}

Value Builder::compare(Compare op, Value a, Value b) {
  const Type type = common_type(a, b);
  a = conform(a, type);
  b = conform(b, type);
  const Type result = {mask_like(type.elem), type.lanes};
  if (op == Compare::unordered && !is_float(type.elem)) return integer(result, 0);
  if (is_mask(type.elem)) {
    const bool negates = op == Compare::equal || op == Compare::less_equal;
    const Value opposite = op == Compare::equal || op == Compare::not_equal ? binary(Binary::bit_xor, a, b)
                           : negates                                        ? binary(Binary::and_not, a, b)
                                                                            : binary(Binary::and_not, b, a);
    return negates ? unary(Unary::bit_not, opposite) : opposite;
  }
  rt::ensure(op != Compare::unsigned_less || !is_float(type.elem), "kernel IR: an unsigned compare of floats");
  if (is_constant(a) && is_constant(b)) {
    LaneBits x = bits_of(a);
    const LaneBits y = bits_of(b);
    for (int lane = 0; lane < type.lanes; ++lane) x[lane] = fold_compare(op, type.elem, x[lane], y[lane]);
    return lanes(result, x);
  }
  if (a == b && !is_float(type.elem)) return integer(result, op == Compare::equal || op == Compare::less_equal);
  if (a == b && op == Compare::not_equal) op = Compare::unordered;
  if (is_constant(a) && (op == Compare::equal || op == Compare::not_equal)) std::swap(a, b);
  return legaliser().compare(*this, op, a, b);
}

Value Builder::select(Value mask, Value if_true, Value if_false) {
  rt::ensure(is_mask(type(mask).elem), "kernel IR: select takes a mask");
  Type type = common_type(if_true, if_false);
  if (type.lanes == 1 && this->type(mask).lanes > 1) {
    type = is_mask(type.elem) ? this->type(mask) : Type{type.elem, this->type(mask).lanes};
  }
  if_true = conform(if_true, type);
  if_false = conform(if_false, type);
  if (const std::optional<int64_t> known = integer_of(mask)) return *known != 0 ? if_true : if_false;
  if (if_true == if_false) return if_true;
  if (const Value opposite = complement_of(mask); opposite != Value::none) return select(opposite, if_false, if_true);
  if (type.lanes > 1) mask = conform(mask, {mask_like(type.elem), type.lanes});

  if (in_mask_register(this->type(mask)) && !is_mask(type.elem))
    return legaliser().select(*this, mask, if_true, if_false);
  if (type.lanes > 1 || is_mask(type.elem)) {
    const Value zero = bits(type, 0);
    if (if_false == zero) return binary(Binary::bit_and, if_true, bitcast(mask, type.elem));
    if (if_true == zero) return binary(Binary::and_not, if_false, bitcast(mask, type.elem));
    if (if_true == bits(type, ~uint64_t{0})) return binary(Binary::bit_or, if_false, bitcast(mask, type.elem));
    // A true lane is -1, so counting under a mask takes no blend.
    const Instruction made = definition(if_true);
    if (made.op == Op::add && !is_float(type.elem) && made.operands[0] == if_false &&
        integer_of(made.operands[1]) == 1) {
      return binary(Binary::sub, if_false, bitcast(mask, type.elem));
    }
  } else if (integer_of(if_true) == 1 && integer_of(if_false) == 0) {
    return convert(mask, type.elem);
  }
  return legaliser().select(*this, mask, if_true, if_false);
}

Value Builder::convert(Value a, Elem to) {
  const Type from = type(a), result = {to, from.lanes};
  if (from.elem == to) return a;
  if (is_mask(to) && !is_mask(from.elem)) return convert(compare(Compare::not_equal, a, integer(from, 0)), to);
  if (is_mask(to) && from.lanes == 1) return a;
  if (is_mask(from.elem) && is_float(to)) return select(a, real(result, 1), real(result, 0));
  if (is_mask(from.elem) && !is_mask(to) && from.lanes > 1) {
    a = convert(a, mask_like(to));
    return in_mask_register(type(a)) ? select(a, integer(result, 1), integer(result, 0))
                                     : unary(Unary::neg, bitcast(a, to));
  }
  if (is_constant(a)) {
    LaneBits x = bits_of(a);
    for (int lane = 0; lane < from.lanes; ++lane) {
      const std::optional<int64_t> folded = fold_convert(from.elem, to, x[lane]);
      if (!folded) return legaliser().convert(*this, a, to);
      x[lane] = *folded;
    }
    return lanes(result, x);
  }
  if (const Value opposite = complement_of(a); opposite != Value::none && is_mask(to)) {
    return unary(Unary::bit_not, convert(opposite, to));
  }
  const Instruction made = definition(a);
  const bool was_exact = is_mask(to) || (to == Elem::i32 && from.elem == Elem::i64);
  if (made.op == Op::convert && was_exact && type(made.operands[0]) == result && made.from.elem == to)
    return made.operands[0];
  if (made.op == Op::extract && from.elem == Elem::i32 && to == Elem::i64)
    return legaliser().lane_as_index(*this, made.operands[0], made.lane);
  if (made.op == Op::convert && is_mask(made.from.elem) && from.lanes == 1) return convert(made.operands[0], to);
  return legaliser().convert(*this, a, to);
}

Value Builder::saturate(Value a, Elem to) {
  rt::ensure(is_float(type(a).elem) && (to == Elem::i32 || to == Elem::i64),
             "kernel IR: saturate takes floats to integers");
  return legaliser().saturate(*this, a, to);
}

Value Builder::bitcast(Value a, Elem to) {
  const Type from = type(a);
  if (from.elem == to) return a;
  if (from.lanes == 1 && is_mask(from.elem)) {
    return is_mask(to) ? a : bitcast(unary(Unary::neg, convert(a, integer_like(to))), to);
  }
  if (from.lanes == 1 && is_mask(to)) return convert(bitcast(a, integer_like(from.elem)), to);
  rt::ensure(bytes_of(from.elem) == bytes_of(to), "kernel IR: a bitcast between types of different widths");
  if (is_constant(a)) return lanes({to, from.lanes}, bits_of(a));
  const Instruction made = definition(a);
  if (made.op == Op::bitcast && made.from.lanes == from.lanes) return bitcast(made.operands[0], to);
  return pure(Op::bitcast, {to, from.lanes}, a);
}

}  // namespace gyre::kir
