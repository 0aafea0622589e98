// A model is untrusted. Each of these gets an error that names the cause.
#include <fmt/format.h>

#include <thread>

#include "tests/onnx/support.h"

namespace gyre::test {
namespace {

using onnx::InvalidModel;
using onnx::Unsupported;

constexpr const char* adds_weights = "g (float[2] x) => (float[2] y) { y = Add(x, w) }";

std::string weights(const std::string& fields) {
  return "graph { initializer { name: 'w' data_type: 1 " + fields + "}}";
}

std::string external_weights(const std::string& location, const std::string& offset = "0") {
  return weights(
      fmt::format("dims: 2 data_location: EXTERNAL external_data {{ key: 'location' value: '{}' }} "
                  "external_data {{ key: 'offset' value: '{}' }}",
                  location, offset));
}

onnx::Model with_nodes(const std::string& nodes) { return model_of("g (float[2] x) => (float[2] y) {" + nodes + "}"); }

TEST_CASE("one message lists all that a model lacks") {
  const std::string message = error_text<Unsupported>([] {
    model_of(R"(g (float[2] x, string[1] s) => (float[2] y) {
      a = StringSplit(x)
      b = com.example.Fused(a)
      d = Mul(b, b)
      c = Relu<leak = 1>(d)
      y = If(c) <then_branch = t () => (float[2] r) { r = RoiAlign(x) }, else_branch = e () => (float[2] r) { r = Abs(x) }>
    })",
             6);
  });
  for (const char* part :
       {"'StringSplit'", "'com.example.Fused'", "'leak' of Relu", "'RoiAlign'", "string tensors", "Mul in opset 6"}) {
    CHECK_MESSAGE(message.find(part) != std::string::npos, message);
  }
}

TEST_CASE("a file that is cut short anywhere is refused") {
  const std::string bytes = serialise_model(adds_weights, 18, weights("dims: 2 float_data: [1, 2]"));
  const auto path = new_folder() / "cut.onnx";
  for (size_t size = 0; size < bytes.size(); ++size) {
    CHECK_THROWS_AS(onnx::load(file_with(bytes.substr(0, size), path)), InvalidModel);
  }
  CHECK_ERROR(InvalidModel, "Git LFS", onnx::load(file_with("version https://git-lfs.example/spec/v1\n", path)));
  CHECK_ERROR(FileError, "No such file", onnx::load(new_folder() / "absent.onnx"));
  CHECK_ERROR(FileError, "it is a folder", onnx::load(new_folder()));
}

TEST_CASE("names must be defined once, before they are read") {
  CHECK_ERROR(InvalidModel, "cycle", with_nodes("a = Add(x, y) y = Neg(a)"));
  CHECK_ERROR(InvalidModel, "cycle", with_nodes("y = Neg(y)"));
  CHECK_ERROR(InvalidModel, "'ghost', which nothing defines", with_nodes("y = Add(x, ghost)"));
  CHECK_ERROR(InvalidModel, "nothing defines the output 'y'", with_nodes("z = Neg(x)"));
  CHECK_ERROR(InvalidModel, "'y' is defined twice", with_nodes("y = Neg(x) y = Abs(x)"));
  CHECK_ERROR(InvalidModel, "takes at least 2", with_nodes("y = Add(x)"));
}

TEST_CASE("sizes must agree with the data") {
  const auto with_weights = [](const std::string& fields) { return model_of(adds_weights, 18, weights(fields)); };
  CHECK_ERROR(InvalidModel, "needs 8 bytes, but has 4", with_weights("dims: 2 float_data: 1"));
  CHECK_ERROR(InvalidModel, "needs 8 bytes, but has 9", with_weights("dims: 2 raw_data: '123456789'"));
  CHECK_ERROR(InvalidModel, "but has 0", with_weights("dims: [1000000, 1000000]"));
  CHECK_ERROR(InvalidModel, "negative size", with_weights("dims: [-1, -2] float_data: [1, 2]"));
  CHECK_ERROR(InvalidModel, "size limit", with_weights("dims: [4294967296, 4294967296]"));
  CHECK_ERROR(InvalidModel, "size limit", with_weights("dims: [0, 9223372036854775807, 4]"));
}

TEST_CASE("a node that asks for the impossible fails when it is called") {
  const auto expect_failure = [](const std::string& constants, const std::string& node, const char* cause) {
    const auto model = model_of("g (float[2] x) => (float[] y) <int64[2] " + constants + "> {" + node + "}");
    CHECK_ERROR(Error, cause, model(zeros({2})));
    const EagerScope eager;
    CHECK_ERROR(Error, cause, model(zeros({2})));
  };
  expect_failure("s = {4294967296, 4294967296}", "y = ConstantOfShape(s)", "limit");
  expect_failure("s = {-2, 2}", "y = Expand(x, s)", "negative");
  expect_failure("s = {3, 3}", "y = Reshape(x, s)", "Reshape");
  expect_failure("s = {0, 7}", "y = Gather(x, s)", "7");
  expect_failure("s = {0, 0}", "y = Gather<axis = 4294967296>(x, s)", "no axis");
  expect_failure("s = {0, 0}", "y = Softmax<axis = 0.5>(x)", "wrong type");
  expect_failure("s = {9223372036854775807, 9223372036854775807}", "y = Pad(x, s)", "Pad");
}

