// Core programs spelled another way. Each should run as fast as the one that its name begins with.
#include "bench/programs/cells.h"
#include "bench/programs/workload.h"

namespace bench {

using namespace gyre;

namespace {

Tensor decode_imperative(Tensor embed, Tensor u, Tensor out, Tensor stop) {
  Tensor token = 0, h = zeros({u.shape()[0]}, f32), tokens = zeros({512}, i32);
  for_(0, 512, [&](Tensor n) {
    break_if(token == stop);
    h = tanh(embed[token] + matmul(h, u));
    token = astype(argmax(matmul(h, out)), i32);
    tokens = tokens.at(n).set(token);
  });
  return tokens;
}

Tensor kalman_imperative(Tensor z, Tensor f, Tensor h, Tensor q, Tensor r) {
  Tensor x = zeros({4}, f32), p = eye(4, f32), track = zeros({z.shape()[0], 4}, f32);
  for_(0, z.shape()[0], [&](Tensor t) {
    x = matmul(f, x);
    p = matmul(matmul(f, p), transpose(f)) + q;
    Tensor gain = kalman_gain(p, h, r);
    x += matmul(gain, z[t] - matmul(h, x));
    p -= matmul(gain, matmul(h, p));
    track = track.at(t).set(x);
  });
  return track;
}

Tensor lstm_iterator(Tensor x, Tensor w, Tensor u, Tensor b) {
  TensorIterator iterator([&](const Tensors& ports) {
    const LstmState next = lstm_cell({ports[1], ports[2]}, ports[0][0], w, u, b);
    return Tensors{next.h, next.c, expand_dims(next.h, 0)};
  });
  Tensor zero = zeros({x.shape()[1], u.shape()[0]}, f32);
  iterator.sliced_input(x, {.axis = 0});
  iterator.merged_input(zero, 0);
  iterator.merged_input(zero, 1);
  iterator.concatenated_output(2, {.axis = 0});
  return iterator.run()[0];
}

Workload respell(const std::string& original, const std::string& spelling, Program program) {
  return {"spellings", original + "_" + spelling, std::move(program),
          [original](Random& random) { return find_workload(original).make_inputs(random); }};
}

}  // namespace

std::vector<Workload> spelling_workloads() {
  return {
      respell("decode", "imperative", spread(decode_imperative)),
      respell("kalman", "imperative", spread(kalman_imperative)),
      respell("lstm_stream", "iterator", spread(lstm_iterator)),
      respell("lstm_batch", "iterator", spread(lstm_iterator)),
  };
}

}  // namespace bench
