// Dynamic programming, graphs and search, at awkward sizes.
#include "bench/programs/workload.h"

namespace bench {

using namespace gyre;

namespace {

// The best total value for each capacity from 0 to 1000.
Tensor knapsack(Tensor weights, Tensor values) {
  Tensor capacity = arange(1001);
  auto offer = [&](Tensor item, Tensor best) {
    Tensor left = capacity - weights[item];
    return where(left >= 0, maximum(best, best[maximum(left, 0)] + values[item]), best);
  };
  return for_loop(0, weights.shape()[0], offer, zeros({1001}, i32));
}

// The Levenshtein distance from `a` to each non-empty prefix of `b`.
Tensor edit_distance(Tensor a, Tensor b) {
  auto next_row = [&](Tensor i, Tensor row) {
    Tensor from_above = minimum(row(Slice{1}) + 1, row(Slice{0, -1}) + astype(b != a[i], i32));
    auto insert = [](Tensor left, Tensor other) {
      Tensor cell = minimum(left + 1, other);
      return std::pair{cell, cell};
    };
    return concatenate({row(Slice{0, 1}) + 1, scan(insert, row[0] + 1, from_above).second});
  };
  return for_loop(0, a.shape()[0], next_row, arange(b.shape()[0] + 1, i32))(Slice{1});
}

Tensor floyd_warshall(Tensor lengths) {
  auto relax = [](Tensor k, Tensor d) { return minimum(d, expand_dims(d(Slice{}, k), 1) + d[k]); };
  return for_loop(0, lengths.shape()[0], relax, lengths);
}

// Ranks that average 1, over a list of edges.
Tensor pagerank(Tensor source, Tensor target, Tensor degree) {
  auto step = [&](Tensor, Tensor rank) {
    return 0.15 + 0.85 * zeros(rank.shape(), f64).at(target).add((rank / degree)[source]);
  };
  return for_loop(0, 50, step, ones(degree.shape(), f64));
}

// For each query, the first position in `sorted` that is not below it.
Tensor binary_search(Tensor sorted, Tensor queries) {
  struct Range {
    Tensor low, high;
  };
  auto search = [&](Tensor query) {
    auto halve = [&](Range r) {
      Tensor middle = floor_divide(r.low + r.high, 2), below = sorted[middle] < query;
      return Range{where(below, middle + 1, r.low), where(below, r.high, middle)};
    };
    return while_loop([](Range r) { return r.low < r.high; }, halve, Range{0, int(sorted.shape()[0])}).low;
  };
  return vmap(search)(queries);
}

Tensors pagerank_inputs(Random& random) {
  const int nodes = 1001, edges = 13'001;
  const Tensor source = random.integers({edges}, 0, nodes);
  return {source, random.integers({edges}, 0, nodes), maximum(zeros({nodes}, f64).at(source).add(1), 1)};
}

Tensors binary_search_inputs(Random& random) {
  return {cumsum(random.uniform({1001}, 0, 2), 0), random.uniform({50'001}, 0, 1001)};
}

}  // namespace

std::vector<Workload> discrete_workloads() {
  return {
      {"varied", "knapsack", spread(knapsack),
       [](Random& r) { return Tensors{r.integers({503}, 1, 50), r.integers({503}, 1, 100)}; }},
      {"varied", "edit_distance", spread(edit_distance),
       [](Random& r) { return Tensors{r.integers({503}, 0, 4), r.integers({1001}, 0, 4)}; }},
      {"varied", "floyd_warshall", spread(floyd_warshall),
       [](Random& r) { return Tensors{r.uniform({101, 101}, 1, 100)}; }},
      {"varied", "pagerank", spread(pagerank), pagerank_inputs},
      {"varied", "binary_search", spread(binary_search), binary_search_inputs},
  };
}

}  // namespace bench
