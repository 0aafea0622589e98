#include "bench/programs/workload.h"
#include "tests/onnx/support.h"

namespace gyre::test {
namespace {

TEST_CASE("the benchmark programs survive save and load") {
  for (const bench::Workload& workload : bench::workloads()) {
    if (workload.suite == "kernels") continue;
    INFO(workload.name);
    const Tensors inputs = workload.inputs();
    const auto function = jit_of(workload).concrete(inputs);
    const Tensors wanted = {function(inputs)};
    expect_close(saved_and_loaded(function, inputs, wanted)(inputs), wanted, 1e-3);
  }
}

TEST_CASE("a loaded model has derivatives, and a gradient can be saved") {
  const auto power = [](const Tensor& x) {
    return for_loop(0, 2, [&](const Tensor&, const Tensor& y) { return y * x; }, x) * stop_gradient(x);
  };
  const Tensor x = floats({2}, {1, 2});
  const auto gradient = grad([&](const Tensor& at) { return sum(power(at)); });
  const Tensors wanted = {floats({2}, {3, 24})};
  expect_close(saved_and_loaded(jit(gradient).concrete(x), {x}, wanted)(x), wanted);

  // The file has no stop_gradient.
  const onnx::Model model = saved_and_loaded(jit(power).concrete(x), {x}, {power(x)});
  const auto through_model = grad([&](const Tensor& at) { return sum(model(at)[0]); });
  expect_close({through_model(x), jit(through_model)(x)}, Tensors(2, floats({2}, {4, 32})));
}

}  // namespace
}  // namespace gyre::test
