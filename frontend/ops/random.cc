// Element i is the SplitMix64 hash of the seed's hash plus i steps. There is no state, so it is ordinary arithmetic
// that traces, fuses and vectorises like any other.
#include <absl/functional/function_ref.h>
#include <gyre/ops.h>

#include <algorithm>
#include <cstring>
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

// The elements of a tensor, or of a block of one, from their positions.
class Draw {
 public:
  Draw(const Operand& seed, const OpCall& call) : call_(call) {
    const Tensor given = to_tensor(seed);
    if (!is_integer(given.dtype())) call.fail<DTypeError>("the seed is {}; give an integer", given.spec());
    if (given.rank() != 0) call.fail<ShapeError>("the seed is {}; give a scalar", given.spec());
    key_ = scrambled(astype(given, i64) + golden_step);
  }

  // Each stream of a seed is unrelated to the others.
  Tensor words(const Tensor& positions, int stream) const {
    return scrambled(call_(positions) * golden_step + scrambled(key_ + stream));
  }

  Tensor fractions(const Tensor& positions, int stream, DType dtype) const {
    if (dtype != f32 && dtype != f64) call_.fail<DTypeError>("gives f32 or f64, not {}", dtype);
    if (dtype == f32) return astype(astype(top_bits(words(positions, stream), 24), i32), f32) * 0x1p-24;
    return astype(top_bits(words(positions, stream), 53), f64) * 0x1p-53;
  }

  // Eagerly nothing fuses, so the temporaries are kept to one block.
  Tensor fill(const Spec& type, absl::FunctionRef<Tensor(const Tensor& positions)> elements) const {
    constexpr int64_t block = 8192;
    const auto width = static_cast<int64_t>(size_of(type.dtype));
    const int64_t count = static_cast<int64_t>(rt::byte_size(type)) / width;
    if (frontend::is_tracing() || count <= block) return reshape(call_(elements(arange(count, i64))), type.shape);
    rt::Array all = rt::Array::allocate(type);
    for (int64_t first = 0; first < count; first += block) {
      const rt::Array part = frontend::to_array(elements(arange(first, std::min(first + block, count), i64)));
      std::memcpy(all.mutable_data<char>() + first * width, part.data(), part.bytes());
    }
    return frontend::from_array(std::move(all));
  }

 private:
  OpCall call_;
  Tensor key_;
};

}  // namespace

Tensor random_uniform(const Shape& shape, const Operand& seed, DType dtype) {
  const Draw draw(seed, {"random_uniform", seed.where()});
  return draw.fill({shape, dtype}, [&](const Tensor& at) { return draw.fractions(at, 0, dtype); });
}

// The Box-Muller transform.
Tensor random_normal(const Shape& shape, const Operand& seed, DType dtype) {
  const Draw draw(seed, {"random_normal", seed.where()});
  return draw.fill({shape, dtype}, [&](const Tensor& at) {
    const Tensor radius = sqrt(-2 * log(1 - draw.fractions(at, 1, dtype)));
    return radius * cos(2 * std::numbers::pi * draw.fractions(at, 2, dtype));
  });
}

Tensor random_integers(const Shape& shape, const Operand& seed, int64_t low, int64_t high, DType dtype) {
  const OpCall call{"random_integers", seed.where()};
  if (!is_integer(dtype)) call.fail<DTypeError>("gives integers, not {}", dtype);
  if (low >= high) call.fail<ValueError>("there is no integer from {} up to {}", low, high);
  int64_t count = 0;
  if (__builtin_sub_overflow(high, low, &count) || !frontend::holds(dtype, low) || !frontend::holds(dtype, high - 1)) {
    call.fail<ValueError>("the range from {} up to {} does not fit {}", low, high, dtype);
  }
  const Draw draw(seed, call);
  return draw.fill({shape, dtype}, [&](const Tensor& at) { return astype(draw.words(at, 3) % count + low, dtype); });
}

}  // namespace gyre
