// Solvers and simulations in double precision, at awkward sizes.
#include "bench/programs/workload.h"

namespace bench {

using namespace gyre;

namespace {

Tensor conjugate_gradient(Tensor a, Tensor b) {
  struct Search {
    Tensor n, x, residual, direction, norm;
  };
  auto body = [&](Search s) {
    Tensor turned = matmul(a, s.direction), length = s.norm / sum(s.direction * turned);
    Tensor residual = s.residual - length * turned, norm = sum(residual * residual);
    return Search{s.n + 1, s.x + length * s.direction, residual, residual + norm / s.norm * s.direction, norm};
  };
  Search start{0, zeros(b.shape(), f64), b, b, sum(b * b)};
  return while_loop([](Search s) { return (s.n < 1000) & (s.norm > 1e-20); }, body, start).x;
}

// The Thomas algorithm, on one system for each column.
Tensor tridiagonal(Tensor lower, Tensor diagonal, Tensor upper, Tensor rhs) {
  struct Row {
    Tensor lower, diagonal, upper, rhs;
  };
  struct Reduced {
    Tensor upper, rhs;
  };
  auto eliminate = [](Reduced above, Row row) {
    Tensor pivot = row.diagonal - row.lower * above.upper;
    Reduced reduced{row.upper / pivot, (row.rhs - row.lower * above.rhs) / pivot};
    return std::pair{reduced, reduced};
  };
  auto substitute = [](Tensor below, Reduced row) {
    Tensor x = row.rhs - row.upper * below;
    return std::pair{x, x};
  };
  Tensor zero = zeros({rhs.shape()[1]}, f64);
  Reduced rows = scan(eliminate, Reduced{zero, zero}, Row{lower, diagonal, upper, rhs}).second;
  return scan(substitute, zero, rows, {.reverse = true}).second;
}

// Softened gravity, integrated by the symplectic Euler method.
Tensor nbody(Tensor position, Tensor velocity, Tensor mass) {
  struct Bodies {
    Tensor position, velocity;
  };
  auto step = [&](Tensor, Bodies s) {
    const double dt = 1e-3;
    Tensor apart = expand_dims(s.position, 0) - expand_dims(s.position, 1);
    Tensor squared = sum(apart * apart, 2) + 0.01;
    Tensor moving = s.velocity + dt * sum(apart * expand_dims(mass / (squared * sqrt(squared)), 2), 1);
    return Bodies{s.position + dt * moving, moving};
  };
  return for_loop(0, 1001, step, Bodies{position, velocity}).position;
}

// Lloyd's algorithm.
Tensor kmeans(Tensor points, Tensor start) {
  auto step = [&](Tensor, Tensor centres) {
    Tensor apart = expand_dims(points, 1) - centres;
    Tensor nearest = argmin(sum(apart * apart, 2), 1);
    Tensor totals = zeros(centres.shape(), f64).at(nearest).add(points);
    Tensor counts = zeros({centres.shape()[0]}, f64).at(nearest).add(1);
    return totals / expand_dims(maximum(counts, 1), 1);
  };
  return for_loop(0, 20, step, start);
}

Tensors conjugate_gradient_inputs(Random& random) {
  const Tensor root = random.normal({101, 101}, 0.1, f64);
  return {matmul(root, transpose(root)) + 0.01 * eye(101, f64), random.normal({101}, 1, f64)};
}

Tensors tridiagonal_inputs(Random& random) {
  const Shape shape{1001, 13};
  return {random.uniform(shape, -1, 1, f64), random.uniform(shape, 3, 4, f64), random.uniform(shape, -1, 1, f64),
          random.normal(shape, 1, f64)};
}

Tensors nbody_inputs(Random& random) {
  return {random.normal({13, 3}, 1, f64), random.normal({13, 3}, 0.1, f64), random.uniform({13}, 0.1, 0.3, f64)};
}

Tensors kmeans_inputs(Random& random) {
  const Tensor points = random.normal({1001, 3}, 1, f64);
  return {points, points(Slice{0, 13})};
}

}  // namespace

std::vector<Workload> solver_workloads() {
  return {
      {"varied", "conjugate_gradient", spread(conjugate_gradient), conjugate_gradient_inputs},
      {"varied", "tridiagonal", spread(tridiagonal), tridiagonal_inputs},
      {"varied", "nbody", spread(nbody), nbody_inputs},
      {"varied", "kmeans", spread(kmeans), kmeans_inputs},
  };
}

}  // namespace bench
