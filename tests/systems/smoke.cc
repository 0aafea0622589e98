// Usage: smoke FILE. Touches each library that Gyre is built on, and leaves in FILE a model that doubles `x`.
#include <dlpack/dlpack.h>
#include <gyre/dlpack.h>
#include <gyre/gyre.h>
#include <gyre/onnx.h>

#include <iostream>

int main(int argc, char** argv) {
  using namespace gyre;
  if (argc != 2) return 2;
  int failures = 0;
  const auto expect = [&](bool holds, const char* what) {
    if (!holds) std::cerr << "FAILED: " << what << '\n', ++failures;
  };

  auto smooth = jit([](const Tensor& x, const Tensor& w) {
    return for_loop(0, 3, [&](const Tensor&, const Tensor& y) { return softmax(matmul(y, w)) + tanh(y); }, x);
  });
  const Tensor x = random_uniform({300, 131}, 1), w = random_normal({131, 131}, 2), compiled = smooth(x, w);
  expect(smooth.concrete(x, w).is_native(), "a loop compiles");
  expect(!smooth.concrete(x, w).assembly().empty(), "its code prints");
  {
    const EagerScope eager;
    expect(all(isclose(compiled, smooth(x, w), 1e-3)).item<bool>(), "it agrees with the eager one");
  }

  DLManagedTensorVersioned* shared = to_dlpack_versioned(x);
#ifdef DLPACK_MAJOR_VERSION
  expect(shared->flags == DLPACK_FLAG_BITMASK_READ_ONLY, "DLPack's own header reads the flag");
#endif
  expect(from_dlpack(shared).raw_data() == x.raw_data(), "DLPack shares");

  auto twice = jit([](const Tensor& v) { return 2 * v; });
  onnx::save(twice.concrete(Spec{{2}, f32}), argv[1], {.input_names = {"x"}, .output_names = {"y"}});
  return failures;
}
