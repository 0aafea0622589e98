// Signal processing, state-space and recurrent models, at awkward sizes.
#include "bench/programs/workload.h"

namespace bench {

using namespace gyre;

namespace {

// A second-order IIR filter on each channel, in transposed direct form II.
Tensor biquad(Tensor x, Tensor b, Tensor a) {
  struct Delay {
    Tensor first, second;
  };
  auto step = [&](Delay z, Tensor xt) {
    Tensor y = b[0] * xt + z.first;
    return std::pair{Delay{b[1] * xt - a[0] * y + z.second, b[2] * xt - a[1] * y}, y};
  };
  Tensor zero = zeros({x.shape()[1]}, f32);
  return scan(step, Delay{zero, zero}, x).second;
}

// A normalised least-mean-squares filter of 13 taps learns to predict `wanted` from `x`. Gives its errors.
Tensor nlms(Tensor x, Tensor wanted) {
  struct Filter {
    Tensor weights, window;
  };
  struct Sample {
    Tensor x, wanted;
  };
  auto step = [](Filter s, Sample now) {
    Tensor window = concatenate({expand_dims(now.x, 0), s.window(Slice{0, -1})});
    Tensor error = now.wanted - sum(s.weights * window);
    return std::pair{Filter{s.weights + 0.5 * error / (1e-3 + sum(window * window)) * window, window}, error};
  };
  return scan(step, Filter{zeros({13}, f32), zeros({13}, f32)}, Sample{x, wanted}).second;
}

Tensor gru(Tensor x, Tensor w, Tensor u, Tensor b) {
  auto step = [&](Tensor h, Tensor xt) {
    Tensors input = split(matmul(xt, w) + b, 3, -1), hidden = split(matmul(h, u), 3, -1);
    Tensor reset = sigmoid(input[0] + hidden[0]), keep = sigmoid(input[1] + hidden[1]);
    h = (1 - keep) * tanh(input[2] + reset * hidden[2]) + keep * h;
    return std::pair{h, h};
  };
  return scan(step, zeros({x.shape()[1], u.shape()[0]}, f32), x).second;
}

// The recurrence of a selective state-space layer.
Tensor selective_scan(Tensor x, Tensor dt, Tensor b, Tensor c, Tensor a) {
  struct Token {
    Tensor x, dt, b, c;
  };
  auto step = [&](Tensor h, Token t) {
    h = exp(expand_dims(t.dt, 1) * a) * h + expand_dims(t.dt * t.x, 1) * t.b;
    return std::pair{h, matmul(h, t.c)};
  };
  return scan(step, zeros(a.shape(), f32), Token{x, dt, b, c}).second;
}

// The forward algorithm of a hidden Markov model. Gives each observation's log-likelihood.
Tensor hmm_forward(Tensor obs, Tensor trans, Tensor emit) {
  auto step = [&](Tensor belief, Tensor o) {
    Tensor joint = matmul(belief, trans) * emit[o], evidence = sum(joint);
    return std::pair{joint / evidence, log(evidence)};
  };
  const int64_t states = trans.shape()[0];
  return scan(step, full({states}, 1.0 / states), obs).second;
}

Tensors biquad_inputs(Random& random) {
  return {random.normal({48'001, 3}), random.uniform({3, 3}, 0.1, 0.4), random.uniform({2, 3}, -0.4, 0.4)};
}

Tensors nlms_inputs(Random& random) {
  const Tensor x = random.normal({20'003});
  return {x(Slice{2}), 0.7 * x(Slice{2}) - 0.4 * x(Slice{0, -2}) + random.normal({20'001}, 0.1)};
}

Tensors gru_inputs(Random& random) {
  return {random.normal({1001, 3, 13}), random.normal({13, 150}, 0.28), random.normal({50, 150}, 0.14),
          random.normal({150}, 0.1)};
}

Tensors selective_scan_inputs(Random& random) {
  return {random.normal({1001, 50}), random.uniform({1001, 50}, 0.01, 0.1), random.normal({1001, 13}),
          random.normal({1001, 13}), random.uniform({50, 13}, -13, -1)};
}

Tensors hmm_forward_inputs(Random& random) {
  return {random.integers({10'001}, 0, 50), random.distributions({13, 13}, f64),
          transpose(random.distributions({13, 50}, f64))};
}

}  // namespace

std::vector<Workload> sequence_workloads() {
  return {
      {"varied", "biquad", spread(biquad), biquad_inputs},
      {"varied", "nlms", spread(nlms), nlms_inputs},
      {"varied", "gru", spread(gru), gru_inputs},
      {"varied", "selective_scan", spread(selective_scan), selective_scan_inputs},
      {"varied", "hmm_forward", spread(hmm_forward), hmm_forward_inputs},
  };
}

}  // namespace bench
