// What the ONNX tests share.
//
// Their files go to a temporary folder, or stay in the one that GYRE_KEEP_FILES names. There they seed the fuzzers, and
// peers.py gives the saved functions to ONNX Runtime.
#pragma once

#include <doctest/doctest.h>
#include <gyre/gyre.h>
#include <gyre/npy.h>
#include <gyre/onnx.h>

#include <filesystem>
#include <source_location>
#include <string>
#include <vector>

#include "tests/error_text.h"
#include "tests/onnx/text_model.h"

namespace gyre::test {

using Tensors = std::vector<Tensor>;
using Where = std::source_location;

inline Tensor floats(const Shape& shape, const std::vector<float>& values) { return tensor(shape, values); }
inline Tensor longs(const Shape& shape, const std::vector<int64_t>& values) { return tensor(shape, values); }
inline Tensor one_to_six() { return floats({2, 3}, {1, 2, 3, 4, 5, 6}); }

std::filesystem::path new_folder(const std::string& stem = "files");
std::filesystem::path file_with(const std::string& bytes, const std::filesystem::path& path);
std::string bytes_in(const std::filesystem::path& path);

std::filesystem::path model_file(const std::string& graph, int opset = 18, const std::string& extra = "");
onnx::Model model_of(const std::string& graph, int opset = 18, const std::string& extra = "");

void expect_close(const Tensors& got, const Tensors& wanted, double tolerance = 1e-5, Where where = Where::current());

// Eagerly, freshly compiled, and from the cache.
void expect_outputs(const onnx::Model& model, const Tensors& inputs, const Tensors& wanted,
                    Where where = Where::current());

// Saves the function and loads it again. `wanted` is what it gives for the inputs.
onnx::Model saved_and_loaded(const ConcreteFunctionBase& function, const Tensors& inputs, const Tensors& wanted);

}  // namespace gyre::test
