// Corners of the operators that ONNX's node tests leave out, above all where a length comes from data.
#include <cfloat>
#include <cmath>

#include "tests/onnx/support.h"

namespace gyre::test {
namespace {

// Within `nodes`, `x` is the first `n` elements of an input, so only the running program knows its length.
onnx::Model on_prefix(const std::string& outputs, const std::string& constants, const std::string& nodes) {
  return model_of("g (float[N] all, int64[M] wanted) => (" + outputs + ") <int64[1] zero = {0}" + constants + R"(> {
    n = ReduceMax(wanted)
    x = Slice(all, zero, n)
  )" + nodes + "}");
}

// Too large to join the cache key.
Tensor as_data(const Tensor& number) { return full({100}, number); }
Tensors prefix_of(int64_t length) { return {arange(1, 9, f32), as_data(length)}; }

void expect_failure(const onnx::Model& model, const Tensors& inputs, const char* text) {
  CHECK_ERROR(Error, text, model(inputs));
  CHECK_ERROR(Error, text, model(inputs));
  const EagerScope eager;
  CHECK_ERROR(Error, text, model(inputs));
}

onnx::Model range_of(const std::string& type) {
  return model_of("g (" + type + "[100] a, " + type + "[100] b, " + type + "[100] c) => (" + type + R"([] y) {
    start = ReduceMax<keepdims = 0>(a)
    limit = ReduceMax<keepdims = 0>(b)
    delta = ReduceMax<keepdims = 0>(c)
    y = Range(start, limit, delta)
  })");
}

TEST_CASE("a Range from data neither rounds nor overflows") {
  const auto bounds = [](auto a, auto b, auto c) { return Tensors{as_data(a), as_data(b), as_data(c)}; };
  const auto reals = range_of("float"), narrow = range_of("int32"), wide = range_of("int64");
  expect_outputs(reals, bounds(0.0F, 0.3F, 0.1F), {floats({4}, {0, 0.1, 0.2, 0.3})});
  expect_outputs(reals, bounds(1.0F, 0.0F, 1.0F), {zeros({0})});
  constexpr int32_t billion = 1'000'000'000;
  expect_outputs(narrow, bounds(-2 * billion, 2 * billion, billion), {tensor({-2, -1, 0, 1}) * billion});
  expect_outputs(narrow, bounds(10, 3, -3), {tensor({10, 7, 4})});
  constexpr int64_t large = int64_t{1} << 62;
  expect_outputs(wide, bounds(INT64_MIN, INT64_MAX, large), {longs({4}, {-2, -1, 0, 1}) * large});
  expect_outputs(wide, bounds(INT64_MAX, INT64_MIN, int64_t{1}), {zeros({0}, i64)});
  expect_failure(reals, bounds(0.0F, 1.0F, 0.0F), "zero");
  expect_failure(reals, bounds(0.0F, NAN, 1.0F), "no length");
  expect_failure(wide, bounds(INT64_MIN, INT64_MAX, int64_t{1}), "size limit");
}

TEST_CASE("a Split of a length from data") {
  const auto halves = on_prefix("float[] a, float[] b", "", "a, b = Split<num_outputs = 2>(x)");
  expect_outputs(halves, prefix_of(5), {floats({3}, {1, 2, 3}), floats({2}, {4, 5})});
  expect_outputs(halves, prefix_of(0), {zeros({0}), zeros({0})});
  const auto listed = on_prefix("float[] a, float[] b", ", int64[2] parts = {2, 2}", "a, b = Split(x, parts)");
  expect_outputs(listed, prefix_of(4), {floats({2}, {1, 2}), floats({2}, {3, 4})});
  expect_failure(listed, prefix_of(5), "do not make up");
  expect_failure(listed, prefix_of(3), "do not make up");
  const auto computed = on_prefix("float[] a, float[] b", ", int64[1] eight = {8}", R"(
    rest = Sub(eight, n)
    parts = Concat<axis = 0>(rest, n)
    a, b = Split(all, parts))");
  expect_outputs(computed, prefix_of(2), {arange(1, 7, f32), floats({2}, {7, 8})});
  expect_failure(computed, prefix_of(9), "do not make up");
}

TEST_CASE("a backward Slice from before the start gives the first element") {
  const auto model = on_prefix("float[] y", ", int64[1] from = {-9}, int64[1] to = {-20}, int64[1] back = {-1}",
                               "y = Slice(x, from, to, zero, back)");
  expect_outputs(model, prefix_of(5), {floats({1}, {1})});
  expect_outputs(model, prefix_of(0), {zeros({0})});
}