TEST_CASE("nesting has a limit") {
  const auto nested = [](int depth) {
    std::string nodes = "y = Neg(x)";
    for (int i = 0; i < depth; ++i) {
      nodes = "y = If(c) <then_branch = t () => (float[2] y) {" + nodes +
              "}, else_branch = e () => (float[2] y) { y = Abs(x) }>";
    }
    return model_of("g (float[2] x, bool c) => (float[2] y) {" + nodes + "}");
  };
  expect_outputs(nested(24), {ones({2}), true}, {-ones({2})});
  CHECK_ERROR(LimitError, "more than 24 deep", nested(25));
  CHECK_ERROR(InvalidModel, "more than 24 deep", nested(200));
}

TEST_CASE("large tensors are read from the file itself, wherever they lie, and may not be cut short") {
  const auto elements = [](char each, size_t count) { return "raw_data: '" + std::string(count, each) + "'"; };
  const auto with_table = [&](size_t count) {
    return serialise_model("g (bool c) => (uint8[] y, bool[] truths) {}", 18,
                           fmt::format(R"(graph {{
      initializer {{ name: 'truths' data_type: 9 dims: 20000 {} data_location: DEFAULT }}
      node {{ op_type: 'If' input: 'c' output: 'y'
        attribute {{ name: 'then_branch' type: GRAPH g {{
          initializer {{ name: 'a' data_type: 2 dims: 30000 {} }} output {{ name: 'a' }} }} }}
        attribute {{ name: 'else_branch' type: GRAPH g {{
          node {{ op_type: 'Constant' output: 'b'
            attribute {{ name: 'value' type: TENSOR t {{ data_type: 2 dims: 30000 {} }} }} }}
          output {{ name: 'b' }} }} }} }} }})",
                                       elements('t', 20000), elements('a', count), elements('b', 30000)));
  };
  const auto path = new_folder() / "large.onnx";
  const std::string bytes = with_table(30000);
  const onnx::Model model = onnx::load(file_with(bytes, path));
  for (const size_t size : {1000, 35'000, 79'000})
    CHECK_ERROR(InvalidModel, "cut short", onnx::load(file_with(bytes.substr(0, size), path)));
  CHECK_ERROR(InvalidModel, "needs 30000 bytes", onnx::load(file_with(with_table(29'999), path)));
  expect_outputs(model, {true}, {full({30000}, int{'a'}, u8), ones({20000}, boolean)});
  expect_outputs(model, {false}, {full({30000}, int{'b'}, u8), ones({20000}, boolean)});
}

TEST_CASE("external data must lie in the model's folder") {
  const auto outer = new_folder(), inner = outer / "model";
  create_directories(inner / "data");
  const float numbers[] = {0, 3, 4};
  const std::string bytes(reinterpret_cast<const char*>(numbers), sizeof numbers);
  file_with(bytes, inner / "data/w.bin");
  create_symlink(file_with(bytes, outer / "secret.bin"), inner / "link.bin");
  const auto from = [&](const std::string& location, const std::string& offset = "0") {
    return onnx::load(
        file_with(serialise_model(adds_weights, 18, external_weights(location, offset)), inner / "m.onnx"));
  };
  expect_outputs(from("data/w.bin", "4"), {ones({2})}, {floats({2}, {4, 5})});
  for (const std::string& location : {std::string("../secret.bin"), std::string("data/../../secret.bin"),
                                      std::string("link.bin"), (outer / "secret.bin").string()}) {
    CHECK_ERROR(InvalidModel, "outside the model's folder", from(location));
  }
  CHECK_ERROR(InvalidModel, "which has 12", from("data/w.bin", "8"));
  CHECK_ERROR(InvalidModel, "which has 12", from("data/w.bin", "18446744073709551615"));
  CHECK_ERROR(InvalidModel, "offset '-1'", from("data/w.bin", "-1"));
  CHECK_ERROR(FileError, "cannot find its external data 'absent.bin'", from("absent.bin"));
  CHECK_ERROR(FileError, "it is a folder", from("data"));
}

TEST_CASE("an endless Loop can be stopped") {
  const auto model = model_of(R"(g (float x) => (float y) {
    y = Loop(none, none, x) <body = b (int64 i, bool on, float v) => (bool more, float next) {
      next = Cos(v)
      more = Identity(on)
    }>
  })");
  const auto expect_stop = [&] {
    std::stop_source source;
    const std::jthread timer([&] {
      std::this_thread::sleep_for(std::chrono::milliseconds(30));
      source.request_stop();
    });
    const StopScope scope(source.get_token());
    CHECK_THROWS_AS(model(1.0F), Cancelled);
  };
  expect_stop();
  const EagerScope eager;
  expect_stop();
}

TEST_CASE("metadata must be of a known format, and fit the graph") {
  const auto with_metadata = [](const std::string& format) {
    return model_of("g (float[2] x) => (float[2] y) { y = Neg(x) }", 18,
                    "metadata_props { key: 'gyre.variable.0.input' value: 'x' }"
                    "metadata_props { key: 'gyre.format' value: '" +
                        format + "' }");
  };
  CHECK_ERROR(Unsupported, "format '2'", with_metadata("2"));
  CHECK_ERROR(InvalidModel, "'x', which is no input with a value", with_metadata("1"));
}

}  // namespace
}  // namespace gyre::test
