#include "frontend/function/arguments.h"

#include <fmt/format.h>

#include "frontend/trace/trace.h"
#include "runtime/faults.h"

namespace gyre::frontend {

[[gnu::always_inline]] inline void Arguments::add_type(const Spec& type) {
  key_.push_back(static_cast<uint64_t>(type.shape.rank()) << 8 | static_cast<uint64_t>(type.dtype));
  for (const int64_t size : type.shape) key_.push_back(static_cast<uint64_t>(size));
}

void Arguments::tensor(const Tensor& tensor, const detail::Path* /*path*/) {
  const rt::Array::Header* header = detail::Access::header(tensor);
  if (header == nullptr) return add_without_elements(tensor);
  elements_.push_back(header->data);
  add_type(header->type);
}

[[gnu::noinline]] void Arguments::add_without_elements(const Tensor& tensor) {
  if (!tensor.is_defined()) outline_of(tree_, "args");  // raises the error, with the tensor's path
  if (not_concrete_ == nullptr) not_concrete_ = &tensor;
  add_type(tensor.spec());
}

void Arguments::throw_not_concrete() const { throw_unusable(detail::Access::get(*not_concrete_), {}); }

std::vector<Spec> Arguments::types() const {
  std::vector<Spec> types;
  for (const Tensor* leaf : leaves_of(tree_)) types.push_back(leaf->spec());
  return types;
}

void check_arguments(Tree arguments, absl::Span<const Spec> expected, std::string_view function,
                     std::string_view what) {
  const Leaves leaves = leaves_of(arguments);
  if (leaves.size() != expected.size()) {
    throw ValueError(rt::error_message(
        function, fmt::format("{} has {} tensors, but the arguments have {}", what, expected.size(), leaves.size()),
        {}));
  }
  Mismatches mismatches;
  for (size_t i = 0; i < leaves.size(); ++i) {
    const Spec& got = leaves[i]->spec();
    if (got.dtype == expected[i].dtype && expected[i].shape.accepts(got.shape)) continue;
    mismatches.add(expected[i], got, path_of_tensor(outline_of(arguments, "args"), i));
  }
  mismatches.raise(function, fmt::format("{} and then the arguments have different types", what),
                   "Pass tensors that fit", {});
}

}  // namespace gyre::frontend
