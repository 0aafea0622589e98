// The vocabulary of the kernel IR: types, values and addresses.
#pragma once

#include <absl/container/inlined_vector.h>

#include <cstdint>

namespace gyre::kir {

// A mask is true or false in each lane. Its width says which numbers it lines up with; scalar masks are all mask32.
enum class Elem : uint8_t { i32, i64, f32, f64, mask32, mask64 };

constexpr int bytes_of(Elem elem) { return elem == Elem::i64 || elem == Elem::f64 || elem == Elem::mask64 ? 8 : 4; }
constexpr bool is_float(Elem elem) { return elem == Elem::f32 || elem == Elem::f64; }
constexpr bool is_mask(Elem elem) { return elem == Elem::mask32 || elem == Elem::mask64; }

// One register's worth: a scalar, or a power of two of lanes up to the target's width. Pointers are scalar i64.
struct Type {
  Elem elem;
  uint8_t lanes = 1;
  bool operator==(const Type&) const = default;
};

constexpr int bytes_of(Type type) { return bytes_of(type.elem) * type.lanes; }
// The integer, or the vector mask, that is as wide as `elem`.
constexpr Elem integer_like(Elem elem) { return bytes_of(elem) == 8 ? Elem::i64 : Elem::i32; }
constexpr Elem mask_like(Elem elem) { return bytes_of(elem) == 8 ? Elem::mask64 : Elem::mask32; }

enum class Value : int32_t { none = -1 };
using Values = absl::InlinedVector<Value, 8>;

// How an i32 lane is kept in memory: loads extend and stores truncate.
enum class Packing : uint8_t { whole, i8, u8, i16, u16 };

// base + index * scale + offset, in bytes. Any scale and offset will do: the builder makes them fit the target.
struct Address {
  Value base;
  int64_t offset = 0;
  Value index = Value::none;  // scalar i64
  int64_t scale = 1;
};

// Only not_equal and unordered are true of a NaN.
enum class Compare : uint8_t { equal, not_equal, less, less_equal, unsigned_less, unordered };

enum class Unary : uint8_t { neg, abs, bit_not, sqrt, floor, ceil, round, trunc };

enum class Binary : uint8_t {
  add,
  sub,
  mul,
  div,       // floats; or scalar integers, truncating, with a divisor that is neither 0 nor -1
  mul_high,  // the signed upper half of the product: i32, or scalar i64
  min,       // a NaN in either operand gives NaN
  max,
  min_number,  // floats, cheaper: gives a NaN second operand back; the first must not be NaN
  max_number,
  min_unsigned,  // integers
  bit_and,       // the bit ops take every type
  bit_or,
  bit_xor,
  and_not,     // a & ~b
  shift_left,  // counts lie in [0, bits)
  shift_right,
  shift_right_unsigned,
};

}  // namespace gyre::kir
