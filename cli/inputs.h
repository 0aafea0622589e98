// A model's inputs, from the command line.
#pragma once

#include <gyre/callback.h>
#include <gyre/onnx.h>

#include <vector>

#include "cli/commands.h"

namespace gyre::cli {

// Those that --input and --value give.
onnx::NamedTensors given_inputs(const onnx::Model& model, const ModelOptions& options);

// Calls `use` with every input, in order. If it fails, the error says which were made up.
void with_all_inputs(const onnx::Model& model, const ModelOptions& options,
                     Callback<void(const std::vector<Tensor>&)> use);

}  // namespace gyre::cli
