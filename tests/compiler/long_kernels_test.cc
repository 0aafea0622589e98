// Work that is far larger than its inputs: it takes no more memory than they do, and it can be stopped.
#include <chrono>
#include <stop_token>
#include <thread>

#include "frontend/bridge.h"
#include "jit/driver/compile.h"
#include "runtime/interpreter/plan.h"
#include "tests/compiler/explained.h"
#include "tests/frontend/support.h"

namespace gyre::test {
namespace {

// The bytes that one thread needs beside the arguments and the results.
size_t working_bytes(const Unary& fn, const Shape& shape) {
  compiler::CompileOptions options{*compiler::Target::host()};
  options.disabled.set(static_cast<size_t>(compiler::Optimization::threads));
  const auto concrete = jit(fn).concrete(Spec{shape});
  return compiler::compile(bridge::graph_of(concrete), options)->scratch_bytes();
}

// Small whole numbers, whose sums are exact in any order.
Tensor digits(const Shape& shape, int seed) { return astype(random_integers(shape, seed, -4, 5), f32); }

Tensor forces_along(const Tensor& points, int axis) {
  const Tensor apart = expand_dims(points, 1) - expand_dims(points, 0);
  const Tensor strength = floor(1000 / (sum(apart * apart, -1, true) + 1));
  return sum(apart * strength, axis) + max(strength);
}

// What conv means, in one dimension of space at a time.
Tensor conv_by_taps(const Tensor& x, const Tensor& filters, const ConvOptions& options) {
  const int64_t groups = options.groups, each = filters.shape()[0] / groups, channels = filters.shape()[1];
  const Shape taps = filters.shape().slice(2);
  std::vector<Tensor> planes;
  for (int64_t filter = 0; filter < filters.shape()[0]; ++filter) {
    Tensor total = 0.0F;
    for (int64_t tap = 0; tap < taps.elements(); ++tap) {
      std::vector<gyre::Index> at = {Slice{}, Slice{filter / each * channels, (filter / each + 1) * channels}};
      for (int axis = 0; axis < taps.rank(); ++axis) {
        const int64_t own = tap / taps.slice(axis + 1).elements() % taps[axis], apart = options.dilations[axis];
        at.emplace_back(
            Slice{own * apart, x.shape()[2 + axis] - (taps[axis] - 1 - own) * apart, options.strides[axis]});
      }
      const Tensor weights = reshape(filters[filter], {channels, -1})(Slice{}, tap);
      total = total + sum(moveaxis(x(at), 1, -1) * weights, -1);
    }
    planes.push_back(total);
  }
  return stack(planes, 1);
}

TEST_CASE("convolutions agree with their definition, in bands and in place") {
  struct Case {
    Shape x, filters;
    ConvOptions options;
  };
  for (const auto& [shape, filter_shape, options] : std::vector<Case>{
           {{2, 3, 9, 20}, {5, 3, 3, 2}, {.strides = {1, 2}, .dilations = {2, 1}}},
           {{1, 6, 8, 11}, {4, 3, 2, 3}, {.strides = {1, 1}, .dilations = {1, 1}, .groups = 2}},
           {{2, 4, 5, 6, 7}, {4, 2, 2, 3, 2}, {.strides = {2, 1, 1}, .dilations = {1, 1, 2}, .groups = 2}},
           {{2, 2, 4, 5, 6}, {3, 2, 2, 2, 3}, {.strides = {1, 1, 1}, .dilations = {1, 1, 1}}},
           {{3, 8, 90, 131}, {1, 8, 3, 4}, {.strides = {2, 1}, .dilations = {1, 3}}},
           {{2, 8, 60, 71}, {2, 4, 3, 3}, {.strides = {1, 1}, .dilations = {1, 1}, .groups = 2}},
           {{1, 30, 20'001}, {2, 30, 3}, {.strides = {2}, .dilations = {5}}}}) {
    CAPTURE(shape);
    const Tensor x = digits(shape, 1), filters = digits(filter_shape, 2), wanted = conv_by_taps(x, filters, options);
    const auto slide = [&, &options = options](const Tensor& image, const Tensor& taps) {
      return conv(image, taps, options);
    };
    CHECK(all(slide(x, filters) == wanted).item<bool>());
    CHECK(all(jit(slide)(x, filters) == wanted).item<bool>());
    CHECK(all(call_compiled([&](Tensor image) { return slide(image, filters); }, x) == wanted).item<bool>());
  }
}

TEST_CASE("a compiled convolution never holds its windows") {
  for (const auto& [x, taps] : std::vector<std::pair<Shape, Shape>>{{{1, 1, 1080, 1920}, {1, 1, 31, 31}},
                                                                    {{2, 16, 100, 100}, {32, 16, 7, 7}},
                                                                    {{1, 16, 100, 100}, {16, 4, 9, 9}},
                                                                    {{1, 1, 1'000'000}, {1, 1, 8192}},
                                                                    {{2, 4, 30, 30, 30}, {4, 4, 5, 5, 5}}}) {
    CAPTURE(taps);
    const Tensor filters = digits(taps, 1);
    const ConvOptions options{.groups = x[1] / taps[1]};
    CHECK(working_bytes([&](Tensor image) { return conv(image, filters, options); }, x) <=
          4 * sizeof(float) * x.elements());
  }
  const Tensor filters = digits({8, 2, 3, 3}, 1);
  CHECK(explained([&](Tensor x) { return conv(x, filters); }, ones({1, 2, 9, 9}))
            .says("reads its windows where they lie"));
}

TEST_CASE("the interpreter makes a convolution's windows in bands") {
  const Tensor filters = digits({8, 2, 3, 3}, 1);
  const auto concrete = jit([&](Tensor x) { return conv(x, filters); }).concrete(Spec{{1, 2, 500, 500}});
  const rt::RegionPlan plan = rt::make_plan(bridge::graph_of(concrete).body);
  CHECK(std::ranges::any_of(plan.steps, [](const rt::PlannedNode& step) { return step.gathered.has_value(); }));
}

TEST_CASE("a huge intermediate may be summed along its rows by a product") {
  const auto spread = [](Tensor x) { return matmul(x, abs(expand_dims(x, 1) - x)); };
  const Tensor x = digits({2100}, 1);
  CHECK(all(jit(spread)(x) == spread(x)).item<bool>());
}

TEST_CASE("all pairs take linear memory") {
  constexpr int64_t count = 16'000;
  const auto by_coordinate = [](Tensor p) {
    const Tensor dx = expand_dims(p[0], 1) - p[0], dy = expand_dims(p[1], 1) - p[1];
    const Tensor strength = exp(-(dx * dx + dy * dy));
    return stack({sum(dx * strength, 1), sum(dy * strength, 1)});
  };
  const auto attention = [](Tensor x) { return matmul(softmax(matmul(x, transpose(x)), -1), x); };
  CHECK(working_bytes([](Tensor p) { return forces_along(p, 1); }, {count, 3}) < 1000 * count);
  CHECK(working_bytes([](Tensor p) { return forces_along(p, 0); }, {count, 3}) < 1000 * count);
  CHECK(working_bytes(by_coordinate, {2, count}) < 1000 * count);
  CHECK(working_bytes([&](Tensor x) { return attention(attention(x)); }, {count, 16}) < 1000 * count);
  CHECK(explained(attention, Spec{{count, 16}}).says("rows at a time"));
}

TEST_CASE("blocks of rows give what the whole would, with a last block that overlaps") {
  const Tensor points = digits({2051, 2}, 3);
  for (const int axis : {0, 1}) {
    const Unary forces = [&](Tensor p) { return forces_along(p, axis); };
    const Tensor found = call_compiled(forces, points);
    CHECK(explained(forces, points).says("rows at a time"));
    for (const int row : {0, 1000, 2040, 2050}) {
      const Tensor apart = axis == 1 ? points[row] - points : points - points[row];
      CHECK(all(found[row] == sum(apart * floor(1000 / (sum(apart * apart, -1, true) + 1)), 0) + 1000).item<bool>());
    }
  }
}

TEST_CASE("a tensor whose rows are read again may be summed across them too") {
  const Unary centred = [](Tensor x) { return (x - max(x, -1, true)) * sum(x, 1, true); };
  const Tensor x = digits({1, 1100, 1024}, 3);
  CHECK(explained(centred, x).says("stay in the cache"));
  CHECK(all(call_compiled(centred, x) == centred(x)).item<bool>());
}

TEST_CASE("a stop ends a kernel that would run for hours") {
  const Tensor x = zeros({4'000'000});
  const Unary by_row = [](Tensor v) { return sum(sin(expand_dims(v, 1) - v), 1); };
  const Unary in_all = [](Tensor v) { return max(sin(expand_dims(v, 1) - v)); };
  for (const int threads : {1, 2}) {
    set_num_threads(threads);
    for (const Unary& endless : {by_row, in_all}) {
      const auto compiled = jit(endless).concrete(x);
      const std::jthread worker([&](const std::stop_token& token) {
        const StopScope scope(token);
        CHECK_THROWS_AS(compiled(x), Cancelled);
      });
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
    }
  }
  set_num_threads(0);
}

TEST_CASE("long ops poll for a stop, and short ones do not") {
  const std::vector<Unary> ops = {[](Tensor x) { return exp(x); },
                                  [](Tensor x) { return x - x[0]; },
                                  [](Tensor x) { return transpose(x); },
                                  [](Tensor x) { return astype(x, f64); },
                                  [](Tensor x) { return sum(x); },
                                  [](Tensor x) { return max(x, 0); },
                                  [](Tensor x) { return sum(x, 1); },
                                  [](Tensor x) { return cumsum(x, 1); },
                                  [](Tensor x) { return take(x, arange_like(x, 0, i32), 0); },
                                  [](Tensor x) { return x.at(arange_like(x, 0, i32)).add(x); },
                                  [](Tensor x) { return x.at(Slice{1}).set(0); },
                                  [](Tensor x) { return argmax(x, 1); },
                                  [](Tensor x) { return matmul(x, x[0]); },
                                  [](Tensor x) { return matmul(x[0], x); },
                                  [](Tensor x) { return matmul(x, x); }};
  const Tensor small = ones({8, 8}), large = ones({1500, 1500});
  Variable kept(large);
  const auto add_one = jit([&] { kept.assign(kept.value() + 1); });
  add_one();
  std::stop_source source;
  source.request_stop();
  {
    const StopScope scope(source.get_token());
    for (const Unary& op : ops) {
      CAPTURE(&op - ops.data());
      CHECK_NOTHROW(op(small));
      CHECK_NOTHROW(call_compiled(op, small));
      CHECK_THROWS_AS(op(large), Cancelled);
    }
    try {
      add_one();
    } catch (const Cancelled&) {  // NOLINT(bugprone-empty-catch): either way the variable is whole
    }
  }
  CHECK((min(kept.value()) == max(kept.value())).item<bool>());
}

}  // namespace
}  // namespace gyre::test
