// The core programs that gather.
#include "bench/programs/workload.h"

namespace bench {

using namespace gyre;

namespace {

Tensor forest(Tensor x, Tensor feature, Tensor threshold, Tensor leaf) {
  Tensor tree = expand_dims(arange(feature.shape()[0], i32), 0);
  auto descend = [&](Tensor, Tensor node) {
    Tensor value = take_along_axis(x, feature(tree, node), 1);
    return 2 * node + 1 + astype(value > threshold(tree, node), i32);
  };
  Tensor node = for_loop(0, 8, descend, zeros({x.shape()[0], feature.shape()[0]}, i32));
  return sum(leaf(tree, node - feature.shape()[1]), 1);
}

Tensor gather_tuples(Tensor data, Tensor idx) { return gather_nd(data, idx); }

Tensor embedding_bag(Tensor table, Tensor idx) { return sum(table[idx], 1); }

Tensor bilinear(Tensor image, Tensor y, Tensor x) {
  Tensor i = astype(y, i32), j = astype(x, i32), dy = y - astype(i, f32), dx = x - astype(j, f32);
  Tensor top = image(i, j) * (1 - dx) + image(i, j + 1) * dx;
  Tensor bottom = image(i + 1, j) * (1 - dx) + image(i + 1, j + 1) * dx;
  return top * (1 - dy) + bottom * dy;
}

Tensors forest_inputs(Random& random) {
  const int trees = 100, nodes = 255;
  return {random.normal({2048, 32}), random.integers({trees, nodes}, 0, 32), random.normal({trees, nodes}),
          random.normal({trees, nodes + 1})};
}

Tensors lookup_inputs(Random& random, const Shape& table, const Shape& indices) {
  return {random.normal(table), random.integers(indices, 0, table[0])};
}

Tensors bilinear_inputs(Random& random) {
  return {random.normal({512, 512}), random.uniform({262'144}, 0, 510), random.uniform({262'144}, 0, 510)};
}

}  // namespace

std::vector<Workload> gather_workloads() {
  return {
      {"core", "forest", spread(forest), forest_inputs},
      {"core", "gather_points", spread(gather_tuples),
       [](Random& r) { return lookup_inputs(r, {256, 256}, {262'144, 2}); }},
      {"core", "gather_rows", spread(gather_tuples),
       [](Random& r) { return lookup_inputs(r, {50'000, 64}, {16'384, 1}); }},
      {"core", "embedding_bag", spread(embedding_bag),
       [](Random& r) { return lookup_inputs(r, {50'000, 64}, {2048, 32}); }},
      {"core", "bilinear", spread(bilinear), bilinear_inputs},
  };
}

}  // namespace bench
