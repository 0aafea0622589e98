// From a dtype, and from the CPU, to an instantiation of a kernel.
#pragma once

#include <gyre/dtype.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "runtime/cpu.h"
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

// The width of the vectors that the kernels use.
inline int vector_bytes() {
  static const int bytes = chosen_isa() == Isa::avx512 ? 64 : chosen_isa() == Isa::avx2 ? 32 : 16;
  return bytes;
}

template <int Bytes>
struct Width {
  static constexpr int bytes = Bytes;
};

template <class T, int Bytes>
struct VectorOf {
  using Type [[gnu::vector_size(Bytes)]] = T;
};

// Pass these by reference: how they are passed by value depends on the instruction set.
template <class T, int Bytes>
using Vector = typename VectorOf<T, Bytes>::Type;

// The loop's captures are copied, so that no store can reach them, but only here: an argument's copy would stall.
template <int Bytes, class Loop>
auto at_width(const Loop& given) {
  Loop loop = given;
  if constexpr (std::is_invocable_v<Loop&>) {
    return loop();
  } else {
    return loop(Width<Bytes>{});
  }
}

#if defined(__x86_64__)
#define GYRE_AVX2 gnu::target("avx2,fma,bmi,bmi2,popcnt")
#define GYRE_AVX512 gnu::target("avx512f,avx512bw,avx512dq,avx512vl,fma,bmi,bmi2,popcnt")

template <class Loop>
[[GYRE_AVX2, gnu::flatten]] auto with_avx2(const Loop& loop) {
  return at_width<32>(loop);
}

template <class Loop>
[[GYRE_AVX512, gnu::flatten]] auto with_avx512(const Loop& loop) {
  return at_width<64>(loop);
}

// No code is compiled on such a processor either, so it is not worth the build's time.
template <class Loop>
[[gnu::cold, gnu::noinline]] auto without_avx2(const Loop& loop) {
  return at_width<16>(loop);
}
#endif

// Calls loop(), or loop(Width), compiled for the chosen instruction set. The copies round alike, since none reorders
// anything, and only the matrix product fuses unasked.
template <class Loop>
auto with_vectors(const Loop& loop) {
#if defined(__x86_64__)
  if (vector_bytes() == 64) return with_avx512(loop);
  return vector_bytes() == 32 ? with_avx2(loop) : without_avx2(loop);
#else
  return at_width<16>(loop);
#endif
}

// Calls block(size, first) on blocks that cover [0, count). The size is a constant: as many of the narrowest elements
// as fill a vector, or 1 if there are fewer. The last block steps back and overlaps the one before. That leaves the
// compiler no remainder to write loops for, which is where most of the build's time would go.
template <size_t NarrowestBytes, class Block>
void in_blocks(int64_t count, const Block& block) {
  with_vectors([=](auto width) {
    constexpr int64_t lanes = width.bytes / NarrowestBytes;
    if (count < lanes) {
      for (int64_t at = 0; at < count; ++at) {
        asm("" : "+r"(at));  // keeps this loop scalar
        block(std::integral_constant<int64_t, 1>{}, at);
      }
      return;
    }
    for (int64_t at = 0, last = count - lanes;; at = last) {
      for (; at <= last; at += lanes) block(std::integral_constant<int64_t, lanes>{}, at);
      if (at == count) return;
    }
  });
}

template <int64_t Count, class Function, class Out, class... In>
void map_block(const Function& function, Out* __restrict out, const In*... in) {
#pragma GCC unroll 1  // unrolled first, it would not be vectorised
  for (int64_t i = 0; i < Count; ++i) out[i] = static_cast<Out>(function(in[i]...));
}

// out[i] = function(in[i]...), where `out` overlaps no input.
template <class Function, class Out, class... In>
void map_elements(Function function, int64_t count, Out* out, const In*... in) {
  in_blocks<std::min({sizeof(Out), sizeof(In)...})>(
      count, [=](auto size, int64_t at) { map_block<size>(function, out + at, (in + at)...); });
}

template <class Element>
void fill_elements(Element* out, int64_t count, Element value) {
  map_elements([word = value.word] { return Element{word}; }, count, out);
}

// A short copy is two moves that may overlap, which costs less than the call.
template <class Element, size_t Move = 32>
void copy_elements(Element* to, const Element* from, int64_t count) {
  const size_t bytes = count * sizeof(Element);
  if (bytes > 2 * Move) {
    std::memcpy(to, from, bytes);
  } else if (bytes >= Move) {
    std::memcpy(to, from, Move);
    std::memcpy(to + count - Move / sizeof(Element), from + count - Move / sizeof(Element), Move);
  } else if constexpr (Move > sizeof(Element)) {
    copy_elements<Element, Move / 2>(to, from, count);
  }
}

}  // namespace gyre::rt
