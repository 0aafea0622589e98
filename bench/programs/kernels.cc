// Single ops on large tensors, to measure the eager kernels.
#include "bench/programs/workload.h"

namespace bench {

using namespace gyre;

namespace {

// Every kernel takes two matrices, a row and some row numbers.
Workload kernel(const std::string& name, Tensor (*function)(Tensor, Tensor, Tensor, Tensor)) {
  return {"kernels", name, spread(function), [](Random& r) {
            return Tensors{r.normal({500, 500}), r.uniform({500, 500}, 0.5, 2), r.normal({500}),
                           r.integers({500}, 0, 500)};
          }};
}

}  // namespace

std::vector<Workload> kernel_workloads() {
  return {
      kernel("add", [](Tensor a, Tensor b, Tensor, Tensor) { return a + b; }),
      kernel("scale_rows", [](Tensor a, Tensor, Tensor row, Tensor) { return a * row; }),
      kernel("where", [](Tensor a, Tensor b, Tensor, Tensor) { return where(a > b, a, b); }),
      kernel("cast", [](Tensor a, Tensor, Tensor, Tensor) { return astype(a, i32); }),
      kernel("exp", [](Tensor a, Tensor, Tensor, Tensor) { return exp(a); }),
      kernel("log", [](Tensor, Tensor b, Tensor, Tensor) { return log(b); }),
      kernel("tanh", [](Tensor a, Tensor, Tensor, Tensor) { return tanh(a); }),
      kernel("sin", [](Tensor a, Tensor, Tensor, Tensor) { return sin(a); }),
      kernel("sum_inner", [](Tensor a, Tensor, Tensor, Tensor) { return sum(a, 1); }),
      kernel("sum_outer", [](Tensor a, Tensor, Tensor, Tensor) { return sum(a, 0); }),
      kernel("max_inner", [](Tensor a, Tensor, Tensor, Tensor) { return max(a, 1); }),
      kernel("argmax_inner", [](Tensor a, Tensor, Tensor, Tensor) { return argmax(a, 1); }),
      kernel("cumsum", [](Tensor a, Tensor, Tensor, Tensor) { return cumsum(a, 1); }),
      kernel("transpose", [](Tensor a, Tensor, Tensor, Tensor) { return transpose(a); }),
      kernel("concatenate", [](Tensor a, Tensor b, Tensor, Tensor) { return concatenate({a, b}, 1); }),
      kernel("take_rows", [](Tensor a, Tensor, Tensor, Tensor rows) { return a[rows]; }),
      kernel("matvec", [](Tensor a, Tensor, Tensor row, Tensor) { return matmul(a, row); }),
      kernel("matmul", [](Tensor a, Tensor b, Tensor, Tensor) { return matmul(a, b); }),
  };
}

}  // namespace bench
