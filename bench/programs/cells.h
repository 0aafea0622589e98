// Steps that the functional and the other spellings of a program share.
#pragma once

#include <gyre/gyre.h>

#include <vector>

namespace bench {

using gyre::Tensor;

// For two observed values.
inline Tensor kalman_gain(const Tensor& p, const Tensor& h, const Tensor& r) {
  Tensor s = matmul(matmul(h, p), transpose(h)) + r;
  Tensor det = s(0, 0) * s(1, 1) - s(0, 1) * s(1, 0);
  Tensor inverse = reshape(gyre::stack({s(1, 1), -s(0, 1), -s(1, 0), s(0, 0)}), {2, 2}) / det;
  return matmul(matmul(p, transpose(h)), inverse);
}

struct LstmState {
  Tensor h, c;
};

inline LstmState lstm_cell(const LstmState& s, const Tensor& x, const Tensor& w, const Tensor& u, const Tensor& b) {
  std::vector<Tensor> gate = split(matmul(x, w) + matmul(s.h, u) + b, 4, -1);
  Tensor c = sigmoid(gate[1]) * s.c + sigmoid(gate[0]) * tanh(gate[2]);
  return {sigmoid(gate[3]) * tanh(c), c};
}

}  // namespace bench
