// Protobuf would hold a copy of every weight while they become tensors. So it is given the message without the
// elements of large tensors, and those are read from the file straight into their places.
#pragma once

#include <cstdint>
#include <istream>
#include <optional>
#include <string>
#include <string_view>

namespace gyre::onnx {

// Among a tensor's external data, this says that it lies in the model's own file.
inline constexpr std::string_view own_file_key = "gyre.own_file";

// The ModelProto in a file of this size. There is none if the file does not hold one.
std::optional<std::string> skim_model(std::istream& file, uint64_t bytes);

}  // namespace gyre::onnx
