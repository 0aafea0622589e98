// Seeded test data that is the same on every platform, which the standard distributions do not promise.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <iterator>

#include "runtime/graph/op.h"
#include "runtime/memory/array.h"

namespace gyre::test {

inline constexpr DType all_dtypes[] = {f32, f64, i32, i64, boolean, i8, u8, i16, u16, f16, bf16, u32, u64};

bool in_domain(DType dtype, rt::Domain domain);

class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) { state_ = bits(); }

  // SplitMix64.
  uint64_t bits() {
    uint64_t z = state_ += 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return z ^ z >> 31;
  }

  int below(int64_t count) { return static_cast<int>(bits() % static_cast<uint64_t>(count)); }
  // Both ends included.
  int64_t between(int64_t low, int64_t high) { return low + below(high - low + 1); }
  bool percent(int chance) { return below(100) < chance; }

  template <class Range>
  auto among(const Range& choices) {
    return std::data(choices)[below(std::ssize(choices))];
  }
  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return among(choices);
  }

 private:
  uint64_t state_;
};

rt::Array converted(const rt::Array& array, DType dtype);

// Whole numbers from low to high, with `special_percent` of any floats NaN, infinite or -0.
rt::Array whole_numbers(Random& random, const Spec& type, int64_t low, int64_t high, int special_percent = 0);

// Small numbers, the extremes of the dtype, and arbitrary bits.
rt::Array any_numbers(Random& random, const Spec& type);

}  // namespace gyre::test
