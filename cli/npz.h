// NumPy's .npz files: zip archives with a NAME.npy for each array.
#pragma once

#include <gyre/onnx.h>

#include <filesystem>
#include <string>
#include <vector>

namespace gyre::cli {

// One array is read at a time, since the others may be large, or text or objects that no tensor holds.
std::vector<std::string> names_in_npz(const std::filesystem::path& path);
Tensor load_npz(const std::filesystem::path& path, const std::string& name);

// Uncompressed, as by numpy.savez. The file is replaced atomically.
void save_npz(const onnx::NamedTensors& arrays, const std::filesystem::path& path);

}  // namespace gyre::cli
