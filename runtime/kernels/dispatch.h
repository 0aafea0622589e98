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

// Calls loop(), compiled a second time for wider vectors where the build's baseline lacks them. Both copies round
// alike, since neither fuses or reorders anything.
#if defined(__x86_64__)
template <class Loop>
[[gnu::target("avx2"), gnu::flatten]] void with_avx2(Loop loop) {
  loop();
}

template <class Loop>
void with_wide_vectors(Loop loop) {
  if (__builtin_cpu_supports("avx2")) return with_avx2(loop);
  loop();
}
#else
template <class Loop>
void with_wide_vectors(Loop loop) {
  loop();
}
#endif

}  // namespace gyre::rt
