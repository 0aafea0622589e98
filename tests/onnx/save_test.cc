#include <gyre/complex.h>

#include <cmath>
#include <functional>

#include "frontend/bridge.h"
#include "tests/onnx/support.h"

namespace gyre::test {
namespace {

using Program = std::function<Tensors(Tensor, Tensor)>;

// The loaded model gives what the program does. With `any_sizes`, it is traced without its first sizes.
void expect_survives(const Program& program, const Tensor& x, const Tensor& y, bool any_sizes = false,
                     Where where = Where::current()) {
  FunctionOptions options{.name = "line" + std::to_string(where.line()), .signature = {x.spec(), y.spec()}};
  for (Spec& spec : options.signature) {
    if (any_sizes && spec.shape.rank() > 0) spec.shape[0] = any_dim;
  }
  const auto function = jit(program, options).concrete(options.signature[0], options.signature[1]);
  const Tensors wanted = program(x, y);
  expect_outputs(saved_and_loaded(function, {x, y}, wanted), {x, y}, wanted, where);
}

// Every pair of these values.
void expect_survives_on_pairs(const Program& program, const Tensor& values, Where where = Where::current()) {
  expect_survives(program, expand_dims(values, 1), values, false, where);
}

TEST_CASE("sorting and selection survive, with ties and NaN") {
  const Program program = [](Tensor x, Tensor n) {
    return Tensors{sort(x, 0), argsort(x), top_k(x, 3).indices, argpartition(x, 4), median(x, 0), quantile(n, 0.4, 1)};
  };
  const Tensor n = random_integers({14, 13}, 1, 0, 9);
  expect_survives(program, where(n == 0, NAN, where(n == 1, INFINITY, astype(n, f32))), n, true);
}

TEST_CASE("float arithmetic survives, special values included") {
  const Program algebra = [](Tensor x, Tensor y) {
    return Tensors{x + y,
                   x - y,
                   x * y,
                   x / y,
                   x % y,
                   floor_divide(x, y),
                   -x,
                   abs(x),
                   floor(x),
                   ceil(x),
                   round(x),
                   trunc(x),
                   sqrt(x),
                   x < y,
                   x <= y,
                   x == y,
                   x != y,
                   minimum(x, y),
                   maximum(x, y),
                   astype(x * 1e9, i32),
                   astype(x, i64),
                   astype(x * 100, u8),
                   astype(x, boolean),
                   astype(x, f16)};
  };
  const Program functions = [](Tensor x, Tensor y) {
    return Tensors{exp(x), log(x), sin(x), cos(x), tanh(x), sigmoid(x), pow(x, y), expm1(x) / x, log1p(x) / x};
  };
  const Tensor values = floats({10}, {0, -0.0, 1e-10, 0.1, 1, -1, 2.5, -7, INFINITY, NAN});
  for (const DType dtype : {f32, f64}) {
    expect_survives_on_pairs(algebra, astype(values, dtype));
    expect_survives_on_pairs(functions, astype(values, dtype));
  }
  expect_survives_on_pairs([](Tensor x, Tensor y) { return Tensors{atan2(x, y), erf(x)}; }, values);
}

TEST_CASE("unsigned integers survive") {
  const Program program = [](Tensor x, Tensor y) {
    return Tensors{x + y,
                   floor_divide(x, y),
                   x >> (y & 7),
                   x < y,
                   maximum(x, y),
                   where(x == y, x, 1),
                   astype(astype(x, f64) * 0.75, x.dtype()),
                   astype(-astype(x, f32), x.dtype()),
                   astype(astype(x, f32) * 2, x.dtype())};
  };
  for (const DType dtype : {u8, u32, u64}) {
    expect_survives_on_pairs(program, astype(tensor<int64_t>({4}, {1, 6, -1, -100}), dtype));
  }
}

TEST_CASE("a small sigmoid keeps its digits, and a narrowing cast rounds once") {
  expect_survives([](Tensor x, Tensor) { return Tensors{log(sigmoid(x))}; }, floats({3}, {-20, -80, 20}), 0);
  const Program narrowed = [](Tensor x, Tensor n) {
    return Tensors{astype(x, f16), astype(astype(x, bf16), f32), astype(astype(n, bf16), i32) - n};
  };
  // Midpoints of f16 and of bf16, and the numbers next to them.
  const Tensor midpoints = tensor<double>({6, 1}, {2049, 2051, -2049, 257, 65520, 0x1p-25});
  const Tensor whole = tensor<int32_t>({3}, {-1, 0, 1}) + (257 << 20);
  expect_survives(narrowed, midpoints * tensor({1 - 1e-12, 1.0, 1 + 1e-12}), whole);
}

TEST_CASE("integer and boolean arithmetic survives") {
  const Program integers = [](Tensor x, Tensor y) {
    const Tensor divisor = where(y == 0, 5, y);
    return Tensors{
        x + y,
        x * y,
        x % divisor,
        floor_divide(x, divisor),
        pow(x, y),
        x << y,
        x >> y,
        astype(astype(x, x.dtype() == i32 ? u32 : u64) >> astype(y, x.dtype() == i32 ? u32 : u64), x.dtype()),
        x & y,
        x | y,
        x ^ y,
        ~x,
        abs(x),
        minimum(x, y),
        maximum(x, y),
        astype(x, i8),
        astype(x, f32)};
  };
  expect_survives_on_pairs(integers, tensor<int32_t>({10}, {0, 1, -1, 3, -7, 30, 31, 32, INT32_MAX, INT32_MIN}));
  expect_survives_on_pairs(integers, longs({11}, {0, 1, -1, 3, -7, 62, 63, 64, 3'000'000'000, INT64_MAX, INT64_MIN}));
  const Program logic = [](Tensor x, Tensor y) {
    return Tensors{x & y, x | y, x ^ y, !x, x == y, minimum(x, y), where(x, y, !y), all(x | y, 0), any(x & y, 1)};
  };
  expect_survives_on_pairs(logic, tensor<bool>({2}, {false, true}));
  expect_survives([](Tensor x, Tensor seed) { return Tensors{x + random_uniform({3}, seed)}; }, zeros({3}), 7);
}

TEST_CASE("reductions survive") {
  const Program reductions = [](Tensor x, Tensor y) {
    return Tensors{sum(x), prod(x, 1), min(x, 0), max(x, 1), argmin(x, 1), argmax(x, 0), cumsum(x, 1), matmul(x, y)};
  };
  for (const DType dtype : {f32, f64, i32, i64}) {
    expect_survives(reductions, astype(one_to_six(), dtype), ones({3, 2}, dtype), dtype == i32);
  }
  const Program extremes = [](Tensor x, Tensor y) { return Tensors{min(x + y), max(x + y), max(x + y, 1)}; };
  expect_survives(extremes, longs({4}, {0, 1, 3'000'000'000, 5}), zeros({16, 1}, i64));
  expect_survives(reductions, floats({2, 3}, {1, 9, 3, 4, NAN, 0}), ones({3}));
  expect_survives([](Tensor x, Tensor) { return Tensors{sum(x, 0), prod(x), any(x), all(x, 0)}; }, zeros({0, 2}), 0);
}

TEST_CASE("rearrangements survive, of any dtype and with unknown sizes") {
  const Program moves = [](Tensor x, Tensor y) {
    return Tensors{transpose(x),
                   reshape(x, {-1, 2}),
                   x(Slice{.step = -1}, Slice{1}),
                   x(Slice{}, Slice{-9, {}, -1}),
                   x(Slice{}, Slice{2, 0, -2}),
                   pad(x, {{1, 0}, {0, 2}}, 1),
                   concatenate({x, y}),
                   zeros_like(x),
                   arange_like(x, 0),
                   dim(y, 0),
                   x.at(Slice{}, Slice{0, {}, 2}).set(y(0, 0)),
                   x.at(1).set(y[0]),
                   where(arange(3) == 1, x, y[0]),
                   x,
                   x,
                   Tensor(4)};
  };
  for (const DType dtype : {f32, boolean, u8, i16, f16}) {
    expect_survives(moves, astype(one_to_six() - 2, dtype), ones({1, 3}, dtype), dtype == f32 || dtype == u8);
  }
  expect_survives(moves, one_to_six(), ones({1, 3}));
}

TEST_CASE("gathers and scatters survive, with repeated and stray indices") {
  const Tensor cube = reshape(arange(24, f32), {2, 3, 4});
  const Program in_range = [](Tensor x, Tensor i) {
    return Tensors{x[i],
                   x(Slice{}, i, expand_dims(i, 1)),
                   take(x, i, 2),
                   x(i[0], i[1]),
                   x.at(i).set(reshape(arange_like(i, 0, f32), {-1, 1, 1})),
                   x.at(Slice{}, i, i).add(1.5),
                   x.at(i[0], i[1]).add(2),
                   x.at(Slice{}, i[1]).set(0)};
  };
  for (const bool any_sizes : {false, true}) {
    expect_survives(in_range, cube, tensor<int32_t>({3}, {1, -1, 0}), any_sizes);
  }
  for (const OutOfRange mode : {OutOfRange::clamp, OutOfRange::zero}) {
    const Program stray = [=](Tensor x, Tensor i) {
      return Tensors{take(x, i, 1, mode), gather_nd(x, i, {.out_of_range = mode}),
                     scatter_nd(x, i, -1, {.out_of_range = mode}), scatter_nd_add(x, i[1], 1, {.out_of_range = mode})};
    };
    expect_survives(stray, cube, longs({3, 2}, {0, -1, 2, 1, -3, INT64_MAX}));
  }
  const auto lookup = jit([](Tensor x, Tensor i) { return x.at(i, i).set(0); }).concrete(cube, zeros({2}, i32));
  const onnx::Model model = saved_and_loaded(lookup, {cube, zeros({2}, i32)}, {lookup(cube, zeros({2}, i32))});
  CHECK_THROWS_AS(model(cube, tensor<int32_t>({2}, {0, 2})), IndexError);
}

TEST_CASE("run-time lengths survive") {
  const Program program = [](Tensor x, Tensor n) {
    return Tensors{x[Slice{n}], x[Slice{n, -9, -1}], x.at(Slice{0, n}).set(7), x[x > 2], arange(n), ones({n, 2})};
  };
  for (const int n : {0, 3}) expect_survives(program, flatten(one_to_six()), n);
}

TEST_CASE("composed linear algebra and transforms survive") {
  const Program program = [](Tensor x, Tensor y) {
    const Complex z = rfft(y);
    return Tensors{linalg::det(x), einsum("ij,kj->ik", {y, y}), z.real, z.imag};
  };
  expect_survives(program, floats({2, 2}, {1, 2, 3, 5}), one_to_six());
}

TEST_CASE("loops survive") {
  const Program scans = [](Tensor xs, Tensor start) {
    const auto step = [](Tensor total, Tensor x) { return std::pair{total * 2 + sum(x), x * total}; };
    const auto [forward, rows] = scan(step, start, xs);
    const auto [backward, reversed] = scan(step, start, xs, {.reverse = true});
    const auto halve = [&](Tensor row) {
      return while_loop([](Tensor v) { return max(v) > 1; }, [](Tensor v) { return v / 2; }, row + start);
    };
    return Tensors{forward, rows, backward, reversed, vmap(halve)(xs)};
  };
  expect_survives(scans, one_to_six(), 1.0F);
  expect_survives(scans, one_to_six(), 1.0F, true);
  expect_survives(scans, zeros({0, 3}), 1.0F, true);

  // Were the condition evaluated after the last trip, it would read past the end.
  const Program search = [](Tensor xs, Tensor limit) {
    const auto is_small = [&](Tensor i) { return xs[i] < 100; };
    return Tensors{while_loop(is_small, [](Tensor i) { return i + 1; }, 0, {.max_iterations = limit})};
  };
  for (const int limit : {0, 6}) expect_survives(search, flatten(one_to_six()), limit);

  const Program growing = [](Tensor x, Tensor n) {
    const auto append = [](Tensor, Tensor v) { return concatenate({v, v[Slice{-1}] + 1}); };
    return Tensors{for_loop(0, n, append, x, {.shape_invariants = {Shape{any_dim}}})};
  };
  expect_survives(growing, floats({1}, {7}), 3);
}

TEST_CASE("branches survive") {
  const Program branches = [](Tensor x, Tensor n) {
    Tensor chosen = x, total = 0;
    switch_(n, {[&] { chosen = x + 1; }, [&] { chosen = x * 2; }, [&] { chosen = -x; }});
    while_([&] { return total < 100; },
           [&] {
             total += 7;
             if_(total > n * 10, [] { break_(); });
           });
    return Tensors{chosen, total, cond(n > 0, [&] { return x; }, [&] { return x * x; })};
  };
  for (const int n : {-1, 0, 1, 2, 50}) expect_survives(branches, one_to_six(), n);
}

TEST_CASE("TensorArrays survive") {
  const Program lists = [](Tensor x, Tensor n) {
    const TensorArray all(x.spec()), even(x.spec());
    all.push_back(-x);
    for_loop(
        0, n,
        [&](Tensor i, Tensor v) {
          all.push_back(v);
          cond(i % 2 == 0, [&] { even.push_back(v); }, [] {});
          return v * 2;
        },
        x);
    all.write(-1, all.read(0) * 10);
    return Tensors{all.stack(), even.stack(), all.size()};
  };
  for (const int n : {0, 3}) expect_survives(lists, floats({2}, {1, 2}), n);
}

TEST_CASE("derivatives survive") {
  using Scalar = std::function<Tensor(Tensor)>;
  const auto rounded = custom_jvp([](Tensor x) { return round(x); }, [](Tensor, Tensor, Tensor dx) { return dx; });
  const auto damped = custom_vjp([](Tensor x) { return x * x; }, [](Tensor, Tensor, Tensor dy) { return dy / 2; });
  const auto step = checkpoint([](Tensor v) { return sin(v) * v; });
  const Scalar marked = [&](Tensor x) { return sum(step(rounded(x) * damped(x)) * stop_gradient(x)); };
  const Scalar counted = [](Tensor x) {
    return sum(scan([](Tensor h, Tensor v) { return std::pair{tanh(h * v), h}; }, 0.5F, x).second);
  };
  const Scalar until_small = [](Tensor x) {
    return sum(while_loop([](Tensor v) { return max(v) > 1; }, [](Tensor v) { return sqrt(v) * 0.9; }, x));
  };
  const Scalar choosing = [](Tensor x) {
    const Tensor chosen = cond(x[0] > 0, [&] { return x * x; }, [&] { return -x; });
    return prod(chosen[chosen > 1]) + sum(sort(x).at(1).set(max(x)) * x);
  };
  const Tensor x = floats({4}, {0.75, 2.25, 1.5, 3});
  for (const Scalar& f : {marked, counted, until_small, choosing}) {
    for (const bool any_sizes : {false, true})
      expect_survives([&](Tensor at, Tensor) { return Tensors{f(at), grad(f)(at)}; }, x, 0, any_sizes);
  }
  for (const Scalar& f : {counted, until_small}) {
    const Program higher = [&](Tensor at, Tensor along) {
      const auto slope = [&](Tensor v) { return sum(grad(f)(v)); };
      return Tensors{jvp(f, at, along).second, hessian(f)(at), grad(slope)(at)};
    };
    expect_survives(higher, x, -x);
  }
}

TEST_CASE("a loaded model has derivatives, though not the rules that it was saved with") {
  const Tensor x = floats({2}, {1, 2});
  const auto function = jit([](Tensor v) { return v * v * stop_gradient(v); }).concrete(x);
  const onnx::Model model = saved_and_loaded(function, {x}, {function(x)});
  const auto gradient = grad([&](const Tensor& at) { return sum(model(at)[0]); });
  expect_close({gradient(x), jit(gradient)(x)}, Tensors(2, floats({2}, {3, 12})));
}

// The function that version_1.onnx holds.
auto accumulator(const Variable& total, const Variable& gain) {
  const Tensor weights = floats({3}, {1, 10, 100});
  const auto accumulate = [=](Tensor rows) {
    for_each(rows, [&](Tensor row) { if_(row[0] > 0, [&] { total.assign(total.value() + gain.value() * row); }); });
    return sum(total.value() * weights);
  };
  return jit(accumulate, {.name = "accumulator"}).concrete(Spec{{any_dim, 3}, f32});
}

void expect_live_accumulator(const onnx::Model& model) {
  REQUIRE(model.variables().size() == 2);
  REQUIRE(model.inputs().size() == 1);
  const auto named = [&](const std::string& name) {
    return model.variables()[model.variables()[0].name() == name ? 0 : 1];
  };
  expect_close(model(one_to_six()), {111.0F + 2 * 975});
  expect_close(model(-one_to_six()), {111.0F + 2 * 975});
  named("gain").assign(-1);
  expect_close(model(one_to_six()), {111.0F + 975});
  const EagerScope eager;
  expect_close(model(one_to_six()), {111.0F});
  expect_close({named("total").value()}, {ones({3})});
}

TEST_CASE("variables are saved with their values, and are live after loading") {
  const Variable total(zeros({3}), "total"), gain(2.0F, "gain");
  const auto function = accumulator(total, gain);
  total.assign(ones({3}));
  expect_live_accumulator(saved_and_loaded(function, {one_to_six()}, {111.0F + 2 * 975}));
  expect_close({total.value()}, {ones({3})});
}

TEST_CASE("a file of format 1 still loads") {
  expect_live_accumulator(onnx::load(std::filesystem::path(GYRE_TEST_FOLDER) / "version_1.onnx"));
}

TEST_CASE("a loaded model can be saved again, under chosen names") {
  const auto path = new_folder() / "again.onnx";
  const auto function = model_of("g (float[2, 3] x) => (float[] y) { y = Softmax(x) }").concrete({one_to_six()});
  onnx::save(function, path, {.input_names = {"constant"}, .output_names = {"Exp"}});
  expect_close({onnx::load(path)(onnx::NamedTensors{{"constant", one_to_six()}}).at("Exp")}, {softmax(one_to_six())});
  CHECK_ERROR(ValueError, "2 names for 1 inputs", onnx::save(function, path, {.input_names = {"a", "b"}}));
  CHECK_ERROR(ValueError, "'a' is empty or used twice", onnx::save(function, path, {{"a"}, {"a"}}));
}

TEST_CASE("what ONNX cannot express is refused, and the old file stays") {
  const auto folder = new_folder(), path = file_with("old", folder / "model.bin");
  const auto save = [&](const std::function<void(Tensor)>& effect) {
    onnx::save(jit([&](Tensor x) { return effect(x), x; }).concrete(Spec{}), path);
  };
  const TensorArray captured(Spec{});
  CHECK_ERROR(onnx::Unsupported, "print", save([](Tensor x) { if_(x > 0, [&] { print("{}", x); }); }));
  CHECK_ERROR(onnx::Unsupported, "check ('positive'", save([](Tensor x) { check(x > 0, "positive"); }));
  CHECK_ERROR(onnx::Unsupported, "captured TensorArray", save([&](Tensor x) { captured.push_back(x); }));
  const rt::Routine halve{
      "a library's halve", [](const int64_t*, const double* x, double* y) noexcept { *y = *x / 2; }, {}, 1};
  CHECK_ERROR(onnx::Unsupported, "cannot express a library's halve",
              save([&](Tensor x) { bridge::call_routine(astype(reshape(x, {1}), f64), halve); }));
  CHECK(bytes_in(path) == "old");

  create_hard_link(path, folder / "reader");
  save([](Tensor) {});
  CHECK(bytes_in(folder / "reader") == "old");
  CHECK(onnx::load(path).inputs().size() == 1);
  CHECK(std::distance(std::filesystem::directory_iterator(folder), {}) == 2);
}

}  // namespace
}  // namespace gyre::test
