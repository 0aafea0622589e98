// Performs a linked model's nodes with Gyre's ops, which compute them or, in a trace, record them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "onnx/document.h"
#include "onnx/value.h"

namespace gyre::onnx {

// One run of a model.
class Evaluator {
 public:
  explicit Evaluator(const Document& document);

  // An input with an undefined tensor takes its default value, if it has one.
  Values run(const Graph& graph, const Values& inputs);

  const Document& document() const { return document_; }

  // Throws if a stop is requested, or if tracing has taken too many steps.
  void spend_step();

 private:
  void run(const Node& node);

  const Document& document_;
  std::vector<std::optional<Value>> values_;  // by slot
  int64_t steps_left_;                        // while tracing
};

// Runs `work`, and gives the message of the Error that the model causes in it, if there is one.
std::optional<std::string> failure_of(Callback<void()> work);

// Throws the current exception again. If it is an Error, its message gets `context` in front.
[[noreturn]] void rethrow_in(std::string_view context);

}  // namespace gyre::onnx
