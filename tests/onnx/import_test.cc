// What ONNX's node tests leave out: control flow, attributes that importers forget, and the Model itself.
#include <gyre/convolution.h>

#include <thread>

#include "tests/onnx/support.h"

namespace gyre::test {
namespace {

TEST_CASE("an If that shapes decide may give another rank on each side") {
  const auto model = model_of(R"(g (float[N, 3] x) => (float[] y) <int64[1] one = {1}, int64[1] axes = {0}> {
    rows = Shape<end = 1>(x)
    single = Equal(rows, one)
    y = If(single) <then_branch = a () => (float[] r) { r = Squeeze(x, axes) },
                    else_branch = b () => (float[] r) { r = Identity(x) }>
  })");
  expect_outputs(model, {floats({1, 3}, {4, 5, 6})}, {floats({3}, {4, 5, 6})});
  expect_outputs(model, {one_to_six()}, {one_to_six()});
}

TEST_CASE("a branch that cannot be typed fails only when it is taken") {
  const auto model = model_of(R"(g (float[2, 3] x, bool c) => (float[] y) {
    y = If(c) <then_branch = a () => (float[] r) { r = MatMul(x, x) },
               else_branch = b () => (float[] r) { r = Neg(x) }>
  })");
  expect_outputs(model, {one_to_six(), false}, {-one_to_six()});
  CHECK_ERROR(Error, "MatMul", model(one_to_six(), true));
}

TEST_CASE("data may choose between branches of different sizes") {
  const auto model = model_of(R"(g (float[2, 3] x) => (float[] y) <float zero = {0}> {
    total = ReduceSum<keepdims = 0>(x)
    c = Greater(total, zero)
    z = If(c) <then_branch = a () => (float[] r) { r = Transpose(x) },
               else_branch = b () => (float[] r) { r = Identity(x) }>
    y = Abs(z)
  })");
  expect_outputs(model, {one_to_six()}, {transpose(one_to_six())});
  expect_outputs(model, {-one_to_six()}, {one_to_six()});
}

TEST_CASE("the branches of a condition may differ in rank, unless its shape shows") {
  const std::string both = R"(
    both = If(a) <then_branch = t () => (bool[] r) { r = Not(b) }, else_branch = e () => (bool[] r) { r = Identity(a) }>
    c = Cast<to = 9>(both)
    y = If(c) <then_branch = t () => (float[] r) { r = Neg(x) }, else_branch = e () => (float[] r) { r = Abs(x) }>
  })";
  const auto model = model_of("g (bool a, bool[1] b, float x) => (float[] y) {" + both);
  expect_outputs(model, {true, zeros({1}, boolean), 2.0F}, {-2.0F});
  expect_outputs(model, {false, zeros({1}, boolean), 2.0F}, {2.0F});
  const auto showing = model_of("g (bool a, bool[1] b, float x) => (float[] y, bool[] c) {" + both);
  expect_outputs(showing, {true, zeros({1}, boolean), 2.0F}, {-2.0F, ones({1}, boolean)});
  expect_outputs(showing, {false, zeros({1}, boolean), 2.0F}, {2.0F, false});
}

// Doubles `x` while it is below 10, and emits it as it was.
onnx::Model doubling_loop(const std::string& count, const std::string& condition) {
  return model_of(
      "g (float[2] x, int64 n, bool c) => (float[] last, float[] rows) <float ten = {10}> {"
      "  last, rows = Loop(" +
      count + ", " + condition + R"(, x) <
      body = b (int64 i, bool on, float[2] v) => (bool more, float[2] next, float[2] row) {
        next = Add(v, v)
        top = ReduceMax<keepdims = 0>(next)
        more = Less(top, ten)
        row = Identity(v)
      }>
  })");
}

