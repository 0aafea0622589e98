// The loudness of a signal over time. A TensorIterator slides a window along it, and carries a slowly decaying peak.
#include <gyre/gyre.h>

#include <iostream>
#include <vector>

using namespace gyre;

// Takes [channels, samples] and gives [channels, windows].
Tensor envelope(Tensor signal) {
  TensorIterator windows([](const std::vector<Tensor>& ports) {
    const Tensor &window = ports[0], &held = ports[1];
    return std::vector{maximum(sqrt(mean(window * window, 1, /*keep_dims=*/true)), 0.5 * held)};
  });
  windows.sliced_input(signal, {.axis = 1, .stride = 200, .part_size = 400});  // they overlap by half
  windows.merged_input(zeros({signal.shape()[0], 1}, f32), /*from_result=*/0);
  windows.concatenated_output(/*result=*/0, {.axis = 1});
  return windows.run()[0];
}

int main() {
  const Tensor time = arange(1600, f32), tone = sin(time * 0.3);
  const Tensor steady_and_burst = stack({tone, where(time < 400, tone, 0)});

  const Tensor loudness = jit(envelope)(steady_and_burst);
  std::cout << loudness << "\n";
  return all(abs(loudness[0] - 0.707) < 0.01) && loudness(1, -1) < 0.05 ? 0 : 1;
}
