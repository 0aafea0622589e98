// NumPy's .npy files.
#pragma once

#include <gyre/error.h>
#include <gyre/export.h>
#include <gyre/tensor.h>

#include <filesystem>
#include <string>

namespace gyre {

/// Reads a file of format version 1 to 3, in C or Fortran order and in either byte order. Throws FileError if it is
/// damaged, or holds a dtype that Gyre lacks.
GYRE_API Tensor load_npy(const std::filesystem::path& path);

/// Writes a concrete tensor of any dtype but bf16, which NumPy lacks. The file is replaced atomically.
GYRE_API void save_npy(const Tensor& tensor, const std::filesystem::path& path);

/// The tensor in a file with these bytes, such as a member of an .npz archive.
GYRE_API Tensor from_npy_bytes(std::string bytes);
/// The bytes that `save_npy` would write.
GYRE_API std::string to_npy_bytes(const Tensor& tensor);

}  // namespace gyre
