// Element i is the SplitMix64 hash of the seed's hash plus i steps. There is no state, so it is ordinary arithmetic
// that traces, fuses and vectorises like any other.
#include <gyre/ops.h>

#include <numbers>

#include "frontend/ops/support.h"

namespace gyre {
namespace {

constexpr auto golden_step = static_cast<int64_t>(0x9e3779b97f4a7c15);

Tensor top_bits(const Tensor& word, int count) { return (word >> (64 - count)) & (INT64_MAX >> (63 - count)); }

Tensor scrambled(const Tensor& word) {
  const Tensor once = (word ^ top_bits(word, 34)) * static_cast<int64_t>(0xbf58476d1ce4e5b9);
  const Tensor twice = (once ^ top_bits(once, 37)) * static_cast<int64_t>(0x94d049bb133111eb);
  return twice ^ top_bits(twice, 33);
}

// Each stream of a seed is unrelated to the others.
Tensor random_words(const Shape& shape, const Operand& seed, int stream, const OpCall& call) {
  const Tensor given = to_tensor(seed);
  if (!is_integer(given.dtype())) call.fail<DTypeError>("the seed is {}; give an integer", given.spec());
  if (given.rank() != 0) call.fail<ShapeError>("the seed is {}; give a scalar", given.spec());
  const auto count = static_cast<int64_t>(rt::byte_size({shape, i64}) / size_of(i64));
  const Tensor key = scrambled(scrambled(astype(given, i64) + golden_step) + stream);
  return reshape(call(scrambled(arange(count, i64) * golden_step + key)), shape);
}

Tensor random_fractions(const Shape& shape, const Operand& seed, int stream, DType dtype, const OpCall& call) {
  if (dtype != f32 && dtype != f64) call.fail<DTypeError>("gives f32 or f64, not {}", dtype);
  const Tensor words = random_words(shape, seed, stream, call);
  if (dtype == f32) return astype(astype(top_bits(words, 24), i32), f32) * 0x1p-24;
  return astype(top_bits(words, 53), f64) * 0x1p-53;
}

}  // namespace

Tensor random_uniform(const Shape& shape, const Operand& seed, DType dtype) {
  return random_fractions(shape, seed, 0, dtype, {"random_uniform", seed.where()});
}

// The Box-Muller transform.
Tensor random_normal(const Shape& shape, const Operand& seed, DType dtype) {
  const OpCall call{"random_normal", seed.where()};
  const Tensor radius = sqrt(-2 * log(1 - random_fractions(shape, seed, 1, dtype, call)));
  return radius * cos(2 * std::numbers::pi * random_fractions(shape, seed, 2, dtype, call));
}

Tensor random_integers(const Shape& shape, const Operand& seed, int64_t low, int64_t high, DType dtype) {
  const OpCall call{"random_integers", seed.where()};
  if (!is_integer(dtype)) call.fail<DTypeError>("gives integers, not {}", dtype);
  if (low >= high) call.fail<ValueError>("there is no integer from {} up to {}", low, high);
  int64_t count = 0;
  if (__builtin_sub_overflow(high, low, &count) || !frontend::holds(dtype, low) || !frontend::holds(dtype, high - 1)) {
    call.fail<ValueError>("the range from {} up to {} does not fit {}", low, high, dtype);
  }
  return astype(random_words(shape, seed, 3, call) % count + low, dtype);
}

}  // namespace gyre
