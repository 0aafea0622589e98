// Element types.
#pragma once

#include <gyre/export.h>

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <string>
#include <type_traits>

namespace gyre {

/// The type of a tensor's elements. All compute but f16 and bf16, which are stored, moved, gathered and cast.
enum class DType : uint8_t { f32, f64, i32, i64, boolean, i8, u8, i16, u16, f16, bf16, u32, u64 };

/// Lets a program write `f32` for `DType::f32`.
using enum DType;

/// The bytes in one element. A boolean is one byte that holds 0 or 1.
constexpr size_t size_of(DType dtype) {
  if (dtype == f64 || dtype == i64 || dtype == u64) return 8;
  if (dtype == f32 || dtype == i32 || dtype == u32) return 4;
  return dtype == boolean || dtype == i8 || dtype == u8 ? 1 : 2;
}

/// Whether the dtype is f16, bf16, f32 or f64.
constexpr bool is_float(DType dtype) { return dtype == f32 || dtype == f64 || dtype == f16 || dtype == bf16; }

/// Whether the dtype is a signed or unsigned integer. A boolean is not.
constexpr bool is_integer(DType dtype) { return !is_float(dtype) && dtype != boolean; }

/// Whether the dtype is u8, u16, u32 or u64.
constexpr bool is_unsigned(DType dtype) { return dtype == u8 || dtype == u16 || dtype == u32 || dtype == u64; }

/// Whether the dtype is f32, f64, i32, i64 or boolean. Arithmetic on the other integers is composed of theirs.
constexpr bool is_arithmetic(DType dtype) { return dtype <= boolean; }

/// A C++ type that has the representation of a dtype.
template <class T>
concept Element = std::is_same_v<T, float> || std::is_same_v<T, double> || (std::is_integral_v<T> && sizeof(T) <= 8);

/// The dtype whose elements are `T`s.
template <Element T>
inline constexpr DType dtype_of = [] {
  if (std::is_same_v<T, bool>) return boolean;
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? f32 : f64;
  if (sizeof(T) == 1) return std::is_signed_v<T> ? i8 : u8;
  if (sizeof(T) == 2) return std::is_signed_v<T> ? i16 : u16;
  if (sizeof(T) == 4) return std::is_signed_v<T> ? i32 : u32;
  return std::is_signed_v<T> ? i64 : u64;
}();

/// The dtype's name, such as "f32".
GYRE_API std::string to_string(DType dtype);

/// Writes `to_string(dtype)`.
GYRE_API std::ostream& operator<<(std::ostream& out, DType dtype);

}  // namespace gyre
