// Random products and convolutions, with caches so small that they are cut into many blocks, against eager code.
// Elements are small whole numbers, so that every order of a sum gives the same result.
#include <doctest/doctest.h>
#include <fmt/format.h>
#include <gyre/gyre.h>

#include <atomic>
#include <cstring>
#include <functional>
#include <list>
#include <memory>
#include <utility>
#include <vector>

#include "frontend/bridge.h"
#include "frontend/tensor/apply.h"
#include "jit/driver/bounded_code.h"
#include "tests/compiler/random_data.h"
#include "tests/fuzz/campaign.h"
#include "tests/fuzz/program.h"

namespace gyre::test::products {
namespace {

using Operands = std::vector<Tensor>;

struct Problem {
  std::vector<Shape> shapes;
  std::function<Operands(const Operands&)> run;
  uint32_t open_axes = 0;  // of the first operand, if only those may have run-time lengths
};

int64_t any_side(Random& random) { return random.percent(15) ? random.between(1, 8) : random.between(9, 150); }

Problem any_product(Random& random) {
  const int64_t rows = any_side(random), depth = any_side(random), columns = any_side(random);
  const bool turns_a = random.percent(40), turns_b = random.percent(40);
  const Shape batch = random.percent(25) ? Shape{random.between(2, 3)} : Shape{};
  const Shape a = batch + (turns_a ? Shape{depth, rows} : Shape{rows, depth});
  const Shape b = (random.percent(50) ? batch : Shape{}) + (turns_b ? Shape{columns, depth} : Shape{depth, columns});
  return {{a, b, {rows, columns}}, [=, ending = random.below(6)](const Operands& x) -> Operands {
            const Tensor left = turns_a ? swapaxes(x[0], -1, -2) : x[0],
                         right = turns_b ? swapaxes(x[1], -1, -2) : x[1];
            const Tensor product = matmul(left, right);
            if (ending == 0) return {maximum(product + x[2], 0)};
            if (ending == 1) return {product + matmul(abs(left), right)};
            if (ending == 2) return {product, product * x[2]};
            if (ending == 3) return {sum(left, -2), max(product, -1)};
            return {product};
          }};
}

Problem any_chain(Random& random) {
  const int64_t rows = any_side(random), columns = any_side(random);
  return {{{rows, columns}, {columns}, {rows}}, [kind = random.below(4)](const Operands& x) -> Operands {
            if (kind == 0) return {matmul(matmul(x[0], x[1]), x[0])};
            if (kind == 1) return {matmul(x[0], x[1]) + x[2], matmul(transpose(x[0]), x[2]) + x[1]};
            const Tensor changed = x[0] + expand_dims(x[2], 1) * x[1], across = matmul(x[2], changed);
            if (kind == 2) return {changed, matmul(changed, sign(across))};
            return {across, sum(x[0], 0), max(x[0], 1)};
          }};
}

Problem any_normalisation(Random& random) {
  Shape shape = {any_side(random), any_side(random)};
  while (shape.rank() < 4 && random.percent(40)) shape = Shape{random.between(1, 4)} + shape;
  return {{shape, {shape[-1]}}, [kind = random.below(5)](const Operands& x) -> Operands {
            const Tensor peak = max(x[0], -1, true), shifted = x[0] + x[1] - peak;
            if (kind == 0) return {shifted * sum(shifted, -1, true)};
            if (kind == 1) return {shifted, peak, argmax(shifted, -1)};
            if (kind == 2) return {sum(shifted), min(shifted, 0)};
            if (kind == 3) return {matmul(shifted, x[1]), transpose(shifted)};
            return {shifted - min(shifted, -2, true)};
          }};
}

Problem any_convolution(Random& random) {
  const int axes = random.one_of({1, 2, 2, 2, 3});
  ConvOptions options{.groups = random.one_of({1, 1, 1, 1, 2, 5})};
  const auto any_count = [&] { return random.one_of<int64_t>({1, 1, 2, 3, 8, 17, 35}); };
  const int64_t channels = any_count(), filters = any_count() * options.groups;
  Shape x = {random.one_of({1, 1, 2}), channels * options.groups}, taps = {filters, channels};
  for (int axis = 0; axis < axes; ++axis) {
    taps.push_back(random.between(1, axes == 3 ? 2 : 5));
    options.strides.push_back(random.one_of({1, 1, 1, 2, 3}));
    options.dilations.push_back(random.one_of({1, 1, 1, 2}));
    options.padding.emplace_back(random.one_of({0, 0, 1, 2}), random.one_of({0, 0, 1, 2}));
    x.push_back((taps[-1] - 1) * options.dilations.back() + random.between(1, axis + 1 == axes ? 120 / axes : 5));
  }
  const Shape ones = Shape{1, 1, 1}.slice(0, axes);
  return {{x, taps, Shape{filters} + ones, Shape{any_count(), filters} + ones},
          [=, ending = random.below(5)](const Operands& in) -> Operands {
            const Tensor y = maximum(conv(in[0], in[1], options) + in[2], 0);
            if (ending == 0) return {conv(minimum(y, 9), in[3], {.padding = options.padding}), y};
            if (ending == 1) return {sum(take(y, reshape(arange(6), {3, 2}), -1, OutOfRange::clamp), -1), argmax(y, 1)};
            if (ending == 2) return {concatenate({y, -y(Slice{}, Slice{.step = -2})}, 1) + 1};
            if (ending == 3) return {expand_dims(y, 2) - max(expand_dims(y, 2), 1, true)};
            return {y};
          },
          1U << (random.percent(70) ? axes + 1 : 0)};
}

void check_problem(uint64_t seed) {
  Random random(seed);
  const Problem problem =
      random.one_of({any_product, any_product, any_chain, any_normalisation, any_convolution})(random);
  const DType dtype = random.one_of({f32, f32, f64, f64, i32});
  INFO("seed ", seed, fmt::format(": {} of {} and {}", dtype, problem.shapes[0], problem.shapes[1]));

  const Program settings = generate(seed, 1);
  compiler::CompileOptions options = settings.options;
  options.thresholds.near_cache_elements = random.one_of({16, 256});
  options.thresholds.far_cache_bytes = random.one_of({256, 4096, 32768});

  Operands operands;
  compiler::OpenAxes open;
  std::vector<Spec> types;
  std::list<GuardedMemory> memory;
  rt::Arrays inputs;
  const bool has_lengths = random.percent(35), captures = !has_lengths && random.percent(30);
  for (const Shape& shape : problem.shapes) {
    const rt::Array array = whole_numbers(random, {shape, dtype}, -3, 3);
    operands.push_back(frontend::from_array(array));
    Spec& type = types.emplace_back(array.type());
    compiler::LengthSlots& slots = open.inputs.emplace_back(shape.rank(), compiler::no_length);
    for (int axis = 0; has_lengths && axis < shape.rank(); ++axis) {
      const bool opens =
          problem.open_axes == 0 ? random.percent(70) : types.size() == 1 && (problem.open_axes >> axis & 1U) != 0;
      if (!opens || shape[axis] < 2) continue;
      slots[axis] = static_cast<int>(open.first_lengths.size());
      open.first_lengths.push_back(std::exchange(type.shape[axis], any_dim));
    }
    std::memcpy(memory.emplace_back(array.bytes(), size_of(dtype), settings.placement).data(), array.data(),
                array.bytes());
    memory.back().make_read_only();
    inputs.push_back(rt::Array::borrow(memory.back().data(), array.type()));
  }
  const auto traced = jit([&](Operands given) {
                        if (captures) given[1] = operands[1];
                        return problem.run(given);
                      }).concrete(types);
  const compiler::BoundedCode code(bridge::graph_of(traced), open, options, std::make_shared<std::atomic<int64_t>>(),
                                   false);

  const Operands expected = problem.run(operands);
  const GuardedArenas arenas(settings.placement);
  const rt::Arrays got = code.run(inputs, {});
  for (size_t i = 0; i < expected.size(); ++i)
    CHECK(difference(frontend::to_array(expected[i]), got[i], Match::value) == "");
  CHECK(arenas.have_clean_margins());
}

TEST_CASE("random products in small blocks do what they do eagerly") {
  const Campaign campaign = Campaign::from_environment();
  for (uint64_t seed = campaign.first; seed < campaign.first + (campaign.programs + 29) / 30; ++seed)
    check_problem(seed);
}

}  // namespace
}  // namespace gyre::test::products
