// Usage: run_model FOLDER STEPS. Times FOLDER/model.onnx on FOLDER/input_N.npy, for models.py.
//
// A run is STEPS calls, each of which takes the outputs of the one before as its first inputs. The last outputs go to
// FOLDER/output_N.npy, and the figures to standard output. Then each number on standard input asks for the best
// run of so many milliseconds, so that a rival can take turns with it.
#include <fmt/format.h>
#include <gyre/gyre.h>
#include <gyre/npy.h>
#include <gyre/onnx.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <fstream>
#include <iostream>
#include <optional>
#include <string>
#include <vector>

namespace {

double milliseconds_of(gyre::Callback<void()> work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
}

// Unlike getrusage, this leaves out what the parent process held.
int64_t peak_megabytes() {
  std::ifstream status("/proc/self/status");
  int64_t kilobytes = 0;
  for (std::string word; status >> word;) {
    if (word == "VmHWM:") status >> kilobytes;
  }
  return kilobytes / 1024;
}

void measure(const std::filesystem::path& folder, int steps) {
  std::optional<gyre::onnx::Model> model;
  const double load = milliseconds_of([&] { model = gyre::onnx::load(folder / "model.onnx"); });
  std::vector<gyre::Tensor> inputs, outputs;
  while (inputs.size() < model->inputs().size())
    inputs.push_back(gyre::load_npy(folder / fmt::format("input_{}.npy", inputs.size())));

  const auto run = [&] {
    std::vector<gyre::Tensor> state = inputs;
    outputs = (*model)(state);
    for (int step = 1; step < steps; ++step) {
      std::ranges::move(outputs, state.begin());
      outputs = (*model)(state);
    }
  };
  const double first = milliseconds_of(run), second = milliseconds_of(run);
  for (size_t i = 0; i < outputs.size(); ++i) gyre::save_npy(outputs[i], folder / fmt::format("output_{}.npy", i));
  std::cout << fmt::format(R"({{"load": {}, "first": {}, "second": {}, "compiles": {}, "peak_mb": {}}})", load, first,
                           second, model->stats().compiles, peak_megabytes())
            << '\n';
  for (double round = 0; std::cin >> round;) {
    double best = INFINITY;
    while (round > 0) {
      const double time = milliseconds_of(run);
      best = std::min(best, time);
      round -= time;
    }
    std::cout << best << '\n';
  }
}

}  // namespace

int main(int argc, char** argv) {
  try {
    if (argc != 3) throw gyre::ValueError("usage: run_model FOLDER STEPS");
    measure(argv[1], std::stoi(argv[2]));
    return 0;
  } catch (const std::exception& error) {
    std::fputs(fmt::format("{}\n", error.what()).c_str(), stderr);
    return 1;
  }
}