TEST_CASE("a Reshape to a size that is 0 at run time") {
  const auto to = [](const std::string& sizes, const std::string& attributes = "") {
    return on_prefix("float[] y", ", int64[1] one = {1}",
                     "k = Shape(x) sizes = Concat<axis = 0>(" + sizes + ") y = Reshape" + attributes + "(x, sizes)");
  };
  for (const int64_t n : {0, 3}) {
    expect_outputs(to("k, one"), prefix_of(n), {reshape(arange(1, n + 1, f32), {n, 1})});
    expect_outputs(to("n, one"), prefix_of(n), {reshape(arange(1, n + 1, f32), {n, 1})});
    expect_outputs(to("one, k", "<allowzero = 1>"), prefix_of(n), {reshape(arange(1, n + 1, f32), {1, n})});
  }
  const auto square = on_prefix("float[] y", ", int64[1] one = {1}", R"(
    k = Shape(x)
    sizes = Concat<axis = 0>(k, k)
    row = Unsqueeze(x, zero)
    y = Reshape(row, sizes))");
  CHECK_ERROR(CheckError, "run the model eagerly", square(prefix_of(0)));
  const EagerScope eager;
  expect_close(square(prefix_of(0)), {zeros({1, 0})});
}

TEST_CASE("reductions of no elements") {
  const auto model = on_prefix("float[] most, float[] least", "", "most = ReduceMax(x) least = ReduceMin(x)");
  expect_outputs(model, prefix_of(0), {full({1}, -INFINITY), full({1}, INFINITY)});
  expect_outputs(model, prefix_of(3), {full({1}, 3.0F), full({1}, 1.0F)});
  const auto narrow = model_of("g (int8[N] x) => (int8[] a, int8[] b) { a = ReduceMax(x) b = ReduceMin(x) }");
  expect_outputs(narrow, {zeros({0}, i8)}, {full({1}, -128, i8), full({1}, 127, i8)});
  const auto pooled = model_of("g (float[1, 1, N] x) => (float[] y) { y = GlobalMaxPool(x) }");
  expect_outputs(pooled, {zeros({1, 1, 0})}, {full({1, 1, 1}, -INFINITY)});
}

TEST_CASE("a Softmax of no elements") {
  const auto model = on_prefix("float[] a, float[] b", "", "a = Softmax(x) b = LogSoftmax(x)");
  expect_outputs(model, prefix_of(0), {zeros({0}), zeros({0})});
  expect_outputs(model, prefix_of(1), {ones({1}), zeros({1})});
}

TEST_CASE("a negative size from data is an error") {
  expect_failure(on_prefix("float[] y", "", "y = ConstantOfShape(n)"), prefix_of(-2), "negative");
}

TEST_CASE("integers do not pass through floats") {
  const auto power = [](const std::string& base) {
    return model_of("g (" + base + " x, int64 n) => (" + base + "[] y) { y = Pow(x, n) }");
  };
  expect_outputs(power("float"), {-1.0F, (int64_t{1} << 24) + 1}, {-1.0F});
  expect_outputs(power("double"), {-1.0, INT64_MAX}, {-1.0});
  expect_outputs(power("float"), {-2.0F, int64_t{-3}}, {-0.125F});
  expect_outputs(power("int32"), {0, int64_t{1} << 32}, {0});

  const auto gemm = model_of(R"(g (int32[1, 1] a, int32[1, 1] b) => (int32[] y) {
    y = Gemm<alpha = 2.0, beta = 2.0>(a, b, b)
  })");
  expect_outputs(gemm, {full({1, 1}, (1 << 24) + 1), ones({1, 1}, i32)}, {full({1, 1}, 33554436)});

  const auto mean = model_of("g (int64[2] x) => (int64[] y) { y = ReduceMean(x) }");
  expect_outputs(mean, {full({2}, (int64_t{1} << 53) + 1)}, {full({1}, (int64_t{1} << 53) + 1)});
  const auto norm = model_of("g (int32[2] x) => (int32[] y) { y = ReduceL2(x) }");
  expect_outputs(norm, {tensor({300'000, 400'000})}, {full({1}, 500'000)});
}

TEST_CASE("a Pad may remove more than there is, if it adds enough") {
  const auto model = on_prefix("float[] y", ", int64[2] pads = {-4, 3}", "y = Pad(x, pads)");
  expect_outputs(model, prefix_of(3), {zeros({2})});
  expect_outputs(model, prefix_of(5), {floats({4}, {5, 0, 0, 0})});
  expect_failure(model, prefix_of(0), "removes more");
}

TEST_CASE("Clip's default bounds are finite") {
  const auto model = model_of("g (float[2] x, float16[2] h) => (float[] y, float16[] k) { y = Clip(x) k = Clip(h) }");
  const Tensor ends = floats({2}, {-INFINITY, INFINITY});
  expect_outputs(model, {ends, astype(ends, f16)},
                 {floats({2}, {-FLT_MAX, FLT_MAX}), astype(floats({2}, {-65504, 65504}), f16)});
}

TEST_CASE("booleans scatter with a reduction") {
  const auto model = model_of(R"(g (bool[3] x, int64[3] at, bool[3] new) => (bool[] any, bool[] all) {
    any = ScatterElements<reduction = "add">(x, at, new)
    all = ScatterElements<reduction = "mul">(x, at, new)
  })");
  expect_outputs(model, {tensor({false, true, false}), longs({3}, {0, 0, 1}), tensor({true, true, false})},
                 {tensor({true, true, false}), tensor({false, false, false})});
}

TEST_CASE("a pool may give nothing, or see only padding") {
  const auto model = model_of(R"(g (float[1, 1, N] x) => (float[] a, float[] b) {
    a = MaxPool<kernel_shape = [3]>(x)
    b = AveragePool<kernel_shape = [3]>(x)
  })");
  expect_outputs(model, {ones({1, 1, 2})}, {zeros({1, 1, 0}), zeros({1, 1, 0})});
  expect_failure(model, {ones({1, 1, 1})}, "does not fit");
  const auto sparse = model_of(R"(g (int8[1, 1, 1] x) => (int8[] y) {
    y = MaxPool<kernel_shape = [2], dilations = [2], pads = [1, 1]>(x)
  })");
  expect_outputs(sparse, {ones({1, 1, 1}, i8)}, {full({1, 1, 1}, -128, i8)});
}

