// A value has one rounding, long sums stay accurate, and the caller's floating-point mode changes no result.
#include <cfenv>
#include <cfloat>

#include "tests/ops/support.h"

namespace gyre {
namespace {

void expect_bits(const Binary& op, const Tensor& a, const Tensor& b, const Tensor& want,
                 std::source_location where = std::source_location::current()) {
  each_way(op, a, b, [&](const Binary& run) {
    const Tensor got = run(a, b);
    CHECK_MESSAGE((got.spec() == want.spec() && all(got == want).item<bool>()), "line ", where.line(), ": ",
                  to_string(got), " is not ", to_string(want));
  });
}

int fused_instructions(const Binary& op, const Tensor& a, const Tensor& b) {
  const std::string text = jit(op).concrete(a, b).assembly(Architecture::x86_64);
  int count = 0;
  for (size_t at = text.find("vf"); at != std::string::npos; at = text.find("vf", at + 1)) ++count;
  return count;
}

// Runs `use` in another floating-point mode.
void in_mode(void (*set)(), const std::function<void()>& use) {
  std::fenv_t outer;
  std::fegetenv(&outer);
  set();
  use();
  std::fesetenv(&outer);
}

}  // namespace

TEST_CASE("a product with several readers is rounded for all of them") {
  expect_op(OP(softmax(x * 0.3F)), full({3}, -1e30F), 0, full({3}, 1.0F / 3));
  expect_bits(OP(acos(x * 10)), full({5}, 0.1), 0, zeros({5}, f64));
  expect_bits(OP(x * 10 - floor(x * 10)), full({9}, 0.7F), 0, zeros({9}));
  expect_bits(OP(x * 10 - floor(10 * x)), full({9}, 0.7F), 0, zeros({9}));
  // The square root splits this loop into phases, which both read the product.
  const Binary phases = [](Tensor xs, Tensor) {
    const auto step = [](Tensor, Tensor x) {
      const Tensor product = x * 10, rest = product - 7;
      return std::pair{rest, sqrt(abs(rest)) + (product - 7.5F)};
    };
    return scan(step, Tensor(0.0F), xs).second;
  };
  expect_bits(phases, full({200}, 0.7F), 0, full({200}, -0.5F));
}

TEST_CASE("a sum of one product is that product, rounded") {
  const Tensor column = floats({3, 1}, {1, 6, -2}), row = floats({1, 7}, {-3, 2, 1, 0, 1, 0, 1});
  expect_bits(OP(max(matmul(x, y), 1)), column, row, floats({3}, {2, 12, 6}));
  expect_bits(OP(astype(argmax(sum(x * x, 0)), f32)), row, 0, Tensor(0.0F));
  const Binary fraction = [](Tensor x, Tensor y) { return matmul(x, y) - floor(matmul(x, y)); };
  expect_bits(fraction, full({3, 1}, 0.7F), full({1, 7}, 10.0F), zeros({3, 7}));
}

TEST_CASE("equal products cancel") {
  const Tensor v = floats({4}, {0.1F, 0.3F, 0.7F, 1.1F});
  expect_bits(OP(sqrt(x * x - y * y)), v, v, zeros({4}));
  expect_bits(OP(x * x + y * -y), v, v, zeros({4}));
  expect_bits(OP(x * 0.3F + y * 0.3F), v, -v, zeros({4}));
  expect_bits(OP(x * 0.3F - flip(y * 0.3F)), v, flip(v), zeros({4}));
  expect_bits(OP(max(x * 0.3F - max(y * 0.3F))), v, v, 0.0F);
  expect_bits(OP(scan([](Tensor h, Tensor row) { return std::pair{h * 0.3F - row * 0.3F, h}; }, x, y).first), v,
              expand_dims(v, 0), zeros({4}));
}

TEST_CASE("a product that only a sum reads is fused") {
  const Tensor v = ones({8});
  CHECK(fused_instructions(OP(x * y + 1), v, v) == 1);
  CHECK(fused_instructions(OP(1 - x * y), v, v) == 1);
  CHECK(fused_instructions(OP(x * x + y * y), v, v) == 0);
  CHECK(fused_instructions(OP(sum(x * y)), ones({800}), ones({800})) > 0);
  const Binary average = OP(scan([](Tensor h, Tensor row) { return std::pair{0.9 * h + 0.1 * row, h}; }, x, y).first);
  CHECK(fused_instructions(average, v, ones({100, 8})) > 0);
}

TEST_CASE("a matrix with two equal rows is singular") {
  const Tensor a = floats({3, 3}, {0.1F, 0.7F, 0.3F, 0.1F, 0.7F, 0.3F, 0.9F, 0.2F, 0.4F});
  expect_refusal<CheckError>(OP(linalg::inv(x)), a, 0);
  const auto is_singular = jit<Binary>(OP(linalg::try_solve(x, y).singular));
  for (int seed = 0; seed < 20; ++seed) {
    const Tensor any = random_normal({13, 13}, seed), twice = any.at(seed % 13).set(any[(seed + 1 + seed / 2) % 13]);
    CHECK(is_singular(twice, ones({13})).item<bool>());
    CHECK(linalg::try_solve(twice, ones({13})).singular.item<bool>());
    CHECK_FALSE(is_singular(any, ones({13})).item<bool>());
  }
}

TEST_CASE("long sums are accurate on any axis") {
  const Tensor image = full({12, 224, 224, 3}, 255.0F), tenths = full({1'000'000}, 0.1F);
  expect_op(OP(mean(x, {0, 1, 2})), image, 0, full({3}, 255.0F));
  expect_op(OP(mean(x(Slice{}, Slice{}, Slice{1}), {0, 1, 2})), image, 0, full({3}, 255.0F));
  expect_op(OP(mean(x)), tenths, 0, 0.1F);
  expect_op(OP(mean(abs(x) * 2 + y)), tenths, 0.1F, 0.3F);
  expect_op(OP(mean(reshape(x, {-1, 8}), 0)), tenths, 0, full({8}, 0.1F));
  expect_op(OP(var(x * (arange_like(x, 0) & 1))), tenths, 0, 0.0025F);
  expect_op(OP(mean(x[x > y])), tenths, 0, 0.1F);
  expect_op(OP(mean(reshape(x, {-1, 2})(Slice{y}), 0)), tenths, 7, full({2}, 0.1F));
  expect_op(OP(cumsum(x)[-1]), tenths, 0, 1e5F);
  expect_op(OP(cumsum(reshape(x, {-1, 4}), 0)[-1]), tenths, 0, full({4}, 25'000.0F));
  expect_op(OP(zeros({2}).at(arange_like(x, 0) & 1).add(x)), tenths, 0, full({2}, 5e4F));
}

TEST_CASE("long products are accurate") {
  const Tensor tenths = full({1'000'000}, 0.1F);
  expect_op(OP(matmul(x, x)), tenths, 0, 1e4F);
  expect_op(OP(matmul(x, x) + 1e7F), tenths, 0, 1.001e7F);
  expect_op(OP(matmul(x, y)), full({2, 100'000}, 0.1F), full({100'000, 3}, 0.1F), full({2, 3}, 1e3F));
  expect_op(OP(matmul(x, y)), full({6, 100'000}, 0.1F), full({100'000, 9}, 0.1F), full({6, 9}, 1e3F));
}

TEST_CASE("an integer linspace rounds down") {
  expect_bits(OP(linspace(-5, 5, 4, i32)), 0, 0, ints({4}, {-5, -2, 1, 5}));
  expect_bits(OP(linspace(-0.5, 5, 1, i32)), 0, 0, ints({1}, {-1}));
}

TEST_CASE("ranges have the same bits eagerly and compiled") {
  expect_bits(OP(linspace(-7, 3, 101, i32)), 0, 0, linspace(-7, 3, 101, i32));
  expect_bits(OP(linspace(-7, 3, 101, f64)), 0, 0, linspace(-7, 3, 101, f64));
  expect_bits(OP(arange(-7.0, 3.0, 0.1)), 0, 0, arange(-7.0, 3.0, 0.1));
  expect_bits(OP(arange(x, 3.0, y)), -7.0, 0.1, arange(-7.0, 3.0, 0.1));
}

TEST_CASE("a softmax of nothing is empty") {
  expect_op(OP(softmax(x)), zeros({0}), 0, zeros({0}));
  expect_op(OP(log_softmax(x)), zeros({2, 0}), 0, zeros({2, 0}));
  expect_op(OP(logsumexp(x, 1)), zeros({2, 0}), 0, full({2}, -INFINITY));
  expect_op(OP(logsumexp(take(x, flatnonzero(x > 1)))), ones({4}), 0, -INFINITY);
}

TEST_CASE("the caller's rounding mode changes nothing") {
  const Tensor v = floats({3}, {1.2F, 3, 7}), thirds = v / 3, powers = exp(v), scaled = v * 0.7;
  in_mode([] { std::fesetround(FE_UPWARD); },
          [&] {
            expect_bits(OP(round(x)), v, 0, floats({3}, {1, 3, 7}));
            expect_bits(OP(x / 3), v, 0, thirds);
            expect_bits(OP(x * 0.7), v, 0, scaled);
            expect_op(OP(exp(x)), v, 0, powers);
            CHECK(std::fegetround() == FE_UPWARD);
          });
}

TEST_CASE("no lane traps") {
  const Tensor halves = full({3}, 0.5F);
  in_mode([] { feenableexcept(FE_DIVBYZERO | FE_INVALID | FE_OVERFLOW); },
          [&] {
            expect_bits(OP(1 / x), full({3}, 2.0F), 0, halves);
            expect_bits(OP(where(x > 0, 1 / x, 0.5F)), floats({3}, {2, 0, 2}), 0, halves);
          });
}

TEST_CASE("subnormal numbers are flushed within the scope, and only there") {
  const auto folded = jit([](Tensor x) { return x + Tensor(FLT_MIN) / 4; });
  const auto quarter = jit([](Tensor x) { return max(tanh(x) * x * FLT_MIN * 0.25F); });
  const Tensor many = ones({1 << 20});  // enough for the threads
  {
    const FlushSubnormals flush;
    CHECK(folded(Tensor(0.0F)).to_vector<float>() == std::vector{0.0F});
    const Tensor eager = Tensor(FLT_MIN) / 4, compiled = quarter(many);
    CHECK(astype(astype(Tensor(0x1p-20F), f16), f32).item<float>() == 0x1p-20F);
    const FlushSubnormals keep(false);
    CHECK(eager.item<float>() == 0);
    CHECK(compiled.item<float>() == 0);
    CHECK(quarter(many).item<float>() > 0);
  }
  CHECK(folded(Tensor(0.0F)).item<float>() == FLT_MIN / 4);
  CHECK(quarter(many).item<float>() > 0);
}

TEST_CASE("what vanishes under a mask does so without underflow") {
  for (const DType dtype : {f32, f64}) {
    const Tensor masked = astype(floats({9}, {-800, -1e9F, -INFINITY, -1e30F, -800, -900, -1e4F, -2e3F, -1e3F}), dtype);
    const Tensor powers = dtype == f32 ? masked.at(0).set(-200) : masked;
    for (const Binary& op : {Binary(OP(exp(x))), Binary(OP(sigmoid(x))), Binary(OP(1 - sigmoid(-x)))}) {
      each_way(op, powers, 0, [&](const Binary& run) {
        std::feclearexcept(FE_UNDERFLOW);
        const Tensor result = run(powers, 0);
        CHECK(std::fetestexcept(FE_UNDERFLOW) == 0);
        CHECK(all(result == 0).item<bool>());
      });
    }
  }
}

TEST_CASE("a tiny argument causes no underflow either") {
  const Tensor tiny = full({9}, 1e-25F);
  each_way(OP(exp(x) + sigmoid(x) + tanh(x)), tiny, 0, [&](const Binary& run) {
    std::feclearexcept(FE_UNDERFLOW);
    const Tensor result = run(tiny, 0);
    CHECK(std::fetestexcept(FE_UNDERFLOW) == 0);
    CHECK(all(result == 1.5F).item<bool>());
  });
}

TEST_CASE("eager random numbers come in blocks that join") {
  const Shape shape{3, 7001};
  expect_bits(OP(random_uniform({3, 7001}, y)), 0, 5, random_uniform(shape, 5));
  expect_op(OP(random_integers({3, 7001}, y, -3, 90, i16)), 0, 5, random_integers(shape, 5, -3, 90, i16));
  expect_op(OP(random_normal({3, 7001}, y, f64)), 0, 5, random_normal(shape, 5, f64));
}

}  // namespace gyre
