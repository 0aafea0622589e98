// From a TensorProto to a tensor. Nothing is allocated before the data is known to be there.
#pragma once

#include <onnx/onnx_pb.h>

#include <istream>

#include "onnx/document.h"

namespace gyre::onnx {

class TensorDecoder {
 public:
  // `file` holds the messages, and its `path` says where external data may be. What Gyre lacks goes to `lacks`.
  TensorDecoder(const std::filesystem::path& path, std::istream& file, std::set<std::string>& lacks)
      : path_(path), file_(file), lacks_(lacks) {}

  // Undefined if something is lacking.
  Tensor tensor(const ::onnx::TensorProto& proto);
  std::optional<DType> dtype(int64_t code);
  bool has_rank(int rank);

 private:
  Tensor external_data(const ::onnx::TensorProto& proto, const Spec& type, uint64_t needed);
  std::filesystem::path external_file(const std::string& location, const std::string& name) const;

  const std::filesystem::path& path_;
  std::istream& file_;
  std::set<std::string>& lacks_;
  std::map<std::filesystem::path, uint64_t> bytes_read_;
};

}  // namespace gyre::onnx
