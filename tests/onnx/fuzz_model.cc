// Any bytes are refused, or load and then run or raise, eagerly and compiled. An InternalError counts as a crash.
#include <gyre/gyre.h>
#include <gyre/onnx.h>

#include <condition_variable>
#include <mutex>
#include <thread>

#include "tests/onnx/fuzz_file.h"

namespace {

using namespace gyre;

// A valid model may loop for ever, so `work` is stopped after a while.
void attempt(Callback<void()> work) {
  std::stop_source source;
  const std::jthread timer([&](std::stop_token is_done) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any().wait_for(lock, is_done, std::chrono::milliseconds(200), [] { return false; });
    source.request_stop();
  });
  const StopScope scope(source.get_token());
  try {
    work();
  } catch (const InternalError&) {
    throw;
  } catch (const Error&) {
    return;
  }
}

std::vector<Tensor> small_inputs(const onnx::Model& model) {
  std::vector<Tensor> inputs;
  for (const onnx::Port& port : model.inputs()) {
    Shape shape;
    for (const int64_t size : port.shape.value_or(Shape{2})) shape.push_back(size == any_dim ? 2 : size);
    if (shape.elements() > 4096) throw LimitError("too large to be worth running");
    inputs.push_back(ones(shape, *port.dtype));
  }
  return inputs;
}

}  // namespace

extern "C" [[gnu::visibility("default")]] int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {  // NOLINT
  attempt([&] {
    const onnx::Model model = onnx::load(file_holding(data, size));
    const std::vector<Tensor> inputs = small_inputs(model);
    attempt([&] { model(inputs); });
    const EagerScope eager;
    model(inputs);
  });
  return 0;
}
