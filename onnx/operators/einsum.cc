#include "onnx/operators.h"

namespace gyre::onnx {

Outputs run_einsum(const Call& call) {
  const Tensors operands = call.tensors(0, call.size());
  require_one_dtype(operands);
  return einsum(call.get<std::string>("equation"), operands);
}

}  // namespace gyre::onnx
