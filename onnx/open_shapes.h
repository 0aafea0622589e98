// Decides which of a model's calls share a trace.
//
// The first shapes are traced as they are, so that all arithmetic on them is done while tracing. A model that meets
// others is traced with any_dim for the sizes that have changed so far, and then compiles as any function with a
// signature does: a logarithmic number of times for ever new lengths, and exactly for one that stays.
#pragma once

#include <vector>

#include "onnx/document.h"

namespace gyre::onnx {

class OpenShapes {
 public:
  // Null if these arguments get a trace of their own. Otherwise the types that cover them, which only ever widen.
  const std::vector<Spec>* signature_for(const Tensors& arguments);

 private:
  std::vector<Spec> first_;
  std::vector<Spec> signature_;
};

}  // namespace gyre::onnx
