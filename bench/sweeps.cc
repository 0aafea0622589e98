// One small program at many sizes. The rate of work should change smoothly with the size: a dip is a cliff.
#include "bench/programs/workload.h"
#include "bench/suites.h"

namespace bench {
namespace {

using gyre::Shape;
using gyre::Tensor;

struct Problem {
  Shape a, b;
  int64_t work;  // elements, or multiply-adds
};

// About as many elements at each width, few enough to stay in cache.
Problem rows_of(int64_t n) { return {{16'384 / n, n}, {n}, 16'384 / n * n}; }
Problem square_and_vector(int64_t n) { return {{n, n}, {n}, n * n}; }
Problem two_squares(int64_t n) { return {{n, n}, {n, n}, n * n}; }
Problem square_product(int64_t n) { return {{n, n}, {n, n}, n * n * n}; }
Problem trips_of(int64_t n) { return {{n * 1000, 8}, {8}, n * 8000}; }

void sweep(const std::string& name, Problem (*problem_of)(int64_t), Tensor (*program)(Tensor, Tensor)) {
  auto* registered = add_benchmark("sweep/" + name, benchmark::kMicrosecond, [=](benchmark::State& state) {
    const Problem problem = problem_of(state.range(0));
    Random random;
    const Tensor a = random.normal(problem.a), b = random.normal(problem.b);
    auto function = gyre::jit(program);
    time_calls(state, [&] { return function(a, b); });
    state.SetItemsProcessed(state.iterations() * problem.work);
  });
  for (int n : {1, 2, 3, 4, 7, 8, 9, 13, 16, 31, 50, 64, 127, 256, 1001}) registered->Arg(n);
  registered->MinTime(0.05);
}

Tensor smooth(Tensor xs, Tensor start) {
  return scan([](Tensor h, Tensor x) { return std::pair{0.5 * h + x, h}; }, start, xs).second;
}

}  // namespace

void register_sweeps() {
  sweep("broadcast_row", rows_of, [](Tensor a, Tensor row) { return a * row + 1; });
  sweep("sum_inner", rows_of, [](Tensor a, Tensor) { return sum(a, 1); });
  sweep("sum_outer", rows_of, [](Tensor a, Tensor) { return sum(a, 0); });
  sweep("argmax_inner", rows_of, [](Tensor a, Tensor) { return argmax(a, 1); });
  sweep("argmax_outer", rows_of, [](Tensor a, Tensor) { return argmax(a, 0); });
  sweep("softmax", rows_of, [](Tensor a, Tensor) { return softmax(a, 1); });
  sweep("scan_width", rows_of, smooth);
  sweep("scan_thousand_trips", trips_of, smooth);
  sweep("add_transposed", two_squares, [](Tensor a, Tensor b) { return a + transpose(b); });
  sweep("matrix_vector", square_and_vector, [](Tensor a, Tensor v) { return matmul(a, v); });
  sweep("vector_matrix", square_and_vector, [](Tensor a, Tensor v) { return matmul(v, a); });
  sweep("matmul", square_product, [](Tensor a, Tensor b) { return matmul(a, b); });
  sweep("matmul_left_transposed", square_product, [](Tensor a, Tensor b) { return matmul(transpose(a), b); });
  sweep("matmul_right_transposed", square_product, [](Tensor a, Tensor b) { return matmul(a, transpose(b)); });
}

}  // namespace bench