TEST_CASE("a Loop obeys whichever of its count and condition it has") {
  const Tensor x = floats({2}, {1.5, 2.5}), rows = floats({3, 2}, {1.5, 2.5, 3, 5, 6, 10});
  const auto both = doubling_loop("n", "c");
  expect_outputs(both, {x, INT64_MAX, true}, {4 * x, rows[Slice{0, 2}]});
  expect_outputs(both, {x, int64_t{1}, true}, {2 * x, rows[Slice{0, 1}]});
  expect_outputs(both, {x, int64_t{0}, true}, {x, zeros({0, 2})});
  expect_outputs(both, {x, int64_t{-3}, true}, {x, zeros({0, 2})});
  expect_outputs(both, {x, int64_t{5}, false}, {x, zeros({0, 2})});
  expect_outputs(doubling_loop("n", "none"), {x, int64_t{3}, false}, {8 * x, rows});
  expect_outputs(doubling_loop("n", "none"), {x, int64_t{0}, false}, {x, zeros({0, 2})});
  expect_outputs(doubling_loop("none", "c"), {x, int64_t{0}, true}, {4 * x, rows[Slice{0, 2}]});
}

TEST_CASE("a carried value may grow") {
  const auto model = model_of(R"(g (int64[1] x) => (int64[] y)
      <int64 most = {9223372036854775807}, bool yes = {1}, int64[1] last = {-1}, int64 one = {1}, int64 four = {4}> {
    y = Loop(most, yes, x) <body = b (int64 i, bool on, int64[K] v) => (bool more, int64[L] next) {
      tail = Gather(v, last)
      item = Add(tail, one)
      next = Concat<axis = 0>(v, item)
      size = Size(next)
      more = Less(size, four)
    }>
  })");
  expect_outputs(model, {longs({1}, {7})}, {longs({4}, {7, 8, 9, 10})});
}

TEST_CASE("a window that slides with a Loop's index is one native function") {
  const auto model =
      model_of(R"(g (float[6] x) => (float[] y) <int64 n = {5}, int64[1] two = {2}, int64[1] axes = {0}> {
    y = Loop(n, none) <body = b (int64 i, bool on) => (bool more, float total) {
      start = Unsqueeze(i, axes)
      end = Add(start, two)
      window = Slice(x, start, end)
      total = ReduceSum<keepdims = 0>(window)
      more = Identity(on)
    }>
  })");
  expect_outputs(model, {flatten(one_to_six())}, {floats({5}, {3, 5, 7, 9, 11})});
  CHECK(model.concrete({flatten(one_to_six())}).output_specs()[0] == Spec{{5}, f32});
}

TEST_CASE("Scan follows its axes and directions") {
  const auto model = model_of(R"(g (float[2] s, float[2, 3] x) => (float[] last, float[] sums) {
    last, sums = Scan(s, x) <num_scan_inputs = 1, scan_input_axes = [1], scan_input_directions = [1],
                             scan_output_axes = [-1], scan_output_directions = [1],
      body = b (float[2] v, float[2] row) => (float[2] next, float[2] out) { next = Add(v, row) out = Identity(next) }>
  })");
  expect_outputs(model, {zeros({2}), one_to_six()}, {floats({2}, {6, 15}), floats({2, 3}, {6, 5, 3, 15, 11, 6})});
}

TEST_CASE("GRU reads its activations and its clip") {
  const auto expect_step = [](const std::string& attributes, float wanted) {
    const auto model = model_of(
        "g (float[1, 1, 1] x) => (float[] y) <float[1, 3, 1] w = {0, 0, 1}, float[1, 3, 1] r = {0, 0, 0}> {"
        "y = GRU<hidden_size = 1" +
        attributes + ">(x, w, r) }");
    expect_outputs(model, {floats({1, 1, 1}, {2})}, {floats({1, 1, 1, 1}, {wanted})});
  };
  expect_step(R"(, activations = ["Sigmoid", "Relu"])", 1);
  expect_step("", 0.482014);
  expect_step(", clip = 0.5", 0.231059);
}

