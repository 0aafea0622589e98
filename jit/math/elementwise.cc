#include "jit/math/elementwise.h"

#include <cmath>

#include "jit/math/functions.h"
#include "runtime/log.h"

namespace gyre::compiler {
namespace math {
namespace {

using kir::Binary;
using kir::Unary;
using rt::Op;

// Only an operand that may be NaN needs the dearer instruction.
Batch extreme(Binary op, Binary beside_number, const Batch& a, const Batch& b) {
  if (!kir::is_float(a.elem())) return binary(op, a, b);
  if (!std::isnan(a.known_real().value_or(NAN))) return binary(beside_number, a, b);
  if (!std::isnan(b.known_real().value_or(NAN))) return binary(beside_number, b, a);
  return binary(op, a, b);
}

Batch shift_left(const Batch& a, const Batch& count) {
  return select(unsigned_less(count, a.bits()), a << (count & (a.bits() - 1)), 0);
}

Batch shift_right(const Batch& a, const Batch& count) {
  return shift_signed(a, binary(Binary::min_unsigned, count, a.bits() - 1));
}

[[noreturn]] void no_formula(Op op) { rt::internal_error("no elementwise formula for " + std::string(info(op).name)); }

Batch of_one(Op op, const Batch& x) {
  switch (op) {
    case Op::neg:
      return -x;
    case Op::abs:
      return abs(x);
    case Op::bit_not:
      return ~x;
    case Op::floor:
      return unary(Unary::floor, x);
    case Op::ceil:
      return unary(Unary::ceil, x);
    case Op::round:
      return unary(Unary::round, x);
    case Op::trunc:
      return unary(Unary::trunc, x);
    case Op::sqrt:
      return unary(Unary::sqrt, x);
    case Op::exp:
      return exp(x);
    case Op::expm1:
      return expm1(x);
    case Op::log:
      return log(x);
    case Op::log1p:
      return log1p(x);
    case Op::sin:
      return sin(x);
    case Op::cos:
      return cos(x);
    case Op::tanh:
      return tanh(x);
    case Op::sigmoid:
      return sigmoid(x);
    case Op::erf:
      return erf(x);
    default:
      no_formula(op);
  }
}

Batch of_two_booleans(Op op, const Batch& a, const Batch& b) {
  switch (op) {
    case Op::min:
    case Op::bit_and:
      return a & b;
    case Op::max:
    case Op::bit_or:
      return a | b;
    case Op::not_equal:
    case Op::bit_xor:
      return a ^ b;
    case Op::equal:
      return ~(a ^ b);
    default:
      no_formula(op);
  }
}

Batch of_two_numbers(Op op, const Batch& a, const Batch& b) {
  switch (op) {
    case Op::add:
      return a + b;
    case Op::sub:
      return a - b;
    case Op::mul:
      return a * b;
    case Op::div:
      return divide(a, b);
    case Op::floor_div:
      return floor_div(widen(a, b), widen(b, a));
    case Op::mod:
      return mod(widen(a, b), widen(b, a));
    case Op::pow:
      return (kir::is_float(a.elem()) ? pow : integer_pow)(widen(a, b), widen(b, a));
    case Op::atan2:
      return atan2(a, b);
    case Op::min:
      return extreme(Binary::min, Binary::min_number, a, b);
    case Op::max:
      return extreme(Binary::max, Binary::max_number, a, b);
    case Op::bit_and:
      return a & b;
    case Op::bit_or:
      return a | b;
    case Op::bit_xor:
      return a ^ b;
    case Op::shift_left:
      return shift_left(a, b);
    case Op::shift_right:
      return shift_right(a, b);
    case Op::shift_right_unsigned:
      return select(unsigned_less(b, a.bits()), a >> (b & (a.bits() - 1)), 0);
    case Op::equal:
      return a == b;
    case Op::not_equal:
      return a != b;
    case Op::less:
      return a < b;
    case Op::less_equal:
      return a <= b;
    default:
      no_formula(op);
  }
}

Batch apply(Op op, DType from, DType to, absl::Span<const Batch> x) {
  if (op == Op::cast) return cast(x[0], from, to);
  if (op == Op::select) return to == boolean ? (x[0] & x[1]) | and_not(x[2], x[0]) : select(x[0], x[1], x[2]);
  if (x.size() == 1) return of_one(op, x[0]);
  return from == boolean ? of_two_booleans(op, x[0], x[1]) : of_two_numbers(op, x[0], x[1]);
}

int cast_cost(DType from, DType to) {
  if (to == f16 || to == bf16) return from == f32 ? 12 : 18;
  return (from == f16 ? 12 : 0) + (is_float(from) && is_integer(to) ? 5 : 1);
}

}  // namespace
}  // namespace math

kir::Elem register_elem(DType dtype) {
  switch (dtype) {
    case f32:
      return kir::Elem::f32;
    case f64:
      return kir::Elem::f64;
    case i64:
    case u64:
      return kir::Elem::i64;
    case boolean:
      return kir::Elem::mask32;
    default:
      return kir::Elem::i32;
  }
}

kir::Packing memory_packing(DType dtype) {
  switch (dtype) {
    case i8:
      return kir::Packing::i8;
    case boolean:
    case u8:
      return kir::Packing::u8;
    case i16:
      return kir::Packing::i16;
    case u16:
    case f16:
    case bf16:
      return kir::Packing::u16;
    default:
      return kir::Packing::whole;
  }
}

kir::Values emit_elementwise(kir::Builder& builder, rt::Op op, DType from, DType to,
                             absl::Span<const kir::Values> operands) {
  if (operands[0].empty()) return {};
  absl::InlinedVector<math::Batch, 3> batches;
  for (const kir::Values& operand : operands) batches.emplace_back(builder, operand);
  math::Batch result = math::apply(op, from, to, batches);
  // A formula that folds may leave just its scalar operand.
  for (const math::Batch& operand : batches) result = widen(result, operand);
  return result.values();
}

int elementwise_cost(rt::Op op, DType from, DType to, bool vector) {
  using rt::Op;
  const bool wide = size_of(from) == 8;
  switch (op) {
    case Op::cast:
      return math::cast_cost(from, to);
    case Op::div:
    case Op::sqrt:
      return 4;  // one, but slow
    case Op::exp:
    case Op::tanh:
    case Op::sigmoid:
      return wide ? 22 : 16;
    case Op::expm1:
    case Op::sin:
    case Op::cos:
      return wide ? 28 : 20;
    case Op::log:
    case Op::log1p:
    case Op::atan2:
      return wide ? 36 : 28;
    case Op::erf:
      return wide ? 56 : 34;
    case Op::pow:
      return is_float(from) ? 100 : 40;
    case Op::floor_div:
    case Op::mod:
      return is_float(from) || !vector ? 16 : 48;
    case Op::shift_left:
      return 4;
    default:
      return 1;
  }
}

}  // namespace gyre::compiler
