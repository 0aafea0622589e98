#include "onnx/tensor_decoder.h"

#include <absl/strings/numbers.h>

#include <algorithm>
#include <cstring>
#include <fstream>

#include "frontend/bridge.h"
#include "onnx/skim.h"

namespace gyre::onnx {
namespace {

namespace fs = std::filesystem;
namespace pb = ::onnx;

// Tensors may share external data, but a small model must not be able to fill the memory with copies of it.
constexpr uint64_t max_reads_of_a_file = 8;

bool is_inside(const fs::path& file, const fs::path& folder) {
  return !folder.empty() && std::ranges::mismatch(folder, file).in1 == folder.end();
}

// The typed fields hold narrow elements in the low bytes of wider ones.
template <class Field>
std::string packed(const Field& field, size_t width) {
  std::string bytes(field.size() * width, '\0');
  for (int i = 0; i < field.size(); ++i) std::memcpy(&bytes[i * width], &field[i], width);
  return bytes;
}

}  // namespace

Tensor TensorDecoder::tensor(const pb::TensorProto& proto) {
  if (proto.data_type() == pb::TensorProto::UNDEFINED)
    refuse("tensor {} has no element type", quoted_text(proto.name()));
  if (proto.has_segment()) lacks_.insert("segmented tensors");
  const std::optional<DType> element = dtype(proto.data_type());
  if (!element || proto.has_segment() || !has_rank(proto.dims_size())) return {};
  Spec type{{}, *element};
  uint64_t needed = size_of(type.dtype);
  for (const int64_t size : proto.dims()) {
    if (size < 0) refuse("tensor {} has the negative size {}", quoted_text(proto.name()), size);
    if (__builtin_mul_overflow(needed, std::max<int64_t>(size, 1), &needed))
      refuse("tensor {} is past the size limit", quoted_text(proto.name()));
    type.shape.push_back(size);
  }
  if (type.shape.elements() == 0) needed = 0;
  const auto from = [&](std::string_view bytes) {
    if (bytes.size() != needed) {
      refuse("tensor {} is {} and needs {} bytes, but has {}", quoted_text(proto.name()), type, needed, bytes.size());
    }
    return copy_from(bytes.data(), type.shape, type.dtype);
  };
  if (proto.data_location() == pb::TensorProto::EXTERNAL) return external_data(proto, type, needed);
  if (proto.has_raw_data()) return from(proto.raw_data());
  if (type.dtype == f32) return from(packed(proto.float_data(), 4));
  if (type.dtype == f64) return from(packed(proto.double_data(), 8));
  if (type.dtype == i64) return from(packed(proto.int64_data(), 8));
  if (type.dtype == u32 || type.dtype == u64) return from(packed(proto.uint64_data(), size_of(type.dtype)));
  return from(packed(proto.int32_data(), size_of(type.dtype)));
}

std::optional<DType> TensorDecoder::dtype(int64_t code) {
  const std::optional<DType> result = dtype_of_code(code);
  if (!result) lacks_.insert(name_of_code(code) + " tensors");
  return result;
}

bool TensorDecoder::has_rank(int rank) {
  if (rank > max_rank) lacks_.insert(fmt::format("tensors of more than {} axes", max_rank));
  return rank <= max_rank;
}

Tensor TensorDecoder::external_data(const pb::TensorProto& proto, const Spec& type, uint64_t needed) {
  const std::string name = quoted_text(proto.name());
  std::string location;
  bool is_own = false;
  uint64_t offset = 0, length = needed;
  for (const auto& entry : proto.external_data()) {
    if (entry.key() == "location") location = entry.value();
    is_own |= entry.key() == own_file_key;
    uint64_t* number = entry.key() == "offset" ? &offset : entry.key() == "length" ? &length : nullptr;
    if (number != nullptr && !absl::SimpleAtoi(entry.value(), number)) {
      refuse("the external data of tensor {} has the {} {}", name, entry.key(), quoted_text(entry.value()));
    }
  }
  if (is_own) location = path_.filename().string();
  const fs::path file = is_own ? path_ : external_file(location, name);
  const uint64_t size = frontend::size_of_file(file);
  if (length != needed || offset > size || length > size - offset) {
    refuse("tensor {} needs {} bytes, but names {} at offset {} of {}, which has {}", name, needed, length, offset,
           quoted_text(location), size);
  }
  bytes_read_[file] += length;
  if (bytes_read_[file] / max_reads_of_a_file > size) {
    refuse<LimitError>("its tensors read {} more than {} times over", quoted_text(location), max_reads_of_a_file);
  }
  return bridge::filled_by(type, [&](char* elements) {
    std::ifstream other;
    if (!is_own) other.open(file, std::ios::binary);
    std::istream& source = is_own ? file_ : other;
    if (!source.seekg(static_cast<std::streamoff>(offset)).read(elements, static_cast<std::streamsize>(length)))
      refuse<FileError>("cannot read the data of tensor {} from {}", name, quoted_text(location));
  });
}

fs::path TensorDecoder::external_file(const std::string& location, const std::string& name) const {
  const fs::path relative = fs::path(location).lexically_normal();
  if (!relative.empty() && relative.is_relative() && *relative.begin() != ".." &&
      location.find('\0') == std::string::npos) {
    std::error_code error;
    const fs::path folder = fs::absolute(path_, error).parent_path();
    fs::path file = fs::canonical(folder / relative, error);
    if (error) refuse<FileError>("cannot find its external data {}: {}", quoted_text(location), error.message());
    // Download caches link both the model and its data to files in one other folder.
    if (is_inside(file, fs::canonical(folder, error)) || is_inside(file, fs::canonical(path_, error).parent_path())) {
      return file;
    }
  }
  refuse("the data of tensor {} is at {}, outside the model's folder", name, quoted_text(location));
}

std::optional<DType> dtype_of_code(int64_t code) {
  const auto* found = std::ranges::find(type_codes, code);
  return found == type_codes.end() ? std::nullopt : std::optional(static_cast<DType>(found - type_codes.begin()));
}

std::string name_of_code(int64_t code) {
  static const std::map<int64_t, std::string> names = {
      {8, "string"},          {14, "complex64"},  {15, "complex128"},     {17, "float8e4m3fn"},
      {18, "float8e4m3fnuz"}, {19, "float8e5m2"}, {20, "float8e5m2fnuz"}, {21, "uint4"},
      {22, "int4"},           {23, "float4e2m1"}, {24, "float8e8m0"}};
  return names.contains(code) ? names.at(code) : fmt::format("type {}", code);
}

}  // namespace gyre::onnx