TEST_CASE("a recurrence stops at each sequence's length, in both directions") {
  const auto model = model_of(R"(g (float[3, 2, 1] x, int32[2] lengths) => (float[] y, float[] h)
      <float[2, 1, 1] w = {1, 1}> {
    y, h = RNN<hidden_size = 1, direction = "bidirectional", activations = ["Relu", "Relu"]>(x, w, w, none, lengths)
  })");
  const Tensor x = reshape(one_to_six(), {3, 2, 1});
  expect_outputs(model, {x, tensor<int32_t>({2}, {3, 2})},
                 {floats({3, 2, 2, 1}, {1, 2, 9, 6, 4, 6, 8, 4, 9, 0, 5, 0}), floats({2, 2, 1}, {9, 6, 9, 6})});
  CHECK_ERROR(CheckError, "sequence length", model(x, tensor<int32_t>({2}, {4, 2})));
}

TEST_CASE("integer Div truncates, and Mod has two signs") {
  const auto model = model_of(R"(g (int64[4] a, int64[4] b) => (int64[] q, int64[] m, int64[] f) {
    q = Div(a, b)
    m = Mod(a, b)
    f = Mod<fmod = 1>(a, b)
  })");
  expect_outputs(model, {longs({4}, {7, -7, 7, -7}), longs({4}, {2, 2, -2, -2})},
                 {longs({4}, {3, -3, -3, 3}), longs({4}, {1, 1, -1, -1}), longs({4}, {1, -1, 1, -1})});
  CHECK_THROWS_AS(model(ones({4}, i64), zeros({4}, i64)), ZeroDivisionError);
}

TEST_CASE("operators follow the opsets after 17") {
  const auto expect_node = [](const std::string& constants, const std::string& node, const Tensor& wanted) {
    INFO(node);
    const std::string graph = "g (float[2, 3] x) => (float[] y) <" + constants + "> {" + node + "}";
    expect_outputs(model_of(graph, 24), {one_to_six()}, {wanted});
  };
  expect_node("int64[1] a = {-1}", "y = ReduceMean<keepdims = 0>(x, a)", floats({2}, {2, 5}));
  expect_node("int64[1] a = {0}", "y = ReduceSumSquare<noop_with_empty_axes = 1>(x)", square(one_to_six()));
  expect_node("int64[1] a = {0}", "z, y = Split<axis = 1, num_outputs = 2>(x)", floats({2, 1}, {3, 6}));
  expect_node("int64[2] p = {1, -1}, int64[1] a = {1}", R"(y = Pad<mode = "edge">(x, p, none, a))",
              floats({2, 3}, {1, 1, 2, 4, 4, 5}));
  expect_node("int64[4] p = {0, 1, 0, 0}", R"(y = Pad<mode = "wrap">(x, p))", floats({2, 4}, {3, 1, 2, 3, 6, 4, 5, 6}));
  expect_node("int64[1, 3] i = {0, 0, 2}, float[1, 3] u = {7, 9, 0}",
              R"(y = ScatterElements<axis = 1, reduction = "max">(x, i, u))", floats({2, 3}, {9, 2, 3, 4, 5, 6}));
  expect_node("int64[1] a = {0}", "y = Gelu(x)", floats({2, 3}, {0.841345, 1.9545, 2.99595, 3.999873, 5, 6}));
}

