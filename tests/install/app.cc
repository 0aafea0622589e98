// A user's program: compiles two functions, checks their results, and says how they ran.
#include <gyre/gyre.h>

#include <iostream>

int main() {
  using gyre::Tensor;
  auto power =
      gyre::jit([](Tensor x) { return gyre::for_loop(1, 5, [&](Tensor, Tensor product) { return product * x; }, x); });
  auto total = gyre::jit([](Tensor x) { return gyre::sum(x); });

  const Tensor x = gyre::full({9}, 2.0f);
  if (total(power(x)).item<float>() != 9 * 32) return 1;
  std::cout << (power.concrete(x).is_native() ? "native" : "interpreted") << "\n";
}
