// Sorting and selection, against the standard library.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>
#include <stop_token>

#include "tests/compiler/explained.h"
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

// To the signs of their zeros and NaNs.
bool holds_in_order(const Tensor& found, const Tensor& x, const std::vector<int64_t>& order) {
  const std::vector<double> a = astype(found, f64).to_vector<double>();
  const std::vector<double> b = astype(take(x, tensor({std::ssize(order)}, order)), f64).to_vector<double>();
  return found.spec() == x.spec() && std::memcmp(a.data(), b.data(), a.size() * sizeof(double)) == 0;
}

TEST_CASE("sorting and selection are stable at every size, with ties, zeros and NaN") {
  for (const int64_t size : {1, 13, 64, 129, 1100}) {
    const Tensor normal = random_normal({size}, size, f64), few = random_integers({size}, size, -3, 4);
    const Tensor odd = take(tensor<float>({7}, {-INFINITY, NAN, -0.0F, 0, 1, -NAN, INFINITY}), few + 3);
    const Tensor close = where(few == 0, normal, 1 + normal * 1e-14);  // these differ only in their last bits
    const Tensor extreme = where(few > 0, INT32_MAX, where(few < 0, INT32_MIN, few));
    for (const Tensor& x : {astype(normal, f32), close, odd, astype(odd, f64), extreme, astype(few, i8),
                            astype(few + 3, u64) << 61, astype(few, u32), arange(size, i64)}) {
      CAPTURE(x.spec());
      std::vector<int64_t> order = stable_order(x, false), largest = stable_order(x, true);
      CHECK(argsort(x).to_vector<int64_t>() == order);
      CHECK(holds_in_order(sort(x), x, order));
      for (const int64_t k : {size, size / 4, std::min<int64_t>(size, 3), int64_t{1}}) {
        largest.resize(std::min<size_t>(largest.size(), k));
        CHECK(top_k(x, std::ssize(largest)).indices.to_vector<int64_t>() == largest);
      }
      std::sort(order.begin(), order.begin() + size / 3);
      std::sort(order.begin() + size / 3 + 1, order.end());
      CHECK(argpartition(x, size / 3).to_vector<int64_t>() == order);
      CHECK(holds_in_order(partition(x, size / 3 - size), x, order));
    }
  }
}

Tensor every_arrangement(const Tensor& x, int axis) {
  const Tensor q = tensor<double>({2}, {0.25, 1});
  std::vector<Tensor> parts = {
      sort(x, axis),   argsort(x, axis),      top_k(x, 2, axis).indices, argpartition(x, -2, axis),
      median(x, axis), partition(x, 1, axis), quantile(x, q, axis)};
  for (Tensor& part : parts) part = flatten(astype(part, f64));
  return concatenate(parts);
}

TEST_CASE("compiled sorts agree with eager ones, on any axis, under vmap and with lengths") {
  const Tensor x = random_integers({70, 3, 14}, 1, 0, 9);
  const auto check_agreement = [&](const Unary& fn) { CHECK(text_of(fn(x)) == text_of(call_compiled(fn, x))); };
  check_agreement([](Tensor v) { return every_arrangement(v, 0); });
  check_agreement([](Tensor v) { return every_arrangement(v[0], 0); });
  check_agreement([](Tensor v) { return vmap([](Tensor rows) { return every_arrangement(rows, 1); })(v); });
  check_agreement([](Tensor v) {
    const auto own_rank = [](Tensor row) { return partition(row, row[0]); };
    return vmap([&](Tensor rows) { return vmap(own_rank)(rows); })(v);
  });
  check_agreement([](Tensor v) {
    const Tensor n = v(0, 0, 0) + 2;
    return every_arrangement(v(Slice{0, n}, Slice{n % 2}, Slice{0, n + 1}), 2);
  });
  check_agreement([](Tensor v) { return vmap([](Tensor row) { return median(row[row > 7]); })(v(Slice{}, 0)); });
}

TEST_CASE("a sort of which little is read becomes a selection") {
  const Tensor x = random_integers({2, 100}, 1, 0, 30);
  for (const Unary& part : std::vector<Unary>{
           [](Tensor v) { return flip(argsort(v), 1)(Slice{1}, Slice{2, 9, 3}); },
           [](Tensor v) { return vmap([](Tensor row) { return sort(row)[50]; })(v); },
       }) {
    CHECK(text_of(part(x)) == text_of(call_compiled(part, x)));
    CHECK(explained(part, x).says("finds only"));
  }
}

TEST_CASE("a long sort shares its lines among threads, and polls for a stop") {
  const Tensor x = random_normal({2, 300'000}, 1);
  const Unary middle = [](Tensor v) { return median(v, 1); }, sorted = [](Tensor v) { return sort(v); };
  CHECK(explained(middle, x).says("shares its lines"));
  CHECK(text_of(middle(x)) == text_of(call_compiled(middle, x)));
  std::stop_source source;
  source.request_stop();
  const StopScope scope(source.get_token());
  CHECK_THROWS_AS(sorted(x), Cancelled);
  CHECK_THROWS_AS(call_compiled(sorted, x), Cancelled);
}

}  // namespace
}  // namespace gyre::test
