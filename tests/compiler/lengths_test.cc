// How often programs with run-time lengths are compiled, and what happens when one outgrows a guess.
#include <doctest/doctest.h>
#include <gyre/gyre.h>

#include <functional>
#include <string>
#include <vector>

#include "frontend/binding.h"
#include "jit/target/target.h"
#include "tests/compiler/explained.h"
#include "tests/error_text.h"

namespace gyre::test {
namespace {

// 0, 1, ... n - 1, by appending to a carry.
Tensor appended(const Tensor& n, const std::function<void(const Tensor&)>& also = {}) {
  const auto trip = [&](const Tensor& i, const Tensor& all) {
    if (also) also(i);
    return concatenate({all, expand_dims(i, 0)});
  };
  return for_loop(0, n, trip, zeros({0}, i32), {.shape_invariants = {Shape{any_dim}}});
}

bool counts_to(const Tensor& got, int n) { return got.shape() == Shape{n} && all(got == arange(n)); }

TEST_CASE("a stack, a range and a growing carry compile once for all modest lengths") {
  auto stacked = jit([](const Tensor& n) {
    const TensorArray list(Spec{{}, i32});
    for_(0, n, [&](const Tensor& i) { list.push_back(i); });
    return list.stack();
  });
  auto range = jit([](const Tensor& n) { return arange(n); });
  auto grown = jit([](const Tensor& n) { return appended(n); });
  for (const int n : {0, 1, 5, 300, 70, 5000}) {
    CHECK(counts_to(stacked(Tensor(n)), n));
    CHECK(counts_to(range(Tensor(n)), n));
    CHECK(counts_to(grown(Tensor(n)), n));
  }
  CHECK(stacked.stats().compiles + range.stats().compiles + grown.stats().compiles == 3);
  CHECK(grown.concrete(Tensor(1)).is_native());
  CHECK(explained([](const Tensor& n) { return appended(n); }, Tensor(1)).omits("copies"));
}

TEST_CASE("a call that outgrows a guess has its effects once") {
  const Variable trips(Tensor(0));
  const TensorArray seen(Spec{{}, i32});
  seen.push_back(100);
  auto grown = jit([&](const Tensor& n) {
    seen.write(0, seen.read(0) + 1);
    return appended(n, [&](const Tensor& i) {
      trips.assign(trips.value() + 1);
      if_(i % 50'000 == 0, [&] { seen.push_back(i); });
    });
  });
  CHECK(counts_to(grown(Tensor(140'000)), 140'000));
  CHECK(grown.stats().compiles == 2);
  CHECK(trips.value().item<int>() == 140'000);
  CHECK(seen.stack().to_vector<int>() == std::vector{101, 0, 50'000, 100'000});
}

TEST_CASE("a call that outgrows a guess prints once, though printing runs other compiled code") {
  auto inner = jit([](const Tensor& n) {
    print("inner");
    return arange(n);
  });
  auto outer = jit([](const Tensor& n) {
    print("outer");
    return appended(n);
  });
  std::string lines;
  const binding::PrintScope scope([&](std::string_view text, std::span<const Tensor>) {
    lines += std::string(text) + ";";
    if (text == "outer") inner(Tensor(3));
  });
  CHECK(counts_to(outer(Tensor(140'000)), 140'000));
  CHECK(lines == "outer;inner;");
}

TEST_CASE("a size that no memory holds is refused, and the function stays usable") {
  auto filled = jit([](const Tensor& n) { return ones({n}); });
  CHECK_THROWS_AS(filled(Tensor(INT64_MAX)), LimitError);
  CHECK(filled(Tensor(int64_t{3})).size() == 3);
}

TEST_CASE("bounds that multiply to more than memory holds become guesses") {
  auto pairs = jit([](const Tensor& x, const Tensor& n) { return outer(x[Slice{0, n}], x[Slice{0, n}]); });
  CHECK(sum(pairs(ones({1'000'000}), Tensor(100))).item<float>() == 10'000);
}

TEST_CASE("a multiple of a guessed length needs no guess of its own") {
  auto stretched = jit([](const Tensor& n) {
    Tensor x = ones({n, 16});
    for (int step = 0; step < 3; ++step) x = ones({dim(x, 0) * 8, 16}) * sum(x[0]) / 16;
    return x;
  });
  CHECK(sum(stretched(Tensor(100))).item<float>() == 100 * 512 * 16);
  CHECK(stretched.stats().compiles <= 3);  // generous, tight, and as long as it turned out
}

TEST_CASE("ever new lengths share code, and a steady one gets its own") {
  const Spec rows{{any_dim, 3}, i32};
  auto dot = jit([](const Tensor& a, const Tensor& b) { return sum(a * b); }, {.signature = {rows, rows}});
  const auto call = [&](int n) { return dot(ones({n, 3}, i32), full({n, 3}, 2)).item<int>() == 6 * n; };
  for (int n = 0; n < 3000; n += 7) REQUIRE(call(n));
  const int64_t shared = dot.stats().compiles;
  CHECK(shared <= 5);
  for (int again = 0; again < 100; ++again) REQUIRE(call(50));
  CHECK(dot.stats().compiles == shared + 1);
  CHECK(dot.stats().traces == 1);

  CHECK(dot(ones({1, 3}, i32), ones({9, 3}, i32)).item<int>() == 27);
  CHECK_ERROR(ShapeError, "broadcast", dot(ones({8, 3}, i32), ones({9, 3}, i32)));
}

TEST_CASE("a mask that feeds a reduction or an update makes no list") {
  const Tensor x = linspace(0, 1, 1000);
  const auto average = [](const Tensor& v) { return mean(v[v > 0.5]); };
  const auto doubled = [](const Tensor& v) { return v.at(v > 0.5).set(2 * v[v > 0.5]); };
  const auto listed = [](const Tensor& v) { return v[v > 0.5]; };
  CHECK(explained(average, x).omits("loop"));
  CHECK(explained(doubled, x).omits("loop"));
  CHECK(explained(listed, x).says("loop"));
}

TEST_CASE("a mask's positions are listed in order, at every length and density") {
  const auto listed = [](const Tensor& x, const Tensor& n) { return flatnonzero(x[Slice{0, n}] > 0); };
  auto compiled = jit(listed);
  for (const int lowest : {-9, -1, 1}) {
    const Tensor x = random_integers({41}, 1, lowest, 2);
    for (int n = 0; n <= 41; ++n)
      CHECK(compiled(x, Tensor(n)).to_vector<int64_t>() == listed(x, Tensor(n)).to_vector<int64_t>());
  }
  if (compiler::Target::host()->mask_registers == 0) return;
  CHECK(explained(listed, ones({41}), Tensor(1)).says("compresses"));
  CHECK(explained([](const Tensor& x) { return x[x > 0]; }, ones({9, 41})).says("compresses"));
}

TEST_CASE("a slice runs in vectors, and its errors give the true sizes") {
  const auto part = [](const Tensor& x, const Tensor& n) { return sum(x[Slice{0, n}]); };
  CHECK(explained(part, ones({1000}), Tensor(1)).says("along a reduced axis of up to 1000 elements"));
  auto pick = jit([](const Tensor& x, const Tensor& n, const Tensor& at) { return x[Slice{0, n}][at] * 2; });
  CHECK_ERROR(IndexError, "index 20 is out of range for axis 0 of size 20",
              pick(ones({99}), Tensor(20), arange(32)[Slice{0, 21}]));
}

TEST_CASE("what lies past a length neither counts, nor fails, nor is written") {
  constexpr int bound = 70;
  const auto program = [](const Tensor& x, const Tensor& at, const Tensor& table, const Tensor& n) {
    const Slice some{0, n};
    const Tensor part = x[some], places = at[some];
    return std::vector{sum(part * part),
                       prod(where(part > 4, -1, 1)),
                       argmax(part),
                       sum(x[places] * table(some, 3)),
                       sum(floor_divide(100, bound - places)),
                       x.at(some).set(flip(part, 0) + astype(arange(n), x.dtype())),
                       (x < 0).at(some).set(part > 2),
                       table.at(some, 1).set(part),
                       x.at(some).add(matmul(x, table(Slice{}, some)))};
  };
  auto compiled = jit(program);
  for (const DType dtype : {f32, f64}) {
    const Tensor x = astype(random_integers({bound}, 1, -3, 9), dtype);
    const Tensor table = astype(random_integers({bound, bound}, 2, -3, 4), dtype);
    for (const int n : {1, 2, 7, 8, 9, 15, 16, 17, 47, 69, 70}) {
      const Tensor at = where(arange(bound) < n, random_integers({bound}, 3, 0, bound), bound);
      const std::vector<Tensor> got = compiled(x, at, table, Tensor(n)), wanted = program(x, at, table, Tensor(n));
      for (size_t i = 0; i < got.size(); ++i) {
        INFO("result ", i, " at length ", n);
        CHECK(all(got[i] == wanted[i]).item<bool>());
      }
    }
  }
}

TEST_CASE("a long sum up to a length is as accurate as any") {
  auto part = jit([](const Tensor& x, const Tensor& n) { return sum(x[Slice{0, n}]); });
  CHECK(part(full({4'000'000}, 0.1F), Tensor(3'000'001)).item<float>() == doctest::Approx(300'000.1).epsilon(1e-5));
}

}  // namespace
}  // namespace gyre::test
