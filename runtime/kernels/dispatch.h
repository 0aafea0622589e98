// From a dtype, and from the CPU, to an instantiation of a kernel.
#pragma once

#include <gyre/dtype.h>

#include <cstdint>
#include <type_traits>

#include "runtime/log.h"

namespace gyre::rt {

// Calls visit(T{}) for the type of f32, f64, i32 or i64 elements.
template <class Visit>
auto visit_number(DType dtype, Visit visit) {
  if (dtype == f32) return visit(float{});
  if (dtype == f64) return visit(double{});
  if (dtype == i32) return visit(int32_t{});
  ensure(dtype == i64, "not a number");
  return visit(int64_t{});
}

// Elements that are only moved, whatever their dtype.
template <size_t Bytes>
struct [[gnu::may_alias]] Bits {
  using Word = std::conditional_t<Bytes <= 2, std::conditional_t<Bytes == 1, uint8_t, uint16_t>,
                                  std::conditional_t<Bytes == 4, uint32_t, uint64_t>>;
  Word word;
};

// Calls visit(Bits<size_of(dtype)>{}).
template <class Visit>
auto visit_width(DType dtype, Visit visit) {
  const size_t bytes = size_of(dtype);
  if (bytes == 4) return visit(Bits<4>{});
  if (bytes == 8) return visit(Bits<8>{});
  return bytes == 1 ? visit(Bits<1>{}) : visit(Bits<2>{});
}

// Calls loop(), compiled again for wider vectors where the build's baseline lacks them. The copies round alike, since
// none reorders anything, and only the matrix product fuses unasked. AVX-512 repays its compile time only in loops
// that arithmetic bounds, so those ask for the widest.
#if defined(__x86_64__)
template <class Loop>
[[gnu::target("avx2,fma"), gnu::flatten]] void with_avx2(Loop loop) {
  loop();
}

template <class Loop>
[[gnu::target("avx512f,avx512dq,avx512vl,fma"), gnu::flatten]] void with_avx512(Loop loop) {
  loop();
}

inline bool has_512_bit_vectors() { return __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl"); }

template <class Loop>
void with_wide_vectors(Loop loop) {
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return with_avx2(loop);
  loop();
}
#else
template <class Loop>
void with_avx512(Loop /*loop*/) {}

constexpr bool has_512_bit_vectors() { return false; }

template <class Loop>
void with_wide_vectors(Loop loop) {
  loop();
}
#endif

template <class Loop>
void with_widest_vectors(Loop loop) {
  has_512_bit_vectors() ? with_avx512(loop) : with_wide_vectors(loop);
}

}  // namespace gyre::rt
