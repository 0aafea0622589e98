// The core programs that loop.
#include <cmath>

#include "bench/programs/cells.h"
#include "bench/programs/workload.h"

namespace bench {

using namespace gyre;

namespace {

Tensor ema(Tensor x) {
  auto step = [](Tensor h, Tensor xt) {
    h = 0.9 * h + 0.1 * xt;
    return std::pair{h, h};
  };
  return scan(step, zeros({x.shape()[1]}, f32), x).second;
}

Tensor rk4(Tensor s0, Tensor steps) {
  auto f = [](Tensor s) {
    return stack({10 * (s[1] - s[0]), s[0] * (14 - s[2]) - s[1], s[0] * s[1] - 8.0 / 3 * s[2]});
  };
  auto step = [&](Tensor, Tensor s) {
    const double dt = 1e-4;
    Tensor k1 = f(s), k2 = f(s + dt / 2 * k1), k3 = f(s + dt / 2 * k2), k4 = f(s + dt * k3);
    return s + dt / 6 * (k1 + 2 * k2 + 2 * k3 + k4);
  };
  return for_loop(0, steps, step, s0);
}

Tensor kalman(Tensor z, Tensor f, Tensor h, Tensor q, Tensor r) {
  struct Belief {
    Tensor x, p;
  };
  auto step = [&](Belief b, Tensor zt) {
    Tensor x = matmul(f, b.x), p = matmul(matmul(f, b.p), transpose(f)) + q;
    Tensor k = kalman_gain(p, h, r);
    x += matmul(k, zt - matmul(h, x));
    return std::pair{Belief{x, p - matmul(k, matmul(h, p))}, x};
  };
  return scan(step, Belief{zeros({4}, f32), eye(4, f32)}, z).second;
}

Tensor lstm(Tensor x, Tensor w, Tensor u, Tensor b) {
  auto step = [&](LstmState s, Tensor xt) {
    s = lstm_cell(s, xt, w, u, b);
    return std::pair{s, s.h};
  };
  Tensor zero = zeros({x.shape()[1], u.shape()[0]}, f32);
  return scan(step, LstmState{zero, zero}, x).second;
}

Tensor viterbi(Tensor obs, Tensor trans, Tensor emit) {
  auto forward = [&](Tensor score, Tensor o) {
    Tensor paths = expand_dims(score, 1) + trans;
    return std::pair{max(paths, 0) + emit[o], astype(argmax(paths, 0), i32)};
  };
  auto [score, back] = scan(forward, zeros({trans.shape()[0]}, f32), obs);
  auto backward = [](Tensor s, Tensor row) { return std::pair{row[s], s}; };
  return scan(backward, astype(argmax(score), i32), back, {.reverse = true}).second;
}

Tensor decode(Tensor embed, Tensor u, Tensor out, Tensor stop) {
  struct State {
    Tensor n, token, h, tokens;
  };
  auto body = [&](State s) {
    Tensor h = tanh(embed[s.token] + matmul(s.h, u));
    Tensor token = astype(argmax(matmul(h, out)), i32);
    return State{s.n + 1, token, h, s.tokens.at(s.n).set(token)};
  };
  State start{0, 0, zeros({u.shape()[0]}, f32), zeros({512}, i32)};
  return while_loop([&](State s) { return (s.n < 512) & (s.token != stop); }, body, start).tokens;
}

struct Solver {
  Tensor n, x, change;
};

Tensor newton(Tensor m, Tensor e) {
  auto body = [&](Solver s) {
    Tensor step = (s.x - e * sin(s.x) - m) / (1 - e * cos(s.x));
    return Solver{s.n + 1, s.x - step, max(abs(step))};
  };
  return while_loop([](Solver s) { return (s.n < 50) & (s.change > 1e-4); }, body, Solver{0, m, 1.0f}).x;
}

Tensor jacobi(Tensor u) {
  auto body = [](Solver s) {
    const Slice low{0, -2}, mid{1, -1}, high{2};
    Tensor inner = 0.25 * (s.x(low, mid) + s.x(high, mid) + s.x(mid, low) + s.x(mid, high));
    return Solver{s.n + 1, s.x.at(mid, mid).set(inner), max(abs(inner - s.x(mid, mid)))};
  };
  return while_loop([](Solver s) { return (s.n < 5000) & (s.change > 1e-4); }, body, Solver{0, u, 1.0f}).x;
}

Tensor mandelbrot(Tensor re, Tensor im) {
  struct Orbit {
    Tensor n, x, y;
  };
  auto point = [](Tensor cr, Tensor ci) {
    auto alive = [](Orbit s) { return (s.n < 200) & (s.x * s.x + s.y * s.y <= 4); };
    auto body = [&](Orbit s) { return Orbit{s.n + 1, s.x * s.x - s.y * s.y + cr, 2 * s.x * s.y + ci}; };
    return while_loop(alive, body, Orbit{0, 0.0f, 0.0f}).n;
  };
  return vmap(point)(re, im);
}

Tensors kalman_inputs(Random& random) {
  const Tensor constant_velocity = eye(4, f32).at(0, 2).set(0.1).at(1, 3).set(0.1);
  return {cumsum(random.normal({10'000, 2}, 0.1), 0), constant_velocity, eye(4, f32)(Slice{0, 2}), eye(4, f32) * 0.01,
          eye(2, f32) * 0.5};
}

Tensors lstm_inputs(Random& random, int steps, int batch, int features, int hidden) {
  return {random.normal({steps, batch, features}), random.normal({features, 4 * hidden}, 1 / std::sqrt(features)),
          random.normal({hidden, 4 * hidden}, 1 / std::sqrt(hidden)), random.normal({4 * hidden}, 0.1)};
}

Tensors viterbi_inputs(Random& random) {
  return {random.integers({4000}, 0, 100), log(random.distributions({32, 32})),
          transpose(log(random.distributions({32, 100})))};
}

Tensors decode_inputs(Random& random) {
  return {random.normal({256, 64}), random.normal({64, 64}, 0.05), random.normal({64, 256}, 0.125), Tensor(-1)};
}

Tensors mandelbrot_inputs(Random&) {
  const Tensor pixel = arange(256 * 256);
  const Tensor column = astype(pixel % 256, f32), row = astype(floor_divide(pixel, 256), f32);
  return {column * (2.6 / 255) - 2, row * (2.4 / 255) - 1.2};
}

}  // namespace

std::vector<Workload> loop_workloads() {
  return {
      {"core", "ema", spread(ema), [](Random& r) { return Tensors{r.normal({100'000, 8})}; }},
      {"core", "rk4", spread(rk4), [](Random&) { return Tensors{tensor<double>({3}, {1, 0, 0.5}), Tensor(100'000)}; }},
      {"core", "kalman", spread(kalman), kalman_inputs},
      {"core", "lstm_stream", spread(lstm), [](Random& r) { return lstm_inputs(r, 2048, 1, 8, 32); }},
      {"core", "lstm_batch", spread(lstm), [](Random& r) { return lstm_inputs(r, 128, 16, 64, 128); }},
      {"core", "viterbi", spread(viterbi), viterbi_inputs},
      {"core", "decode", spread(decode), decode_inputs},
      {"core", "newton", spread(newton),
       [](Random& r) { return Tensors{r.uniform({4096}, 0, 6.28), r.uniform({4096}, 0, 0.8)}; }},
      {"core", "jacobi", spread(jacobi), [](Random&) { return Tensors{zeros({66, 66}, f32).at(0).set(1)}; }},
      {"core", "mandelbrot", spread(mandelbrot), mandelbrot_inputs},
  };
}

}  // namespace bench