TEST_CASE("a Conv's filters may be its own, shared, or replaced by the caller") {
  const auto model = model_of(
      R"(g (float[1, 2, 3] x, float[2, 2, 2] open) => (float[] a, float[] b, float[] c, float[] d)
      <float[2, 2, 2] own = {1, 2, 3, 4, 5, 6, 7, 8}, float[2, 2, 2] shared = {1, 2, 3, 4, 5, 6, 7, 8}> {
    d = Identity(shared)
    a = Conv<kernel_shape = [2]>(x, own)
    b = Conv(x, shared)
    c = Conv(x, open)
  })",
      18, "graph { initializer { name: 'open' data_type: 1 dims: [2, 2, 2] float_data: [1, 2, 3, 4, 5, 6, 7, 8] } }");
  const Tensor x = reshape(one_to_six(), {1, 2, 3}), filters = reshape(arange(1, 9, f32), {2, 2, 2});
  const Tensor y = floats({1, 2, 2}, {37, 47, 85, 111});
  expect_outputs(model, {x}, {y, y, y, filters});
  expect_close({model({{"x", x}, {"open", -filters}}).at("c")}, {-y});
}

TEST_CASE("Resize aligns the corners of the size that it gives") {
  const auto model = model_of(R"(g (float[1, 4] x) => (float[] y) <float[2] scales = {1, 0.6}> {
    y = Resize<mode = "linear", coordinate_transformation_mode = "align_corners">(x, none, scales)
  })");
  expect_outputs(model, {floats({1, 4}, {1, 2, 3, 4})}, {floats({1, 2}, {1, 4})});
}

TEST_CASE("what opsets 25 to 29 change") {
  const auto gemm =
      model_of("g (float[2] a, float[3, 2] b) => (float[] y) { y = Gemm<transA = 1, transB = 1>(a, b) }", 29);
  expect_outputs(gemm, {ones({2}), reshape(one_to_six(), {3, 2})}, {floats({3}, {3, 7, 11})});
  const auto window = model_of("g (int64 n) => (float[] y) { y = HammingWindow(n) }", 29);
  expect_outputs(window, {int64_t{2}}, {floats({2}, {0.08, 1})});
  const auto mean = model_of(R"(g (int64[3] x, int64[3] at, int64[3] new) => (int64[] y) {
    y = ScatterElements<reduction = "mean">(x, at, new)
  })",
                             29);
  expect_outputs(mean, {longs({3}, {INT64_MAX, -4, 7}), longs({3}, {0, 0, 1}), longs({3}, {INT64_MAX, INT64_MAX, 1})},
                 {longs({3}, {INT64_MAX, -2, 7})});
  const auto attention = model_of(R"(g (float[1, 1, 4, 1] q, float[1, 1, 4, 1] v) => (float[] y) {
    y = Attention<left_window_size = 0, right_window_size = 1>(q, q, v)
  })",
                                  25);
  expect_outputs(attention, {zeros({1, 1, 4, 1}), floats({1, 1, 4, 1}, {0, 2, 4, 8})},
                 {floats({1, 1, 4, 1}, {1, 3, 6, 8})});
}

TEST_CASE("OneHot wraps a negative index from opset 11 on") {
  const std::string graph = R"(g (int64[1] at) => (float[] y) <int64 depth = {2}, float[2] values = {0, 1}> {
    y = OneHot(at, depth, values)
  })";
  expect_outputs(model_of(graph, 9), {longs({1}, {-1})}, {zeros({1, 2})});
  expect_outputs(model_of(graph, 11), {longs({1}, {-1})}, {floats({1, 2}, {0, 1})});
}

}  // namespace
}  // namespace gyre::test
