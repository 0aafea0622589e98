// NumPy's .npz files: zip archives with a NAME.npy for each array.
#pragma once

#include <gyre/onnx.h>

#include <filesystem>

namespace gyre::cli {

onnx::NamedTensors load_npz(const std::filesystem::path& path);

// Uncompressed, as by numpy.savez. The file is replaced atomically.
void save_npz(const onnx::NamedTensors& arrays, const std::filesystem::path& path);

}  // namespace gyre::cli
