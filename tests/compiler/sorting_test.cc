// Eager sorting by radix, and compiled sorting by networks, against the standard library.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "tests/frontend/support.h"

namespace gyre::test {
namespace {

std::vector<int64_t> stable_order(const Tensor& x, bool descending) {
  const std::vector<double> keys = astype(x, f64).to_vector<double>();
  std::vector<int64_t> order(keys.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, [&](int64_t a, int64_t b) {
    if (descending) std::swap(a, b);
    return keys[a] < keys[b] || (std::isnan(keys[b]) && !std::isnan(keys[a]));
  });
  return order;
}

TEST_CASE("sorting and selection are stable at every size, with ties, zeros and NaN") {
  for (const int64_t size : {1, 13, 64, 65, 128, 129, 600, 2100}) {
    const Tensor normal = random_normal({size}, size, f64), few = random_integers({size}, size, -3, 4);
    const Tensor odd = where(few == 3, NAN, where(few == 2, -0.0F, where(few == -3, -INFINITY, astype(few, f32))));
    const Tensor close = where(few == 0, normal, 1 + normal * 1e-13);  // these differ only past the first three digits
    for (const Tensor& x : {astype(normal, f32), close, odd, few, astype(few, i8), astype(few + 3, u64) << 61,
                            astype(few, u32), astype(normal * 1e12, i64), arange(size, f32), zeros({size})}) {
      CAPTURE(x.spec());
      CHECK(argsort(x).to_vector<int64_t>() == stable_order(x, false));
      std::vector<int64_t> largest = stable_order(x, true);
      for (const int64_t k : {size, size / 4, std::min<int64_t>(size, 3)}) {
        largest.resize(std::min<size_t>(largest.size(), k));
        CHECK(top_k(x, std::ssize(largest)).indices.to_vector<int64_t>() == largest);
      }
    }
  }
  const Tensor columns = random_integers({70, 3}, 1, 0, 9);
  const Unary order = [](Tensor x) { return concatenate({argsort(x, 0), top_k(x, 5, 0).indices}); };
  CHECK(text_of(order(columns)) == text_of(call_compiled(order, columns)));
}

}  // namespace
}  // namespace gyre::test
