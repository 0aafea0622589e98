// Checks an op's known result eagerly, compiled, from the cache, and traced with its sizes unknown.
#pragma once

#include <doctest/doctest.h>
#include <gyre/gyre.h>

#include <cmath>
#include <functional>
#include <source_location>
#include <vector>

#include "tests/error_text.h"

namespace gyre {

using Binary = std::function<Tensor(Tensor, Tensor)>;

inline Tensor floats(const Shape& shape, const std::vector<float>& values) { return tensor(shape, values); }
inline Tensor ints(const Shape& shape, const std::vector<int32_t>& values) { return tensor(shape, values); }
inline Tensor matrix() { return floats({2, 3}, {1, 2, 3, 4, 5, 6}); }

inline void expect_same(const Tensor& got, const Tensor& want,
                        std::source_location where = std::source_location::current()) {
  bool same = got.spec() == want.spec();
  const std::vector<double> a = astype(got, f64).to_vector<double>(), b = astype(want, f64).to_vector<double>();
  for (size_t i = 0; same && i < a.size(); ++i) {
    same = a[i] == b[i] || (std::isnan(a[i]) && std::isnan(b[i])) || std::abs(a[i] - b[i]) < 1e-5 * std::abs(b[i]);
  }
  CHECK_MESSAGE(same, "line ", where.line(), ": ", got.spec(), " ", to_string(got), " is not ", want.spec(), " ",
                to_string(want));
}

// The last size of an integer operand stays known, since it may count coordinates.
inline Spec with_unknown_sizes(const Tensor& x) {
  Spec spec = x.spec();
  for (int axis = 0; axis < x.rank() - (is_float(x.dtype()) ? 0 : 1); ++axis) spec.shape[axis] = any_dim;
  return spec;
}

inline void each_way(const Binary& op, const Tensor& a, const Tensor& b,
                     const std::function<void(const Binary&)>& use) {
  use(op);
  auto compiled = jit([&](Tensor x, Tensor y) { return op(x, y); });
  use(std::ref(compiled));
  use(std::ref(compiled));
  auto general =
      jit([&](Tensor x, Tensor y) { return op(x, y); }, {.signature = {with_unknown_sizes(a), with_unknown_sizes(b)}});
  use(std::ref(general));
}

inline void expect_op(const Binary& op, const Tensor& a, const Tensor& b, const Tensor& want,
                      std::source_location where = std::source_location::current()) {
  each_way(op, a, b, [&](const Binary& run) { expect_same(run(a, b), want, where); });
}

template <class Exception>
void expect_refusal(const Binary& op, const Tensor& a, const Tensor& b) {
  each_way(op, a, b, [&](const Binary& run) { CHECK_THROWS_AS(run(a, b), Exception); });
}

}  // namespace gyre

// An op of `x` and `y`.
#define OP(...) []([[maybe_unused]] Tensor x, [[maybe_unused]] Tensor y) -> Tensor { return __VA_ARGS__; }
