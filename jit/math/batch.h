// Several registers that take the same steps, with operators so that formulas read as formulas.
//
// Each operator emits its instruction for every register before the next operator runs, so independent chains come
// out interleaved. Every operator rounds once: only fma() fuses.
#pragma once

#include <absl/functional/function_ref.h>
#include <absl/types/span.h>

#include <cstdint>
#include <optional>

#include "jit/kernel/builder.h"

namespace gyre::compiler::math {

class Batch {
 public:
  Batch(kir::Builder& builder, kir::Values values) : builder_(&builder), values_(std::move(values)) {}

  kir::Builder& builder() const { return *builder_; }
  const kir::Values& values() const { return values_; }
  size_t size() const { return values_.size(); }
  kir::Value operator[](size_t i) const { return values_[i]; }
  kir::Type type(size_t i) const { return builder_->type(values_[i]); }
  kir::Elem elem() const { return type(0).elem; }
  int bits() const { return 8 * kir::bytes_of(elem()); }

  // The number that every lane of every register is known to hold.
  std::optional<int64_t> known_integer() const;
  std::optional<double> known_real() const;

  // A batch of the same size, whose register i is make(i).
  Batch each(absl::FunctionRef<kir::Value(size_t)> make) const;

 private:
  kir::Builder* builder_;
  kir::Values values_;
};

// An operand: a batch, or a number that takes the type of the batch beside it.
class Term {
 public:
  Term(const Batch& batch) : batch_(&batch) {}
  Term(double real) : real_(real) {}
  Term(int64_t integer) : real_(static_cast<double>(integer)), integer_(integer) {}
  Term(int integer) : Term(int64_t{integer}) {}

  const Batch* batch() const { return batch_; }
  // Its register i, where a number is typed as that of `model`.
  kir::Value at(const Batch& model, size_t i) const;

 private:
  const Batch* batch_ = nullptr;
  double real_ = 0;
  int64_t integer_ = 0;
};

Batch constant(const Batch& model, Term number);
// Splats the registers of `a` that have fewer lanes than those of `model`.
Batch widen(const Batch& a, const Batch& model);

Batch unary(kir::Unary op, const Batch& a);
Batch binary(kir::Binary op, Term a, Term b);
Batch compare(kir::Compare op, Term a, Term b);
Batch fma(Term a, Term b, Term c);
Batch select(const Batch& mask, Term if_true, Term if_false);
Batch convert(const Batch& a, kir::Elem to);
// The same bits, as the other kind of number.
Batch as_integer(const Batch& a);
Batch as_float(const Batch& a);
// A scalar mask: whether any lane of any register is true.
kir::Value any(const Batch& mask);

inline Batch operator-(const Batch& a) { return unary(kir::Unary::neg, a); }
inline Batch operator~(const Batch& a) { return unary(kir::Unary::bit_not, a); }
inline Batch abs(const Batch& a) { return unary(kir::Unary::abs, a); }
inline Batch floor(const Batch& a) { return unary(kir::Unary::floor, a); }
inline Batch operator+(Term a, Term b) { return binary(kir::Binary::add, a, b); }
inline Batch operator-(Term a, Term b) { return binary(kir::Binary::sub, a, b); }
inline Batch operator*(Term a, Term b) { return binary(kir::Binary::mul, a, b); }
inline Batch operator/(Term a, Term b) { return binary(kir::Binary::div, a, b); }
inline Batch operator&(Term a, Term b) { return binary(kir::Binary::bit_and, a, b); }
inline Batch operator|(Term a, Term b) { return binary(kir::Binary::bit_or, a, b); }
inline Batch operator^(Term a, Term b) { return binary(kir::Binary::bit_xor, a, b); }
inline Batch and_not(Term a, Term b) { return binary(kir::Binary::and_not, a, b); }
inline Batch operator<<(Term a, Term b) { return binary(kir::Binary::shift_left, a, b); }
// Shifts zeros in, where shift_signed() copies the sign.
inline Batch operator>>(Term a, Term b) { return binary(kir::Binary::shift_right_unsigned, a, b); }
inline Batch shift_signed(Term a, Term b) { return binary(kir::Binary::shift_right, a, b); }
inline Batch operator==(Term a, Term b) { return compare(kir::Compare::equal, a, b); }
inline Batch operator!=(Term a, Term b) { return compare(kir::Compare::not_equal, a, b); }
inline Batch operator<(Term a, Term b) { return compare(kir::Compare::less, a, b); }
inline Batch operator>(Term a, Term b) { return compare(kir::Compare::less, b, a); }
inline Batch operator<=(Term a, Term b) { return compare(kir::Compare::less_equal, a, b); }
inline Batch operator>=(Term a, Term b) { return compare(kir::Compare::less_equal, b, a); }
inline Batch unsigned_less(Term a, Term b) { return compare(kir::Compare::unsigned_less, a, b); }
inline Batch is_nan(const Batch& x) { return compare(kir::Compare::unordered, x, x); }

// These bound a float and let NaN through.
inline Batch at_least(const Batch& x, double low) { return binary(kir::Binary::max_number, low, x); }
inline Batch at_most(const Batch& x, double high) { return binary(kir::Binary::min_number, high, x); }
inline Batch clamp(const Batch& x, double low, double high) { return at_most(at_least(x, low), high); }
// A zero with the sign of a float.
inline Batch sign_bit(const Batch& x) { return x & -0.0; }

// Picks what suits the width of a batch's numbers.
template <class T>
T by_width(const Batch& x, T narrow, T wide) {
  return x.bits() == 32 ? narrow : wide;
}
inline int mantissa_bits(const Batch& x) { return by_width(x, 23, 52); }
inline int exponent_bias(const Batch& x) { return by_width(x, 127, 1023); }
// Adding this to a small float rounds it to an integer, and leaves that integer in the low bits of the sum.
inline double rounder(const Batch& x) { return by_width(x, 0x1.8p23, 0x1.8p52); }

struct Polynomial {
  absl::Span<const double> f32, f64;
};
using Coefficients = absl::InlinedVector<double, 24>;

// The coefficients of scale * P(x), for the width of x.
Coefficients coefficients(const Polynomial& polynomial, const Batch& x, double scale = 1);
// x * x, plus just enough that it never underflows, which is slow. For a polynomial whose constant term hides that.
inline Batch normal_square(const Batch& x) { return fma(x, x, by_width(x, 0x1p-100, 0x1p-900)); }
// Up to three coefficients by Horner's rule. More go in pairs, by powers of the square, which halves the latency.
Batch evaluate(absl::Span<const double> coefficients, const Batch& x);
inline Batch evaluate(const Polynomial& polynomial, const Batch& x) { return evaluate(coefficients(polynomial, x), x); }

// Gives `fast`, except that in lanes where `rare` is true, which must be few, the host computes f(a, b) out of line.
// `repair` is repair_lanes<T, f>, where T is the C++ type of the lanes.
Batch repair_on_host(const Batch& rare, const Batch& fast, const Batch& a, const Batch& b, kir::HostFunction repair);

// The host's side. Memory holds three rows of `count` numbers: results, then a, then b. A result of NaN asks for f.
template <class T, T (*f)(T, T)>
int64_t repair_lanes(int64_t memory, int64_t count, int64_t /*unused*/) noexcept {
  T* rows = reinterpret_cast<T*>(memory);
  for (int64_t i = 0; i < count; ++i) {
    if (rows[i] != rows[i]) rows[i] = f(rows[count + i], rows[2 * count + i]);
  }
  return 0;
}

}  // namespace gyre::compiler::math