TEST_CASE("pools, transposed convolutions and STFT slide their windows") {
  const auto expect_node = [](const std::string& node, const Tensor& wanted) {
    INFO(node);
    const std::string graph =
        "g (float[1, 2, 3] x) => (float[] y) <float[2, 1, 2] w = {1, 10, 1, -1}, int64 two = {2}, int64 four = {4},"
        "int64[3] column = {1, 6, 1}> {" +
        node + "}";
    expect_outputs(model_of(graph, 19), {reshape(one_to_six(), {1, 2, 3})}, {wanted});
  };
  expect_node("n = Neg(x) y = MaxPool<kernel_shape = [2], dilations = [2], pads = [1, 1]>(n)",
              -floats({1, 2, 3}, {2, 1, 2, 5, 4, 5}));
  expect_node("y = AveragePool<kernel_shape = [2], strides = [2], ceil_mode = 1, count_include_pad = 1>(x)",
              floats({1, 2, 2}, {1.5, 3, 4.5, 6}));
  expect_node("y = ConvTranspose<group = 2, strides = [2], pads = [1, 0], output_padding = [1]>(x, w)",
              floats({1, 2, 6}, {10, 2, 20, 3, 30, 0, -4, 5, -5, 6, -6, 0}));
  expect_node("s = Reshape(x, column) y = STFT(s, two, none, four)",
              floats({1, 2, 3, 2}, {10, 0, -2, 2, -2, 0, 18, 0, -2, 2, -2, 0}));
  CHECK_ERROR(ShapeError, "does not fit", expect_node("y = MaxPool<kernel_shape = [5]>(x)", {}));
  CHECK_ERROR(onnx::InvalidModel, "'strides' holds 0", expect_node("y = ConvTranspose<strides = [0]>(x, w)", {}));
}

TEST_CASE("an error names its node, whether it is met while tracing or while running") {
  const auto model =
      model_of("g (float[N] x, int64[1] at) => (float[] y) { part = Gather(x, at) y = MatMul(part, x) }");
  for (const auto& [inputs, node] :
       {std::pair{Tensors{ones({1}), longs({1}, {5})}, "the Gather node that gives 'part'"},
        std::pair{Tensors{ones({2}), longs({1}, {0})}, "the MatMul node that gives 'y'"}}) {
    const std::string message = error_text<Error>([&, inputs = inputs] { model(inputs); });
    CHECK_MESSAGE(message.find(node) != std::string::npos, message);
    CHECK_MESSAGE(message.find(".cc") == std::string::npos, message);
  }
}

TEST_CASE("before opset 13, Softmax takes in all later axes") {
  const std::string graph = "g (float[1, 2, 2] x) => (float[] y) { y = Softmax<axis = 1>(x) }";
  expect_outputs(model_of(graph, 12), {zeros({1, 2, 2})}, {full({1, 2, 2}, 0.25F)});
  expect_outputs(model_of(graph, 13), {zeros({1, 2, 2})}, {full({1, 2, 2}, 0.5F)});
}

TEST_CASE("an input that decides a shape joins the cache key by value") {
  const auto model = model_of("g (float[2, 3] x, int64[2] s) => (float[] y) { y = Reshape(x, s) }");
  const Tensor x = one_to_six();
  expect_outputs(model, {x, longs({2}, {3, -1})}, {reshape(x, {3, 2})});
  expect_outputs(model, {x, longs({2}, {1, 6})}, {reshape(x, {1, 6})});
  expect_outputs(model, {x, longs({2}, {0, 3})}, {x});
  CHECK(model.stats().compiles == 3);

  const auto fixed = model.concrete({placeholder(x.spec()), longs({2}, {6, 1})});
  expect_close(fixed({x, longs({2}, {6, 1})}), {reshape(x, {6, 1})});
  CHECK_ERROR(CheckError, "'s' decides a shape", fixed({x, longs({2}, {1, 6})}));
}

TEST_CASE("a model is called by position or by name, and says what does not fit") {
  const auto model = model_of("g (float[N] x, float gain = {2}) => (float[N] y) { y = Mul(x, gain) }");
  const Tensor x = floats({2}, {1, 2});
  REQUIRE(model.inputs().size() == 1);
  CHECK(to_string(model.inputs()[0]) == "f32[N]");
  expect_close(model(x), {2 * x});
  expect_close({model(onnx::NamedTensors{{"x", x}, {"gain", 5.0F}}).at("y")}, {5 * x});
  CHECK_ERROR(DTypeError, "'x' is f64[2], but the model takes f32[N]", model(astype(x, f64)));
  CHECK_ERROR(ShapeError, "'x' is f32[2, 3], but the model takes f32[N]", model(one_to_six()));
  CHECK_ERROR(ValueError, "takes 1 inputs ('x'), but is given 2", model(x, x));
  CHECK_ERROR(ValueError, "no input 'z'", model(onnx::NamedTensors{{"z", x}}));
  CHECK_ERROR(ValueError, "'x', which is f32[N], is missing", model(onnx::NamedTensors{}));
}

