// Conversions between dtypes. No step is wider than both ends, so every step fits a register.
#include <cmath>
#include <limits>

#include "jit/math/elementwise.h"
#include "jit/math/functions.h"

namespace gyre::compiler::math {
namespace {

using kir::Elem;

bool is_half(DType dtype) { return dtype == f16 || dtype == bf16; }

struct IntegerRange {
  int64_t least, most;
};

// A u64 goes by its bits.
IntegerRange range_of(DType dtype) {
  const int bits = 8 * static_cast<int>(size_of(dtype));
  if (is_unsigned(dtype) && dtype != u64) return {0, (int64_t{1} << bits) - 1};
  const int64_t most = std::numeric_limits<int64_t>::max() >> (64 - bits);
  return {-most - 1, most};
}

Batch wrap(const Batch& x, DType from, DType to) {
  const auto [least, most] = range_of(to);
  Batch converted = convert(x, register_elem(to));
  if (from == u32 && size_of(to) == 8) return converted & range_of(from).most;
  if (size_of(to) >= 4 || (range_of(from).least >= least && range_of(from).most <= most)) return converted;
  const int spare = 32 - 8 * static_cast<int>(size_of(to));
  return least == 0 ? converted & most : shift_signed(converted << spare, spare);
}

Batch saturate(const Batch& x, DType to) {
  if (to == u32 || to == u64) {
    const DType same_width = to == u32 ? i32 : i64;
    const double half = to == u32 ? 0x1p31 : 0x1p63;
    const Batch is_high = x >= half, low = saturate(select(is_high, x - half, at_least(x, 0)), same_width);
    return select(is_high, low | range_of(same_width).least, low);
  }
  if (size_of(to) >= 4) return x.each([&](size_t i) { return x.builder().saturate(x[i], register_elem(to)); });
  const auto [least, most] = range_of(to);
  return convert(clamp(select(is_nan(x), 0, x), static_cast<double>(least), static_cast<double>(most)), Elem::i32);
}

// Machines convert signed integers. Halving a high number keeps its last bit, which may decide the rounding.
Batch unsigned_to_float(const Batch& x, DType to) {
  if (x.bits() == 32 && to == f64) return convert(x ^ int64_t{INT32_MIN}, Elem::f64) + 0x1p31;
  const Batch is_high = x < 0, converted = convert(select(is_high, (x >> 1) | (x & 1), x), register_elem(to));
  return select(is_high, converted + converted, converted);
}

Batch widen_f16(const Batch& half) {
  const Batch size = half & 0x7fff;
  const Batch normal = as_float((size << 13) + select(size > 0x7bff, constant(half, 224 << 23), 112 << 23));
  return select(size > 0x3ff, normal, convert(size, Elem::f32) * 0x1p-24) | sign_bit(as_float(half << 16));
}

// Adding a power of two 2^13 times as large rounds a number to 11 bits, which are then the low bits of the sum.
Batch narrow_to_f16(const Batch& x) {
  const Batch size = at_most(abs(x), 0x1p16);
  const Batch binade = at_least(size, 0x1p-14) & double{INFINITY};
  const Batch significand = as_integer(fma(binade, 0x1p13, size)) & 0xfff;
  const Batch number = (as_integer(binade) >> 13) - (113 << 10) + significand;
  return select(is_nan(x), 0x7e00, number) | (as_integer(sign_bit(x)) >> 16);
}

Batch narrow_to_bf16(const Batch& x) {
  const Batch bits = as_integer(x);
  const Batch upper = bits >> 16;
  return select(is_nan(x), upper | 0x40, (bits + 0x7fff + (upper & 1)) >> 16);
}

// Clears the low bits, and sets the next one if any was set. A later, coarser rounding then acts as if it were the
// only.
Batch round_to_odd(const Batch& bits, int dropped) {
  const int64_t low = (int64_t{1} << dropped) - 1;
  return (bits | ((bits & low) + low)) & ~low;
}

// An f32 that rounds to either half type as x does.
Batch toward_half(const Batch& x, DType from) {
  if (from == f32) return x;
  if (from == f64) return convert(as_float(round_to_odd(as_integer(x), 40)), Elem::f32);
  const int64_t exact_below = int64_t{2} << mantissa_bits(x);
  const Batch is_exact = unsigned_less(is_unsigned(from) ? x : abs(x), exact_below);
  const DType real = by_width(x, f32, f64);
  return toward_half(cast(select(is_exact, x, round_to_odd(x, by_width(x, 8, 11))), from, real), real);
}

}  // namespace

Batch cast(const Batch& x, DType from, DType to) {
  if (from == to) return x;
  if (to == boolean) return is_half(from) ? (x & 0x7fff) != 0 : x != 0;
  if (from == boolean) {
    if (!is_half(to)) return convert(x, register_elem(to));
    return convert(x, Elem::i32) * (to == f16 ? 0x3c00 : 0x3f80);
  }
  if (is_half(from)) return cast(from == f16 ? widen_f16(x) : as_float(x << 16), f32, to);
  if (is_half(to)) return to == f16 ? narrow_to_f16(toward_half(x, from)) : narrow_to_bf16(toward_half(x, from));
  if (is_float(to) && (from == u32 || from == u64)) return unsigned_to_float(x, to);
  if (is_float(to)) return convert(x, register_elem(to));
  return is_float(from) ? saturate(x, to) : wrap(x, from, to);
}

}  // namespace gyre::compiler::math
