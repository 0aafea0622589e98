// From a TensorProto to a tensor. Nothing is allocated before the data is known to be there.
#pragma once

#include <onnx/onnx_pb.h>

#include "onnx/document.h"

namespace gyre::onnx {

class TensorDecoder {
 public:
  // `path` is the file that holds the messages, and so says where external data may be. What Gyre lacks goes to
  // `lacks`.
  TensorDecoder(const std::filesystem::path& path, std::set<std::string>& lacks) : path_(path), lacks_(lacks) {}

  // Undefined if something is lacking.
  Tensor tensor(const ::onnx::TensorProto& proto);
  std::optional<DType> dtype(int64_t code);
  bool has_rank(int rank);

 private:
  std::string external_data(const ::onnx::TensorProto& proto, uint64_t needed);
  std::filesystem::path external_file(const std::string& location, const std::string& name) const;

  const std::filesystem::path& path_;
  std::set<std::string>& lacks_;
  std::map<std::filesystem::path, uint64_t> bytes_read_;
};

}  // namespace gyre::onnx
