// Integers of 8 and 16 bits are extended to i32, and the result wraps on its way back. u32 and u64 keep their bits in
// the signed type of their width, where most ops need no more: order, division, powers and right shifts do.
#include "frontend/ops/integers.h"

#include <gyre/ops.h>

#include <algorithm>

namespace gyre::frontend {
namespace {

// Unsigned numbers in the bits of signed ones.
class UnsignedBits {
 public:
  UnsignedBits(DType dtype, const OpCall& call) : call_(call), highest_(dtype == u32 ? INT32_MAX : INT64_MAX) {}

  // Its own inverse. The results order as signed numbers just as the operands do as unsigned ones.
  Tensor ordered(const Tensor& x) const { return call_(x) ^ ~highest_; }

  // Half the dividend is not negative, and twice its quotient falls short by at most one.
  Tensor quotient(const Tensor& a, const Tensor& b) const {
    const Tensor half = (call_(a) >> 1) & highest_, is_huge = b < 0;
    const Tensor nearly = where(is_huge, 0, floor_divide(call_(half), where(is_huge, 1, b)) << 1);
    return nearly + (ordered(a - nearly * b) >= ordered(b));
  }

  // The powers of an odd number repeat within a quarter of the range, and those of an even one have long been zero.
  Tensor exponent(const Tensor& e) const { return where(e < 0, (e & highest_) | (highest_ / 2 + 1), e); }

 private:
  OpCall call_;
  int64_t highest_;
};

bool gives_operand_dtype(Op op) {
  return op != Op::equal && op != Op::not_equal && op != Op::less && op != Op::less_equal && op != Op::argmin &&
         op != Op::argmax;
}

Tensor on_unsigned_bits(Op op, DType dtype, absl::Span<Tensor> x, const rt::Attributes& attributes,
                        const OpCall& call) {
  const UnsignedBits bits(dtype, call);
  switch (op) {
    case Op::abs:
      return x[0];
    case Op::shift_right:
      return apply(Op::shift_right_unsigned, x, attributes, call.where);
    case Op::floor_div:
      return bits.quotient(x[0], x[1]);
    case Op::mod:
      return x[0] - bits.quotient(x[0], x[1]) * x[1];
    case Op::pow:
      return apply(op, {x[0], bits.exponent(x[1])}, {}, call.where);
    case Op::less:
    case Op::less_equal:
    case Op::min:
    case Op::max:
    case Op::reduce_min:
    case Op::reduce_max:
    case Op::argmin:
    case Op::argmax: {
      for (Tensor& operand : x) operand = bits.ordered(operand);
      Tensor result = apply(op, x, attributes, call.where);
      return gives_operand_dtype(op) ? bits.ordered(result) : result;
    }
    default:
      return apply(op, x, attributes, call.where);
  }
}

// Indices that name one place cannot repeat, so the rest of the base need not be converted.
Tensor add_at_one_place(absl::Span<const Tensor> operands, const rt::Attributes& attributes, const OpCall& call) {
  std::vector<Tensor> all(operands.begin(), operands.end());
  all.erase(all.begin() + 1);
  const Tensor old = apply(Op::gather, all, attributes, call.where);
  all.insert(all.begin() + 1, apply(Op::add, {old, operands[1]}, {}, call.where));
  return apply(Op::scatter, all, attributes, call.where);
}

}  // namespace

Tensor compose_on_integers(Op op, DType dtype, absl::Span<const Tensor> operands, const rt::Attributes& attributes,
                           rt::Location where) {
  const OpCall call{rt::info(op).name, where};
  const bool divides = op == Op::floor_div || op == Op::mod;
  const DType working = dtype == u64 || (dtype == u32 && divides) ? i64 : i32;
  if (op == Op::iota) {
    const rt::NewType type{working, std::get<rt::NewType>(attributes).extents};
    return to_tensor(call(apply(op, operands, type, where)), dtype);
  }
  const auto is_scalar = [](const Tensor& index) { return index.rank() == 0; };
  if (op == Op::scatter_add && std::ranges::all_of(operands.subspan(2), is_scalar)) {
    return add_at_one_place(operands, attributes, call);
  }
  absl::InlinedVector<Tensor, 4> wide;
  for (const Tensor& x : operands) wide.push_back(x.dtype() == dtype ? to_tensor(call(x), working) : x);
  const Tensor result = size_of(working) > size_of(dtype)
                            ? apply(op, wide, attributes, where)
                            : on_unsigned_bits(op, dtype, absl::MakeSpan(wide), attributes, call);
  return gives_operand_dtype(op) ? to_tensor(call(result), dtype) : result;
}

Tensor as_signed(const Operand& x) {
  if (x.dtype() != u64) return to_tensor(x, x.dtype() == i64 || x.dtype() == u32 ? i64 : i32);
  return to_tensor({minimum(x, INT64_MAX), x.where()}, i64);
}

}  // namespace gyre::frontend
