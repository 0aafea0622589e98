// Functions, opsets, random draws, and the operators that are newer than the node tests that CI has.
#include <fmt/format.h>

#include <cmath>

#include "tests/onnx/support.h"

namespace gyre::test {
namespace {

std::string function_of(const std::string& name, const std::string& body) {
  return fmt::format("functions {{ domain: 'my' name: '{}' input: ['a', 'b'] output: 'r' attribute: 'slope' {} }}",
                     name, body);
}

TEST_CASE("a model's functions take attributes, may lack inputs, and call each other") {
  const std::string slope = "attribute { name: '%' ref_attr_name: 'slope' type: FLOAT }";
  const auto passed_as = [&](const char* name) { return std::string(slope).replace(slope.find('%'), 1, name); };
  const std::string functions =
      function_of("Leak", "node { op_type: 'LeakyRelu' input: 'a' output: 'x' " + passed_as("alpha") +
                              "} node { op_type: 'Clip' input: ['x', '', 'b'] output: 'r' }") +
      function_of("Outer", "node { domain: 'my' op_type: 'Leak' input: 'a' output: 'r' " + passed_as("slope") + "}");
  const auto model = model_of(R"(g (float[2] x) => (float[] y, float[] z) <float one = {1}> {
    y = my.Leak(x, one)
    z = my.Outer<slope = 0.5>(x)
  })",
                              18, functions);
  expect_outputs(model, {floats({2}, {-100, 3})}, {floats({2}, {-1, 1}), floats({2}, {-50, 3})});
}

TEST_CASE("functions that would never finish expanding are refused") {
  const std::string graph = "g (float x) => (float y) { y = my.F0(x) }";
  const auto calls = [](int callee, const char* output) {
    return fmt::format("node {{ domain: 'my' op_type: 'F{}' input: 'a' output: '{}' }}", callee, output);
  };
  CHECK_ERROR(LimitError, "call themselves", model_of(graph, 18, function_of("F0", calls(0, "r"))));
  std::string doubling;
  const std::string ballast = "doc_string: '" + std::string(1 << 16, '.') + "'";
  for (int i = 0; i < 20; ++i)
    doubling += function_of(fmt::format("F{}", i), calls(i + 1, "r") + calls(i + 1, "s") + ballast);
  CHECK_ERROR(LimitError, "expand", model_of(graph, 18, doubling));
}

TEST_CASE("an opset is refused only if nobody can say what it means") {
  const std::string squares = "g (float[1, 1] x) => (float[] y) { y = Mul(x, x) }";
  expect_outputs(model_of(squares, 29), {ones({1, 1})}, {ones({1, 1})});
  CHECK_ERROR(onnx::Unsupported, "opset 30", model_of(squares, 30));
}

TEST_CASE("a Conv over a run-time length reads its windows in place") {
  const auto model = model_of(R"(g (float[1, 2, 20] all, int64[100] wanted) => (float[] y)
      <float[2, 2, 2] w = {1, 2, 3, 4, 5, 6, 7, 8}, int64[1] zero = {0}, int64[1] two = {2}> {
    n = ReduceMax(wanted)
    x = Slice(all, zero, n, two)
    y = Conv<pads = [1, 0]>(x, w)
  })");
  const Tensors inputs = {ones({1, 2, 20}), full({100}, int64_t{3})};
  expect_outputs(model, inputs, {floats({1, 2, 3}, {6, 10, 10, 14, 26, 26})});
  CHECK(model.concrete(inputs).explain().find("where they lie") != std::string::npos);
}

TEST_CASE("only so many weights get a packed copy") {
  Tensors weights;
  for (int i = 0; i < 3; ++i) weights.push_back(ones({1024, 1536 + 192 * i}));
  const auto all = jit([&](const Tensor& x) {
    return Tensors{matmul(x, weights[0]), matmul(x + 1, weights[1]), matmul(x + 2, weights[2])};
  });
  const std::string text = all.concrete(ones({8, 1024})).explain();
  int copies = 0;
  for (size_t at = 0; (at = text.find("packs a constant", at + 1)) != std::string::npos;) ++copies;
  CHECK(copies == 2);
}

