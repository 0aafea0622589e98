// Usage: run_model FOLDER STEPS. Times FOLDER/model.onnx on FOLDER/input_N.npy, for models.py.
//
// A run is STEPS calls, each of which takes the outputs of the one before as its first inputs. The last outputs go to
// FOLDER/output_N.npy, and the figures to standard output.
#include <fmt/format.h>
#include <gyre/gyre.h>
#include <gyre/npy.h>
#include <gyre/onnx.h>
#include <sys/resource.h>

#include <algorithm>
#include <chrono>
#include <optional>
#include <string>
#include <vector>

namespace {

double milliseconds_of(gyre::Callback<void()> work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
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
  double best = second;
  for (double spent = second; spent < 1000;) {
    const double time = milliseconds_of(run);
    best = std::min(best, time);
    spent += time;
  }
  for (size_t i = 0; i < outputs.size(); ++i) gyre::save_npy(outputs[i], folder / fmt::format("output_{}.npy", i));
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  fmt::print(R"({{"load": {}, "first": {}, "second": {}, "best": {}, "compiles": {}, "peak_mb": {}}})", load, first,
             second, best, model->stats().compiles, usage.ru_maxrss / 1024);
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
