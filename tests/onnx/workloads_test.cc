#include "bench/programs/workload.h"
#include "tests/onnx/support.h"

namespace gyre::test {
namespace {

TEST_CASE("the benchmark programs survive save and load") {
  for (const bench::Workload& workload : bench::workloads()) {
    INFO(workload.name);
    const Tensors inputs = workload.inputs();
    const auto function = jit_of(workload).concrete(inputs);
    const Tensors wanted = {function(inputs)};
    expect_close(saved_and_loaded(function, inputs, wanted)(inputs), wanted, 1e-3);
  }
}

}  // namespace
}  // namespace gyre::test