TEST_CASE("every call and every trip draws afresh, and a seed fixes the sequence") {
  const auto path = model_file(R"(g () => (float[] rows) <int64 n = {2}> {
    rows = Loop(n, none) <body = b (int64 i, bool on) => (bool more, float[2000] row) {
      row = RandomNormal<shape = [2000], mean = 5.0, scale = 2.0, seed = 1.0>()
      more = Identity(on)
    }>
  })");
  const onnx::Model model = onnx::load(path), twin = onnx::load(path);
  const Tensor first = model(Tensors())[0], second = model(Tensors())[0];
  CHECK(mean(first[0] == first[1]).item<double>() < 0.01);
  CHECK(mean(first == second).item<double>() < 0.01);
  expect_close({mean(first), stddev(first)}, {5.0F, 2.0F}, 0.03);
  const EagerScope eager;
  expect_close(twin(Tensors()), {first}, 1e-4);
  expect_close(twin(Tensors()), {second}, 1e-4);
}

TEST_CASE("draws follow their distributions, even where a length comes from data") {
  const auto model = model_of(R"(g (float[4000] p, float[1, 3] logits) => (float[] u, float[] b, int32[] m) {
    at = NonZero(p)
    u = RandomUniformLike<dtype = 1, low = 2.0, high = 4.0, seed = 1.0>(at)
    b = Bernoulli<seed = 2.0>(p)
    m = Multinomial<sample_size = 4000, seed = 3.0>(logits)
  })");
  const Tensors drawn = model(full({4000}, 0.25F), log(floats({1, 3}, {1, 0, 3})));
  expect_close({min(drawn[0]), mean(drawn[0]), max(drawn[0]), mean(drawn[1])}, {2.0F, 3.0F, 4.0F, 0.25F}, 0.02);
  expect_close({mean(drawn[2] == 0), mean(drawn[2] == 2)}, {0.25, 0.75}, 0.02);
  CHECK(!any(drawn[2] == 1).item<bool>());
}

TEST_CASE("a model that meets ever new lengths compiles a logarithmic number of times") {
  const auto model = model_of(R"(g (float[N] past) => (float[] present) <int64 zero = {0}, int64 one = {1}> {
    sizes = Shape(past)
    seen = Gather(sizes, zero)
    total = Add(seen, one)
    position = Range(seen, total, one)
    item = Cast<to = 1>(position)
    present = Concat<axis = 0>(past, item)
  })");
  Tensor cache = zeros({0});
  for (int step = 0; step < 300; ++step) cache = model(cache)[0];
  expect_close({cache}, {arange(300, f32)});
  CHECK(model.stats().traces == 2);
  CHECK(model.stats().compiles < 8);
}

TEST_CASE("a model whose rank follows from its sizes is traced for each of them") {
  const auto model = model_of("g (float[N, 2] x) => (float[] y) { y = Squeeze(x) }");
  for (const int64_t rows : {2, 3, 4, 1, 5}) expect_outputs(model, {ones({rows, 2})}, {squeeze(ones({rows, 2}))});
}

TEST_CASE("Dropout works outside training only") {
  const auto model = model_of("g (float[2] x, bool trains) => (float[] y) { y = Dropout(x, none, trains) }");
  expect_outputs(model, {ones({2}), false}, {ones({2})});
  CHECK_ERROR(onnx::Unsupported, "training", model(ones({2}), true));
}

TEST_CASE("Attention shares heads, masks the future and extends its cache") {
  const auto model =
      model_of(R"(g (float[1, 2, 2] q, float[1, 2, 1] k, float[1, 1, 1, 1] past) => (float[] y, float[] keys) {
    y, keys = Attention<q_num_heads = 2, kv_num_heads = 1, is_causal = 1>(q, k, k, none, past, past)
  })",
               23);
  // The first head attends evenly, and the second to the largest key that it may see.
  expect_outputs(model, {floats({1, 2, 2}, {0, 50, 0, 50}), floats({1, 2, 1}, {3, 8}), ones({1, 1, 1, 1})},
                 {floats({1, 2, 2}, {2, 3, 4, 8}), floats({1, 1, 3, 1}, {1, 3, 8})});
}

