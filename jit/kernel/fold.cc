#include "jit/kernel/fold.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace gyre::kir {
namespace {

double float_in_lane(Elem elem, int64_t bits) {
  return elem == Elem::f64 ? std::bit_cast<double>(bits) : std::bit_cast<float>(static_cast<int32_t>(bits));
}

template <typename Number>
int64_t lane_of_float(Elem elem, Number number) {
  if (elem == Elem::f64) return std::bit_cast<int64_t>(static_cast<double>(number));
  return std::bit_cast<int32_t>(static_cast<float>(number));
}

template <typename Number>
bool compare_numbers(Compare op, Number a, Number b) {
  if (op == Compare::equal) return a == b;
  if (op == Compare::not_equal) return a != b;
  if (op == Compare::unordered) return !(a <= b) && !(b <= a);
  return op == Compare::less_equal ? a <= b : a < b;
}

}  // namespace

std::optional<int64_t> fold_binary(Binary op, Elem elem, int64_t a, int64_t b) {
  if (op == Binary::bit_and) return a & b;
  if (op == Binary::bit_or) return a | b;
  if (op == Binary::bit_xor) return a ^ b;
  if (op == Binary::and_not) return a & ~b;
  if (is_float(elem)) return std::nullopt;

  const int width = 8 * bytes_of(elem), count = static_cast<int>(b & (width - 1));
  const uint64_t x = a, y = b;
  switch (op) {
    case Binary::add:
      return x + y;
    case Binary::sub:
      return x - y;
    case Binary::mul:
      return x * y;
    case Binary::div:
      return b == 0 || b == -1 ? std::nullopt : std::optional(a / b);
    case Binary::mul_high:
      return static_cast<int64_t>((static_cast<__int128>(a) * b) >> width);
    case Binary::min:
      return std::min(a, b);
    case Binary::max:
      return std::max(a, b);
    case Binary::min_unsigned:
      return std::min(x, y);
    case Binary::shift_left:
      return x << count;
    case Binary::shift_right:
      return a >> count;
    case Binary::shift_right_unsigned:
      return (width == 32 ? static_cast<uint32_t>(x) : x) >> count;
    default:
      return std::nullopt;
  }
}

bool fold_compare(Compare op, Elem elem, int64_t a, int64_t b) {
  if (is_float(elem)) return compare_numbers(op, float_in_lane(elem, a), float_in_lane(elem, b));
  return op == Compare::unsigned_less ? compare_numbers<uint64_t>(op, a, b) : compare_numbers(op, a, b);
}

std::optional<int64_t> fold_convert(Elem from, Elem to, int64_t a) {
  if (!is_float(from)) return is_float(to) ? lane_of_float(to, a) : a;
  const double number = float_in_lane(from, a);
  if (is_float(to)) return lane_of_float(to, number);
  if (!(std::abs(number) < (to == Elem::i32 ? 0x1p31 : 0x1p63))) return std::nullopt;
  return static_cast<int64_t>(number);
}

}  // namespace gyre::kir
