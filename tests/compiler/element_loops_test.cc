// Loops over elements, through the public API: what explain() says of each, and that it computes what it does eagerly.
#include <doctest/doctest.h>
#include <gyre/gyre.h>

#include <cmath>
#include <string>
#include <vector>

#include "tests/compiler/explained.h"

namespace gyre::test {
namespace {

constexpr int line_length = 101, grid_side = 27;

// Whole numbers, whose sums are exact in any order.
Tensor digits(const Shape& shape, DType dtype = f64) { return astype(random_integers(shape, 1, 0, 10, i32), dtype); }

std::vector<double> elements_of(const Tensor& tensor) { return astype(tensor, f64).to_vector<double>(); }

template <class Fn, class... Args>
Explanation agreed(Fn function, const Args&... args) {
  auto compiled = jit(function);
  CHECK(elements_of(compiled(args...)) == elements_of(function(args...)));
  return {compiled.concrete(args...).explain()};
}

TEST_CASE("element loops: independent trips are vectorised, from the inside out") {
  const auto product = [](Tensor a) {
    Tensor c = zeros_like(a);
    for_(0, 17, [&](Tensor i) {
      for_(0, 18, [&](Tensor k) { for_(0, 19, [&](Tensor j) { c = c.at(i, j).set(c(i, j) + a(i, k) * a(k, j)); }); });
    });
    return c;
  };
  const Explanation text = agreed(product, digits({19, 19}));
  for (const char* trips : {"17", "18", "19"})
    CHECK(text.says(std::string("its ") + trips + " trips are one operation"));
  CHECK(text.omits("not vectorised"));
  CHECK(text.omits("checks its index"));
}

TEST_CASE("element loops: a triangular sum is vectorised, and its checks are proven") {
  const auto solve = [](Tensor a, Tensor x) {
    for_(0, grid_side,
         [&](Tensor i) { for_(0, i, [&](Tensor j) { x = x.at(i).set(x[i] - a(i, i - j - 1) * x[j]); }); });
    return x;
  };
  const Explanation text = agreed(solve, digits({grid_side, grid_side}, i64), digits({grid_side}, i64));
  CHECK(text.says("keeps the one element that it changes in a register"));
  CHECK(text.says("is vectorised in blocks"));
  CHECK(text.omits("checks its index"));
  CHECK(text.omits("tests its indices"));
}

TEST_CASE("element loops: falling indices rise along the lanes") {
  const auto shift = [](Tensor x) {
    Tensor last = 0.0;
    for_(0, 96, [&](Tensor i) {
      last = x[99 - i] + i;
      x = x.at(100 - i).set(2 * last);
    });
    return x + last;
  };
  CHECK(agreed(shift, digits({line_length})).says("puts later trips in earlier lanes"));
}

TEST_CASE("element loops: a search finds the first of equal extremes") {
  const auto search = [](Tensor x, Tensor start) {
    Tensor least = start, most = -start, first = -1, last = -1, beside = 0.0;
    for_(0, line_length - 1, [&](Tensor i) {
      if_(and_then(x[i + 1] != 3, [&] { return x[i] < least; }), [&] { least = x[i], first = i, beside = x[i + 1]; });
      if_(x[99 - i] > most, [&] { most = x[99 - i], last = 99 - i; });
    });
    return stack({where(isnan(least), -5, least), astype(first, f64), astype(last, f64), beside});
  };
  const Tensor x = digits({line_length}).at(5).set(NAN);
  for (const double start : {100.0, 0.0, -100.0, double{NAN}}) {
    CHECK(agreed(search, x, Tensor(start)).says("finds an extreme in each lane"));
  }
}

TEST_CASE("element loops: a search that keeps only a position keeps its branch") {
  const auto search = [](Tensor x) {
    Tensor at = 0;
    for_(1, line_length, [&](Tensor i) { if_(x[i] < x[at], [&] { at = i; }); });
    return at;
  };
  CHECK(agreed(search, digits({line_length})).omits("runs both of its cheap sides"));
}

TEST_CASE("element loops: trips that take columns run side by side, to a length that they share") {
  const auto triangular_product = [](Tensor a, Tensor b) {
    for_(0, grid_side, [&](Tensor i) {
      for_(0, 40, [&](Tensor j) { b = b.at(i, j).add(matmul(a(Slice{i + 1}, i), b(Slice{i + 1}, j))); });
    });
    return b;
  };
  CHECK(agreed(triangular_product, digits({grid_side, grid_side}), digits({grid_side, 40}))
            .says("its 40 trips are one operation"));
  const auto recurrence = [](Tensor a) {
    for_(1, grid_side, [&](Tensor j) { a = a.at(Slice{}, j).add(a(Slice{}, j - 1)); });
    return a;
  };
  CHECK(agreed(recurrence, digits({40, grid_side})).says("is not vectorised"));
}

TEST_CASE("element loops: a dependence is named, unless it is long enough for a block") {
  const auto at_distance = [](int distance) {
    return agreed(
        [=](Tensor x) {
          for_(40, line_length, [&](Tensor i) { x = x.at(i).set(x[i - distance] * 2 + 1); });
          return x;
        },
        digits({line_length + 1}, i32));
  };
  CHECK(at_distance(1).says("not vectorised: each trip reads an element of the i32[102] at line"));
  CHECK(at_distance(1).says("hands an element to its next trip in a register"));
  CHECK(at_distance(3).says("that an earlier trip, 3 back, writes at line"));
  for (const int harmless : {-1, 0, 40}) CHECK(at_distance(harmless).says("is vectorised"));
}

TEST_CASE("element loops: one arm reads an element before a later trip's other arm writes it") {
  const auto shift = [](Tensor x, Tensor signs) {
    Tensor y = zeros_like(x);
    for_(0, 64,
         [&](Tensor i) { if_(signs[i] > 4, [&] { x = x.at(i).set(signs[i]); }, [&] { y = y.at(i).set(x[i + 1]); }); });
    return x * 10 + y;
  };
  CHECK(agreed(shift, arange(65), digits({64}, i32)).omits("not vectorised"));
}

TEST_CASE("element loops: a distance known only at run time is tested once") {
  const auto shift = [](Tensor x, Tensor distance) {
    for_(0, 60, [&](Tensor i) { x = x.at(i + distance).set(x[i] + 1); });
    return x;
  };
  for (const int distance : {-70, -1, 0, 1, 7, 8, 15, 16, 41}) {
    const Explanation text = agreed(shift, digits({line_length}), Tensor(distance));
    CHECK(text.says("tests its indices once"));
    CHECK(text.says("tests once that its trips meet at no element of the f64[101]"));
  }
  CHECK_THROWS_WITH_AS(jit(shift)(digits({line_length}), Tensor(45)), doctest::Contains("index 101"), IndexError);
}

TEST_CASE("element loops: branches become masks, and inner loops run in each lane") {
  const auto steps = [](Tensor x) {
    Tensor counts = zeros_like(x), odd = 0, peak = 0;
    for_(0, line_length, [&](Tensor i) {
      Tensor n = x[i] + 1, count = 0;
      while_([&] { return n > 1; }, [&] { n = where((n & 1) == 0, n >> 1, 3 * n + 1), count += 1; });
      if_((count & 1) == 1, [&] { counts = counts.at(i).set(count), odd += 1; });
      if_(count > peak, [&] { peak = count; });
    });
    return counts + 100 * odd + 10'000 * peak;
  };
  const Explanation text = agreed(steps, digits({line_length}, i32));
  CHECK(text.says("is vectorised in blocks"));
  CHECK(text.says("gathers its i32[] in parts"));
}

TEST_CASE("element loops: indices that wrap at the edges leave a plain middle") {
  const auto smooth = [](Tensor x) {
    Tensor y = zeros_like(x);
    for_(0, line_length,
         [&](Tensor i) { y = y.at(i).set(x[i - 1] + x[(i + 2) % line_length] + x[minimum(i + 1, line_length - 1)]); });
    return y;
  };
  const Explanation text = agreed(smooth, digits({line_length}));
  CHECK(text.says("runs its first 1 and last 2 trips apart"));
  CHECK(text.says("its 98 trips are one operation"));
}

TEST_CASE("element loops: a while_ over a counter is a counted loop") {
  const auto total = [](Tensor x, Tensor stop) {
    Tensor i = 3, sum = 0.0;
    while_([&] { return i < stop; }, [&] { sum += x[i], i += 1; });
    return sum * 1000 + i;
  };
  for (const int stop : {-5, 3, 4, 11, line_length})
    CHECK(agreed(total, digits({line_length}), Tensor(stop)).says("is vectorised"));
}

TEST_CASE("element loops: a fault leaves a variable as the scalar order does") {
  for (const int bad : {0, 5, 16, 63, 100}) {
    const Tensor divisors = (digits({line_length}, i32) + 1).at(bad).set(0);
    const auto left_by = [&](bool is_compiled) {
      const Variable out(zeros({line_length}, f64));
      const auto fill = [&](Tensor by) {
        for_(0, line_length, [&](Tensor i) {
          check(by[i] != 0, "zero");
          out.assign(out.value().at(i).set(sqrt(astype(by[i], f64)) / 3));
        });
        return by;
      };
      if (is_compiled)
        CHECK(explained(fill, divisors).says("goes on in scalar order from a block in which a check fails"));
      CHECK_THROWS_AS(is_compiled ? jit(fill)(divisors) : fill(divisors), CheckError);
      return elements_of(out.value());
    };
    CHECK(left_by(true) == left_by(false));
  }
}

TEST_CASE("element loops: a variable is written in vectors") {
  const Variable v(ones({line_length}));
  const auto scale = [&](Tensor x, Tensor count) {
    for_(0, count, [&](Tensor i) { v.assign(v.value().at(i).set(v.value()[i] * x[i])); });
    return count;
  };
  const Tensor x = digits({line_length}, f32);
  CHECK(explained(scale, x, Tensor(0)).omits("its indices may repeat"));
  jit(scale)(x, Tensor(line_length));
  CHECK(elements_of(v.value()) == elements_of(x));
}

TEST_CASE("element loops: explain() says why one stays scalar") {
  const Tensor x = digits({line_length}, i32);
  const auto why = [&](auto step) {
    return agreed(
        [=](Tensor v) {
          Tensor state = 1;
          for_(0, line_length, [&](Tensor i) { step(v, state, i); });
          return v + state;
        },
        x);
  };
  CHECK(why([](Tensor& v, Tensor& s, Tensor i) {
          s = s * 3 + v[i];
        }).says("each trip needs the i32[] that the trip before leaves"));
  CHECK(why([](Tensor& v, Tensor& s, Tensor i) { break_if(v[i] > 8), s += 1; }).says("a condition or a break ends it"));
  const Explanation chased = why([](Tensor& v, Tensor&, Tensor i) { v = v.at(v[i]).set(i); });
  CHECK(chased.says("may be one that an earlier trip writes"));
  CHECK(chased.says("checks its index along axis 0 on every trip"));
}

TEST_CASE("element loops: a scalar loop tests its indices once") {
  const auto hash = [](Tensor x, Tensor first, Tensor stop) {
    Tensor digest = 1;
    for_(first, stop, [&](Tensor i) { digest = digest * 31 + x[i] - x[i + 1]; });
    return digest;
  };
  const Tensor x = digits({line_length}, i32);
  for (const int first : {-9, 0, 50, 200}) {
    const Explanation text = agreed(hash, x, Tensor(first), Tensor(line_length - 1));
    CHECK(text.says("tests its indices once"));
    CHECK(text.omits("on every trip"));
  }
  CHECK_THROWS_AS(jit(hash)(x, Tensor(0), Tensor(line_length)), IndexError);
}

TEST_CASE("element loops: a table that both arms of a branch fill is filled without one") {
  const auto common = [](Tensor a, Tensor table) {
    for_(1, grid_side, [&](Tensor i) {
      for_(1, grid_side, [&](Tensor j) {
        if_(
            a[i] == a[j - 1], [&] { table = table.at(i, j).set(table[i - 1][j - 1] + 1); },
            [&] { table = table.at(i, j).set(maximum(table[i - 1][j], table[i][j - 1])); });
      });
    });
    return table;
  };
  const Explanation text = agreed(common, digits({grid_side}, i32), zeros({grid_side, grid_side}, i32));
  CHECK(text.says("runs both of its cheap sides"));
  CHECK(text.says("hands an element to its next trip in a register"));
}

TEST_CASE("element loops: independent rows go to threads, though each is a recurrence") {
  const auto running = [](Tensor x) {
    for_(0, 400, [&](Tensor i) { for_(1, 500, [&](Tensor j) { x = x.at(i, j).add(x(i, j - 1)); }); });
    return x;
  };
  const Tensor x = digits({400, 500}, i32);
  CHECK(explained(running, x).says("shares its trips among threads"));
  CHECK(all(jit(running)(x) == cumsum(x, 1)).item<bool>());
}

TEST_CASE("element loops: lengths that are known only at run time bound the indices too") {
  const auto step = [](Tensor x, Tensor first) {
    Tensor y = zeros_like(x), total = 0.0;
    for_(1, dim(x, 0) - 1, [&](Tensor i) { y = y.at(i).set(x[i - 1] + x[i + 1]); });
    for_each(x(Slice{first}), [&](Tensor v) { total += v * v; });
    for_(0, dim(x, 0), [&](Tensor i) { if_(i + 3 < dim(x, 0), [&] { total += x[i + 3]; }); });
    return y + total + sum(astype(arange(dim(x, 0)) >= 0, f64));
  };
  auto compiled = jit(step, {.signature = {Spec{{any_dim}, f64}, Spec{{}, i32}}});
  for (const int length : {30, 31, 0, 1, 2, 9, 10, 11, 45, 64}) {
    const Tensor x = digits({length}), first = 3;
    CHECK(elements_of(compiled(x, first)) == elements_of(step(x, first)));
  }
  const auto tail = [](Tensor x, Tensor first) {
    Tensor total = 0.0;
    for_each(x(Slice{first}), [&](Tensor v) { total += v * v; });
    return total;
  };
  CHECK(agreed(tail, digits({line_length}), Tensor(7)).says("is vectorised in blocks"));
}

TEST_CASE("element loops: a lazy and guards an index, and proves it") {
  const auto sorted = [](Tensor x) {
    for_(1, grid_side, [&](Tensor i) {
      const Tensor key = x[i];
      Tensor j = i;
      while_([&] { return and_then(j > 0, [&] { return x[j - 1] > key; }); },
             [&] { x = x.at(j).set(x[j - 1]), j -= 1; });
      x = x.at(j).set(key);
    });
    return x;
  };
  agreed(sorted, digits({grid_side}));
  CHECK(elements_of(jit(sorted)(digits({grid_side}))) == elements_of(sort(digits({grid_side}))));

  const auto is_missing = [](Tensor x, Tensor i) { return or_else(i >= 3, [&] { return x[i] == 0; }); };
  for (const int i : {0, 1, 3, 1000}) {
    agreed(is_missing, arange(3), Tensor(i));
    CHECK(is_missing(arange(3), Tensor(i)).item<bool>() == (i != 1));
  }
  CHECK_THROWS_AS(and_then(true, [] { return Tensor(1); }), DTypeError);
}

}  // namespace
}  // namespace gyre::test