TEST_CASE("a streaming model can be wrapped in a scan or a while_") {
  const auto model = model_of(R"(g (float[3] x, float[3] s) => (float[3] y, float[3] t) <float half = {0.5}> {
    kept = Mul(s, half)
    t = Add(kept, x)
    y = Neg(t)
  })");
  const auto step = [&](const Tensor& state, const Tensor& x) {
    const Tensors outputs = model(x, state);
    return std::pair{outputs[1], outputs[0]};
  };
  const auto scanned = jit([&](Tensor xs) { return scan(step, zeros({3}), xs).second; });
  expect_close({scanned(one_to_six())}, {-floats({2, 3}, {1, 2, 3, 4.5, 6, 7.5})});
  CHECK(scanned.concrete(one_to_six()).is_native());
  const auto settled = jit([&](Tensor x) {
    Tensor state = zeros({3});
    while_([&] { return state[0] < 1.6; }, [&] { state = model(x, state)[1]; });
    return state;
  });
  expect_close({settled(ones({3}))}, {full({3}, 1.75F)});
}

TEST_CASE("threads share a model") {
  const auto model = model_of("g (float[2, 3] x, int64[1] s) => (float[] y) { y = ReduceSum<keepdims = 0>(x, s) }");
  Tensors results(4);
  {
    std::vector<std::jthread> threads;
    threads.reserve(results.size());
    for (int i = 0; i < 4; ++i)
      threads.emplace_back([&, i] { results[i] = model(one_to_six(), longs({1}, {i % 2}))[0]; });
  }
  const Tensor columns = floats({3}, {5, 7, 9}), rows = floats({2}, {6, 15});
  expect_close(results, {columns, rows, columns, rows});
}

TEST_CASE("conv takes strides, padding, dilations and groups") {
  const Tensor x = reshape(one_to_six(), {1, 1, 6}), pair = reshape(one_to_six(), {1, 2, 3});
  const Tensor taps = floats({1, 1, 2}, {1, 10});
  const auto all_kinds = [&](Tensor row, Tensor rows) {
    return Tensors{conv(row, taps, {.strides = {2}, .padding = {{1, 0}}}), conv(row, taps, {.dilations = {3}}),
                   conv(rows, floats({2, 1, 2}, {1, 10, 1, -1}), {.groups = 2}),
                   conv(rows, floats({4, 1, 3}, {1, 0, 0, 0, 1, 0, 0, 0, 1, 1, 1, 1}), {.groups = 2}),
                   conv(expand_dims(rows, 0), floats({1, 1, 2, 2}, {1, 0, 0, 10}))};
  };
  const Tensors wanted = {floats({1, 1, 3}, {10, 32, 54}), floats({1, 1, 3}, {41, 52, 63}),
                          floats({1, 2, 2}, {21, 32, -1, -1}), floats({1, 4, 1}, {1, 2, 6, 15}),
                          floats({1, 1, 1, 2}, {51, 62})};
  expect_close(all_kinds(x, pair), wanted);
  expect_close(jit(all_kinds)(x, pair), wanted);
  CHECK_ERROR(ShapeError, "has 2 channels", conv(pair, taps));
  CHECK_ERROR(ShapeError, "do not fit inside", conv(x, taps, {.dilations = {6}}));
  CHECK_ERROR(ValueError, "stride", conv(x, taps, {.strides = {0}}));
}

}  // namespace
}  // namespace gyre::test
