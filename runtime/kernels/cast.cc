// The rarer dtypes of 8 or 16 bits first widen, exactly, to f32 or i32.
#include <bit>
#include <cmath>

#include "runtime/kernels/dispatch.h"
#include "runtime/kernels/kernels.h"
#include "runtime/kernels/scalar.h"
#include "runtime/kernels/strided.h"

namespace gyre::rt {
namespace {

// No step takes a subnormal f32, which the thread may flush.
constexpr auto f16_to_f32 = [](uint16_t half) {
  const uint32_t size = half & 0x7fffU, rebias = size >= 0x7c00 ? 224U << 23 : 112U << 23;  // more for infinity or NaN
  const float value = size < 0x400 ? static_cast<float>(static_cast<int32_t>(size)) * 0x1p-24F
                                   : std::bit_cast<float>((size << 13) + rebias);
  return (half & 0x8000U) != 0 ? -value : value;
};

constexpr auto f32_to_f16 = [](float value) {
  const uint32_t sign = std::bit_cast<uint32_t>(value) >> 16 & 0x8000;
  const float magnitude = std::abs(value);
  const auto bits = std::bit_cast<uint32_t>(magnitude);
  // The last place of 0.5 is that of a subnormal half, so the addition does the rounding.
  const uint32_t subnormal = std::bit_cast<uint32_t>(magnitude + 0.5F) - std::bit_cast<uint32_t>(0.5F);
  const uint32_t normal = (bits - (112U << 23) + 0xfff + (bits >> 13 & 1)) >> 13;
  const uint32_t finite = magnitude < 0x1p-14F ? subnormal : normal;
  return static_cast<uint16_t>(sign | (std::isnan(value) ? 0x7e00 : magnitude >= 0x1p16F ? 0x7c00 : finite));
};

constexpr auto bf16_to_f32 = [](uint16_t half) { return std::bit_cast<float>(uint32_t{half} << 16); };

constexpr auto f32_to_bf16 = [](float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  return static_cast<uint16_t>(std::isnan(value) ? bits >> 16 | 0x40 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16);
};

template <class From, class Convert>
Array converted(const Array& x, DType dtype, Convert convert) {
  Array result = Array::allocate({x.shape(), dtype});
  auto* out = result.mutable_data<decltype(convert(From{}))>();
  const auto* in = x.data<From>();
  Progress().in_stretches(x.size(),
                          [&](int64_t first, int64_t count) { map_elements(convert, count, out + first, in + first); });
  return result;
}

// An integer wraps to the same bits whether or not its new dtype has a sign.
template <class From, class To>
Array converted(const Array& x, DType dtype = dtype_of<To>) {
  if constexpr (std::integral<From> && std::signed_integral<To>) {
    return converted<From, std::make_unsigned_t<To>>(x, dtype);
  } else {
    return converted<From>(x, dtype, [](From value) { return scalar::convert<To>(value); });
  }
}

// To f32, with the last bit set if anything was lost. Rounding that to a half is then as good as rounding only once.
Array rounded_to_odd(const Array& x) {
  if (x.dtype() == f32) return x;
  const auto to_odd_f64 = []<class T>(T value) {
    constexpr T exact = T{1} << 53, lost = 0x7ff;
    return static_cast<double>(value / exact == 0 ? value : (value | ((value & lost) + lost)) & ~lost);
  };
  if (x.dtype() == i64) return rounded_to_odd(converted<int64_t>(x, f64, to_odd_f64));
  if (x.dtype() == u64) return rounded_to_odd(converted<uint64_t>(x, f64, to_odd_f64));
  return converted<double>(cast(x, f64), f32, [](double value) {
    const auto nearest = static_cast<float>(value);
    const uint32_t truncated = std::bit_cast<uint32_t>(nearest) - (std::abs(nearest) > std::abs(value) ? 1 : 0);
    return std::bit_cast<float>(truncated | (nearest != value ? 1U : 0U));
  });
}

Array widened(const Array& x) {
  if (x.dtype() == f16) return converted<uint16_t>(x, f32, f16_to_f32);
  if (x.dtype() == bf16) return converted<uint16_t>(x, f32, bf16_to_f32);
  if (x.dtype() == i8) return converted<int8_t, int32_t>(x);
  if (x.dtype() == i16) return converted<int16_t, int32_t>(x);
  return converted<uint16_t, int32_t>(x);
}

template <class Visit>
Array visit_wide(DType dtype, Visit visit) {
  if (dtype == u32) return visit(uint32_t{});
  return dtype == u64 ? visit(uint64_t{}) : visit_number(dtype, visit);
}

}  // namespace

Array cast(const Array& x, DType dtype) {
  if (x.dtype() == dtype) return x;
  const bool is_byte = x.dtype() == u8 || x.dtype() == boolean;
  if (x.dtype() == i16 && dtype == f32) return converted<int16_t, float>(x);  // as sound is
  if (size_of(x.dtype()) < 4 && !is_byte) return cast(widened(x), dtype);
  if (dtype == f16) return converted<float>(rounded_to_odd(x), f16, f32_to_f16);
  if (dtype == bf16) return converted<float>(rounded_to_odd(x), bf16, f32_to_bf16);
  const auto from = [&]<class From>(From) {
    if (dtype == boolean) return converted<From>(x, boolean, [](From value) -> uint8_t { return value != 0; });
    if (dtype == i8) return converted<From, int8_t>(x);
    if (dtype == u8) return converted<From, uint8_t>(x);
    if (dtype == i16) return converted<From, int16_t>(x);
    if (dtype == u16) return converted<From, uint16_t>(x);
    return visit_wide(dtype, [&]<class To>(To) { return converted<From, To>(x); });
  };
  return is_byte ? from(uint8_t{}) : visit_wide(x.dtype(), from);
}

Array iota(const Spec& result) {
  Array out = Array::allocate(result);
  visit_number(result.dtype, [&]<class T>(T) {
    T* values = out.mutable_data<T>();
    Progress().in_stretches(out.size(), [=](int64_t first, int64_t count) {
      with_vectors([=] {
        for (int64_t i = first; i < first + count; ++i) values[i] = static_cast<T>(i);
      });
    });
  });
  return out;
}

}  // namespace gyre::rt
