#include "onnx/open_shapes.h"

#include <algorithm>

#include "onnx/value.h"

namespace gyre::onnx {

const std::vector<Spec>* OpenShapes::signature_for(const Tensors& arguments) {
  constexpr size_t exact_traces = 2;
  const auto is_of = [&](const std::vector<Spec>& types) {
    return std::ranges::equal(arguments, types, {}, &Tensor::spec);
  };
  if (std::ranges::any_of(exact_, is_of)) return nullptr;
  if (exact_.empty()) signature_ = specs_of(arguments);
  if (!std::ranges::equal(arguments, signature_, {}, &Tensor::rank, [](const Spec& type) { return type.shape.rank(); }))
    return nullptr;
  for (size_t i = 0; i < arguments.size(); ++i)
    signature_[i].shape = *common_shape(signature_[i].shape, arguments[i].partial_shape());
  if (exact_.size() == exact_traces) return &signature_;
  exact_.push_back(specs_of(arguments));
  return nullptr;
}

}  // namespace gyre::onnx
