#include "tests/onnx/support.h"

#include <fmt/format.h>
#include <gyre/fmt.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <random>
#include <sstream>

namespace gyre::test {
namespace {

namespace fs = std::filesystem;

struct RootFolder {
  const char* kept = std::getenv("GYRE_KEEP_FILES");
  fs::path path = kept != nullptr ? kept : fs::temp_directory_path() / fmt::format("gyre-{}", std::random_device()());

  ~RootFolder() {
    if (kept == nullptr) remove_all(path);
  }
};

bool is_close(const Tensor& got, const Tensor& wanted, double tolerance) {
  if (got.spec() != wanted.spec()) return false;
  if (!is_float(got.dtype())) return all(astype(got, i64) == astype(wanted, i64)).item<bool>();
  const Tensor a = astype(got, f64), b = astype(wanted, f64);
  const Tensor is_near = isfinite(b) & (abs(a - b) <= tolerance * (1 + abs(b)));
  return all((a == b) | (isnan(a) & isnan(b)) | is_near).item<bool>();
}

}  // namespace

fs::path new_folder(const std::string& stem) {
  static const RootFolder root;
  static int number = 0;
  fs::path folder;
  do {
    folder = root.path / fmt::format("{}_{}", stem, ++number);
  } while (!create_directories(folder));
  return folder;
}

fs::path file_with(const std::string& bytes, const fs::path& path) {
  std::ofstream(path, std::ios::binary) << bytes;
  return path;
}

std::string bytes_in(const fs::path& path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  return bytes.str();
}

fs::path model_file(const std::string& graph, int opset, const std::string& extra) {
  return file_with(serialise_model(graph, opset, extra), new_folder() / "model.onnx");
}

onnx::Model model_of(const std::string& graph, int opset, const std::string& extra) {
  return onnx::load(model_file(graph, opset, extra));
}

void expect_close(const Tensors& got, const Tensors& wanted, double tolerance, Where where) {
  INFO("from line ", where.line());
  REQUIRE(got.size() == wanted.size());
  for (size_t i = 0; i < got.size(); ++i) {
    CHECK_MESSAGE(is_close(got[i], wanted[i], tolerance),
                  fmt::format("output {} is {} {}, not {} {}", i, got[i].spec(), got[i], wanted[i].spec(), wanted[i]));
  }
}

void expect_outputs(const onnx::Model& model, const Tensors& inputs, const Tensors& wanted, Where where) {
  {
    INFO("eagerly");
    const EagerScope eager;
    expect_close(model(inputs), wanted, 1e-5, where);
  }
  expect_close(model(inputs), wanted, 1e-5, where);
  const int64_t compiles = model.stats().compiles;
  expect_close(model(inputs), wanted, 1e-5, where);
  CHECK(model.stats().compiles == compiles);
}

onnx::Model saved_and_loaded(const ConcreteFunctionBase& function, const Tensors& inputs, const Tensors& wanted) {
  const fs::path folder = new_folder("saved_" + fs::path(function.name()).filename().string());
  onnx::save(function, folder / "model.onnx");
  for (size_t i = 0; i < inputs.size(); ++i) save_npy(inputs[i], folder / fmt::format("input_{}.npy", i));
  for (size_t i = 0; i < wanted.size(); ++i) save_npy(wanted[i], folder / fmt::format("output_{}.npy", i));
  return onnx::load(folder / "model.onnx");
}

}  // namespace gyre::test
