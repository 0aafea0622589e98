// Logistic regression that learns from a stream of batches. The weights are a Variable: they live across calls, and
// compiled code updates them in place.
#include <gyre/gyre.h>

#include <iostream>

using namespace gyre;

int main() {
  Variable weights(zeros({3}, f32));

  // One step of gradient descent for each row. Gives the share of rows that it had predicted rightly.
  auto learn = jit([&](Tensor features, Tensor labels) {
    Tensor right = 0;
    for_(0, dim(features, 0), [&](Tensor row) {
      Tensor error = labels[row] - sigmoid(sum(weights.value() * features[row]));
      weights.assign(weights.value() + 0.1 * error * features[row]);
      if_(abs(error) < 0.5, [&] { right += 1; });
    });
    return astype(right, f32) / dim(features, 0);
  });

  const Tensor truth = tensor<float>({3}, {2, -1, 0.5});
  Tensor accuracy;
  for (int batch = 0; batch < 5; ++batch) {
    const Tensor features = random_normal({100, 3}, /*seed=*/batch);
    accuracy = learn(features, astype(matmul(features, truth) > 0, f32));
    std::cout << "accuracy " << accuracy << ", weights " << weights.value() << "\n";
  }
  return accuracy > 0.9 && learn.stats().compiles == 1 ? 0 : 1;
}
