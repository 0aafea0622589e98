// A call's arguments, taken apart in one walk and without allocating.
#pragma once

#include <absl/container/inlined_vector.h>
#include <absl/types/span.h>

#include <string_view>
#include <typeinfo>
#include <vector>

#include "frontend/tensor/content.h"
#include "frontend/tensor/tree.h"

namespace gyre::frontend {

class Arguments final : detail::TreeVisitor {
 public:
  // `types` tells apart argument lists whose host values have the same bits.
  Arguments(Tree tree, const std::type_info* types) : tree_(tree) {
    key_.push_back(reinterpret_cast<uintptr_t>(types));
    tree.accept(*this);
  }

  Tree tree() const { return tree_; }
  // The C++ types, the structure, the host values, and each tensor's dtype and shape.
  const Key& key() const { return key_; }
  // Throws TraceError unless every tensor has elements.
  void check_concrete() const {
    if (not_concrete_ != nullptr) throw_not_concrete();
  }
  // The tensors' elements, which the caller's arguments keep alive.
  const void* const* elements() const { return elements_.data(); }

  std::vector<Spec> types() const;

 private:
  void tensor(const Tensor& tensor, const detail::Path* path) override;
  void host(const detail::HostValue& value, const detail::Path* /*path*/) override { append(key_, value); }
  void add_type(const Spec& type);
  void add_without_elements(const Tensor& tensor);
  [[noreturn]] void throw_not_concrete() const;

  Tree tree_;
  Key key_;
  absl::InlinedVector<const void*, 16> elements_;
  const Tensor* not_concrete_ = nullptr;  // the first such tensor
};

// Throws unless the arguments have as many tensors as `expected` and each fits. `what` names the expectation.
void check_arguments(Tree arguments, absl::Span<const Spec> expected, std::string_view function, std::string_view what);

}  // namespace gyre::frontend
