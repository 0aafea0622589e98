// Tracks a turning vehicle from noisy ranges to three beacons. The filter's Jacobians come from `jacobian`, so the
// models are written once, and the whole track is one compiled loop.
#include <gyre/gyre.h>

#include <iostream>

using namespace gyre;

namespace {

constexpr double time_step = 0.1, range_noise = 0.3;

// The state is x, y, heading, speed and rate of turn.
Tensor drive(const Tensor& state) {
  const Tensor heading = state[2], speed = state[3];
  return state + time_step * stack({speed * cos(heading), speed * sin(heading), state[4], 0.0, 0.0});
}

Tensor ranges(const Tensor& state) {
  const Tensor beacons = tensor<double>({3, 2}, {-30, -10, 30, -10, 0, 50});
  return linalg::norm(beacons - state(Slice{0, 2}), 1);
}

struct Belief {
  Tensor mean, covariance;
};

std::pair<Belief, Tensor> update(const Belief& last, const Tensor& measured) {
  const Tensor f = jacobian(drive)(last.mean), predicted = drive(last.mean);
  const Tensor spread = matmul(matmul(f, last.covariance), transpose(f)) + 1e-6 * eye(5, f64);
  const Tensor h = jacobian(ranges)(predicted), seen = matmul(h, spread);
  const Tensor gain =
      transpose(linalg::solve(matmul(seen, transpose(h)) + range_noise * range_noise * eye(3, f64), seen));
  const Tensor mean = predicted + matmul(gain, measured - ranges(predicted));
  return {{mean, spread - matmul(gain, seen)}, mean};
}

}  // namespace

int main() {
  constexpr int steps = 600;
  const auto advance = [](const Tensor& state, const Tensor&) { return std::pair{drive(state), drive(state)}; };
  const Tensor truth = scan(advance, tensor({0.0, 0.0, 0.0, 3.0, 0.2}), arange(steps)).second;
  const Tensor measured = vmap(ranges)(truth) + range_noise * random_normal({steps, 3}, 7, f64);

  const auto track = jit([](const Tensor& all) {
    return scan(update, Belief{tensor({1.0, -1.0, 0.3, 2.0, 0.0}), eye(5, f64)}, all).second;
  });
  const Tensor estimates = track(measured);
  const double error = mean(linalg::norm((estimates - truth)(Slice{100}, Slice{0, 2}), 1)).item<double>();
  std::cout << "speed and rate of turn: " << estimates(-1, Slice{3}) << "\nmean error of the position: " << error
            << '\n';
  return error < range_noise / 2 ? 0 : 1;
}