TEST_CASE("the operators of newer opsets") {
  const auto expect_node = [](const std::string& node, const Tensor& wanted) {
    INFO(node);
    const auto model = model_of(R"(g (float[1, 2, 2] x) => (float[] y) <int64 last = {2}, int64[1] one = {1},
        float[1, 2, 1] c = {1, 0}, float[1, 2, 1] s = {0, 1}, float[1, 1, 2] row = {8, 9}, float[2] w = {1, 2}> {)" +
                                    node + "}",
                                26);
    expect_outputs(model, {floats({1, 2, 2}, {1, 7, 5, -5})}, {reshape(wanted, {1, 2, 2})});
  };
  expect_node("y = CumProd<exclusive = 1, reverse = 1>(x, last)", tensor<float>({7, 1, -5, 1}));
  expect_node("y = RMSNormalization<epsilon = 0.0>(x, w)", tensor<float>({0.2, 2.8, 1, -2}));
  expect_node("y = GroupNormalization<num_groups = 2, epsilon = 0.0>(x, w, w)", tensor<float>({0, 2, 4, 0}));
  expect_node("y = RotaryEmbedding<num_heads = 1>(x, c, s)", tensor<float>({1, 7, 5, 5}));
  expect_node("y = TensorScatter(x, row, one)", tensor<float>({1, 7, 8, 9}));
  expect_node("y = Swish<alpha = 0.0>(x)", tensor<float>({0.5, 3.5, 2.5, -2.5}));
}

TEST_CASE("inverse hyperbolic functions keep their digits at both ends") {
  const auto model =
      model_of("g (double[3] x) => (double[] a, double[] b) { s = Asinh(x) a = Div(s, x) b = Acosh(x) }");
  expect_outputs(model, {tensor({-1e-300, 1e300, -1e5})},
                 {tensor({1.0, 0.0, std::asinh(1e5) / 1e5}), tensor<double>({NAN, std::acosh(1e300), NAN})});
}

TEST_CASE("Col2Im adds windows that overlap, and AffineGrid lists x before y") {
  const auto fold = model_of(R"(g (float[N, 4, L] x) => (float[] y) <int64[2] image = {2, 2}, int64[2] block = {2, 2}> {
    y = Col2Im<pads = [0, 1, 0, 0]>(x, image, block)
  })");
  expect_outputs(fold, {reshape(arange(8, f32), {1, 4, 2})}, {floats({1, 1, 2, 2}, {3, 3, 11, 7})});
  CHECK_ERROR(Error, "a column for each window", fold(zeros({1, 4, 1})));
  const auto grid =
      model_of("g (float[1, 2, 3] t) => (float[] y) <int64[4] s = {1, 3, 1, 2}> { y = AffineGrid(t, s) }", 20);
  expect_outputs(grid, {floats({1, 2, 3}, {2, 0, 0, 0, 1, 5})}, {floats({1, 1, 2, 2}, {-1, 5, 1, 5})});
}

TEST_CASE("widths of a Pad may come from data") {
  for (const auto& [mode, wanted] :
       {std::pair{"constant", floats({4}, {0, 0, 1, 2})}, {"reflect", floats({4}, {1, 2, 1, 2})}}) {
    const auto model =
        model_of(fmt::format(R"(g (float[3] x, int64[100] many) => (float[] y) <int64[2] first = {{0, 1}}> {{
      pads = Gather(many, first)
      y = Pad<mode = "{}">(x, pads)
    }})",
                             mode));
    expect_outputs(model, {floats({3}, {1, 2, 3}), arange(2, -298, -3, i64)}, {wanted});
  }
}

}  // namespace
}  // namespace gyre::test
