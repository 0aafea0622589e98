// Each optimisation that serves one shape of program, firing on such a program.
#include "jit/target/target.h"
#include "tests/compiler/explained.h"
#include "tests/frontend/support.h"

namespace gyre::test {
namespace {

using Dyadic = std::function<Tensor(Tensor, Tensor)>;

Explanation of_one(const Unary& fn, const Shape& shape) { return explained(fn, Spec{shape}); }
Explanation of_two(const Dyadic& fn, const Spec& a, const Spec& b) { return explained(fn, a, b); }
Unary repeated(int trips, const Unary& step) {
  return [=](Tensor x) { return for_loop(0, trips, [&](const Tensor&, const Tensor& now) { return step(now); }, x); };
}

TEST_CASE("explain says how a kernel is vectorised, tiled, packed and threaded") {
  const Dyadic product = [](Tensor a, Tensor b) { return matmul(a, b); };
  const Explanation large = of_two(product, {{300, 200}}, {{200, 100}});
  for (const char* words : {"along a result's axis", "works in tiles of", "packs an operand of", "several threads"}) {
    CHECK(large.says(words));
  }
  CHECK(of_two(product, {{8, 8}}, {{8, 8}}).omits("threads"));
  CHECK(of_one([](Tensor x) { return sum(x); }, {1000}).says("along a reduced axis of 1000 elements"));

  const Tensor weights = ones({200, 100});
  CHECK(of_one([&](Tensor x) { return matmul(x, weights); }, {30, 200}).says("while compiling"));
  const Dyadic recurrent = [](Tensor x, Tensor w) { return repeated(50, [&](Tensor h) { return matmul(h, w); })(x); };
  CHECK(of_two(recurrent, {{4, 200}}, {{200, 200}}).says("once, ahead of the loop"));
  const Dyadic histogram = [](Tensor counts, Tensor bins) { return counts.at(bins).add(1); };
  CHECK(of_two(histogram, {{100}}, {{1000}, i32}).says("stays scalar: its indices may repeat"));
}

TEST_CASE("loops are turned, unrolled and split") {
  const Unary particles = repeated(50, [](Tensor p) { return p - 0.01 * p / sqrt(sum(p * p, -1, true)); });
  CHECK(of_one(particles, {1000, 3}).says("keeps its short rows as columns"));

  const Dyadic horner = [](Tensor x, Tensor coefficients) {
    return for_loop(0, 8, [&](const Tensor& i, const Tensor& y) { return y * x + coefficients[i]; }, zeros_like(x));
  };
  CHECK(of_two(horner, {{1000}}, {{8}}).says("is unrolled"));

  const Unary likelihood = [](Tensor x) {
    Tensor variance = 1.0F, total = 0.0F;
    for_(0, 1000, [&](Tensor i) {
      total += log(variance) + x[i] * x[i] / variance;
      variance = 0.1 + 0.1 * x[i] * x[i] + 0.8 * variance;
    });
    return total;
  };
  CHECK(of_one(likelihood, {1000}).says("trips at a time"));
}

TEST_CASE("a cheap branch is a select, and ragged rows are walked one by one") {
  const Unary envelope = [](Tensor x) {
    const auto follow = [&](const Tensor& i, const Tensor& level) {
      return cond(x[i] > level, [&] { return level + 0.5 * (x[i] - level); }, [&] { return 0.7 * level; });
    };
    return for_loop(0, 1000, follow, 0.0F);
  };
  CHECK(of_one(envelope, {1000}).says("runs both of its cheap sides"));

  const Dyadic sparse_product = [](Tensor values, Tensor starts) {
    const auto add = [&](const Tensor& at, const Tensor& total) { return total + values[at]; };
    return vmap([&](const Tensor& row) { return for_loop(starts[row], starts[row + 1], add, 0.0F); })(arange(100));
  };
  CHECK(of_two(sparse_product, {{1000}}, {{101}, i32}).says("rows of differing lengths"));
}

TEST_CASE("what is stored, and what is computed again") {
  const Unary periodic = [](Tensor u) { return roll(u, 1, 0) + roll(u, -1, 0) + roll(u, 1, 1) + roll(u, -1, 1); };
  CHECK(of_one(periodic, {128, 128}).says("shares one wrapped copy"));

  const Unary shortest_paths = [](Tensor d) {
    const auto relax = [](const Tensor& k, const Tensor& now) {
      return minimum(now, expand_dims(now(Slice{}, k), 1) + now[k]);
    };
    return for_loop(0, 64, relax, d);
  };
  CHECK(of_one(shortest_paths, {64, 64}).says("is set aside, so that its carry can be overwritten"));

  const Unary repulsion = [](Tensor x) {
    const Tensor apart = expand_dims(x, 1) - x;
    return sum(apart / (1 + abs(apart)), 1);
  };
  CHECK(of_one(repulsion, {100}).says("is computed again by each reader"));

  const Dyadic filter = [](Tensor x, Tensor start) { return sum(take(x, start + arange(64))); };
  CHECK(of_two(filter, {{1000}}, {{}, i32}).says("is copied ahead of its reduction"));
}

TEST_CASE("a large product packs both operands, a block at a time") {
  const Dyadic product = [](Tensor a, Tensor b) { return tanh(matmul(transpose(a), b)); };
  const Explanation large = of_two(product, {{2000, 1000}}, {{2000, 1000}});
  for (const char* words :
       {"terms deep", "of an operand for each block", "packs an operand of", "is fused with tanh"}) {
    CHECK(large.says(words));
  }
}

TEST_CASE("products with vectors share a pass over a large matrix") {
  const Dyadic normal = [](Tensor a, Tensor x) { return matmul(matmul(a, x), a); };
  CHECK(of_two(normal, {{3000, 2000}}, {{2000}}).says("shares one pass"));
  CHECK(of_two(normal, {{300, 200}}, {{200}}).omits("shares one pass"));
  const Dyadic in_turn = [](Tensor a, Tensor x) { return matmul(a, matmul(a, x)); };
  CHECK(of_two(in_turn, {{2000, 2000}}, {{2000}}).omits("shares one pass"));
}

TEST_CASE("a large softmax takes a few rows at a time") {
  const auto normalised = [](Tensor x) { return softmax(x); };
  CHECK(of_one(normalised, {2, 12, 512, 512}).says("32 of its 512 rows at a time, which stay in the cache"));
  CHECK(of_one(normalised, {512, 512}).omits("rows at a time"));
}

TEST_CASE("a convolution's layout suits its filters, and lasts through a pool") {
  const auto layer = [](const Shape& filters) {
    return [=](Tensor x) {
      const Tensor y = maximum(conv(x, ones(filters), {.padding = {{1, 1}, {1, 1}}}), 0);
      return max(take(y, reshape(arange(64), {32, 2}), 3), 4);
    };
  };
  CHECK(of_one(layer({2, 3, 3, 3}), {1, 3, 8, 64}).says("works on the rows of each channel"));
  const Explanation many = of_one(layer({32, 3, 3, 3}), {1, 3, 8, 64});
  CHECK(many.omits("works on the rows of each channel"));
  CHECK(many.says("keeps the order of axes"));
}

TEST_CASE("gathers share their tests and their loads, and fetch ahead") {
  const Dyadic interpolate = [](Tensor table, Tensor x) {
    const Tensor below = astype(x, i32), part = x - astype(below, f32);
    return (take(table, below + 1) - take(table, below)) * part + take(table, below);
  };
  const Explanation lookup = of_two(interpolate, {{100}}, {{1000}});
  CHECK(lookup.says("tests its indices together"));
  if (compiler::Target::host()->can.pair_gathers) CHECK(lookup.says("fetches neighbouring elements together"));
  const Tensor squares = square(arange(100, f32)), x = arange(197, f32) / 2;
  CHECK(all(jit(interpolate)(squares, x) == interpolate(squares, x)).item<bool>());

  const Dyadic rows = [](Tensor table, Tensor at) { return take(table, at, 0); };
  CHECK(of_two(rows, {{100'000, 64}}, {{1000}, i32}).says("prefetches"));
  CHECK(of_two(rows, {{100, 64}}, {{1000}, i32}).omits("prefetches"));
  CHECK(of_one([](Tensor m) { return transpose(m); }, {100, 100}).says("transposes squares in registers"));
}

}  // namespace
}  // namespace gyre::test
