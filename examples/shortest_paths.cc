// Dijkstra's algorithm with imperative control flow. The loop finds its own variables, and compiles as one function.
#include <gyre/gyre.h>

#include <iostream>
#include <limits>

using namespace gyre;

constexpr float no_road = std::numeric_limits<float>::infinity();

// The towns along the shortest route, from `goal` back to `start`. Its length is known only when the program runs.
Tensor route(Tensor roads, Tensor start, Tensor goal) {
  const Shape towns{roads.shape()[0]};
  Tensor distance = full(towns, no_road).at(start).set(0);
  Tensor previous = zeros(towns, i32), settled = zeros(towns, boolean);

  for_(0, towns[0], [&](Tensor) {
    Tensor nearest = astype(argmin(where(settled, no_road, distance)), i32);
    break_if(nearest == goal);
    Tensor through = distance[nearest] + roads[nearest];
    previous = where(through < distance, nearest, previous);
    distance = minimum(distance, through);
    settled = settled.at(nearest).set(true);
  });
  check(distance[goal] < no_road, "no road leads to the goal");

  TensorArray visited(Spec{{}, i32});
  Tensor town = goal;
  while_([&] { return town != start; },
         [&] {
           visited.push_back(town);
           town = previous[town];
         });
  visited.push_back(start);
  return visited.stack();
}

int main() {
  const Tensor from = tensor<int32_t>({6}, {0, 0, 1, 2, 2, 3}), to = tensor<int32_t>({6}, {1, 2, 4, 1, 3, 4});
  const Tensor roads = full({5, 5}, no_road).at(from, to).set(tensor<float>({6}, {9, 2, 1, 3, 4, 7}));

  const Tensor towns = jit(route)(roads, Tensor(0), Tensor(4));
  std::cout << "shortest route: " << towns(Slice{.step = -1}) << "\n";
  return towns.to_vector<int32_t>() == std::vector{4, 1, 2, 0} ? 0 : 1;
}
