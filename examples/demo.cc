// One program, run eagerly and compiled: a recurrent network that steps through a sequence.
#include <gyre/gyre.h>

#include <iostream>

using namespace gyre;

Tensor rnn(Tensor inputs, Tensor weights) {
  auto step = [&](Tensor state, Tensor input) {
    state = tanh(matmul(state, weights) + input);
    return std::pair{state, mean(state)};  // the next state, and this step's output
  };
  return scan(step, zeros({16}, f32), inputs).second;
}

int main() {
  const Tensor inputs = random_normal({10'000, 16}, /*seed=*/1);
  const Tensor weights = random_normal({16, 16}, /*seed=*/2) / 8;

  auto compiled = jit(rnn);
  std::cout << "A recurrent network, 10,000 steps\n\n"
            << "eager:    " << rnn(inputs, weights)(Slice{-4}) << "\n"
            << "compiled: " << compiled(inputs, weights)(Slice{-4}) << "\n\n"
            << benchmark(compiled, inputs, weights) << "\n";
}
