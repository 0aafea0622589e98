#include "onnx/open_shapes.h"

#include <algorithm>

#include "onnx/value.h"

namespace gyre::onnx {

const std::vector<Spec>* OpenShapes::signature_for(const Tensors& arguments) {
  if (first_.empty()) first_ = signature_ = specs_of(arguments);
  const auto rank_of = [](const Spec& type) { return type.shape.rank(); };
  if (std::ranges::equal(arguments, first_, {}, &Tensor::spec) ||
      !std::ranges::equal(arguments, first_, {}, &Tensor::rank, rank_of))
    return nullptr;
  for (size_t i = 0; i < arguments.size(); ++i)
    signature_[i].shape = *common_shape(signature_[i].shape, arguments[i].partial_shape());
  return &signature_;
}

}  // namespace gyre::onnx
