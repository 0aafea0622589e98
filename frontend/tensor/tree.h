// Taking the user's trees apart, putting them together again, and saying how two differ.
#pragma once

#include <absl/container/inlined_vector.h>
#include <absl/types/span.h>
#include <gyre/tree.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/location.h"

namespace gyre::frontend {

using detail::Tree;
using Tensors = std::vector<Tensor>;

// Equal for two trees of one C++ type just if they agree in what it covers. Typical keys need no allocation.
using Key = absl::InlinedVector<uint64_t, 64>;

void append(Key& key, const detail::HostValue& value);

// Covers all but the tensors.
Key structure_of(Tree tree);

// The tree's own tensors, in order. They may be written only if the tree was made from a mutable object.
using Leaves = absl::InlinedVector<Tensor*, 8>;
Leaves leaves_of(Tree tree);

Tensors tensors_of(Tree tree);
void refill(Tree tree, absl::Span<const Tensor> tensors);

// A tree in words: a line for each tensor, host value and container.
struct Part {
  std::string path;
  std::string text;
  bool is_tensor = false;
};
using Outline = std::vector<Part>;

// Paths start with `root`. An undefined tensor is a TraceError that gives its path.
Outline outline_of(Tree tree, std::string_view root, rt::Location where = {});

std::string path_of_tensor(const Outline& outline, size_t position);

// "path: old, then new" for each part that differs.
std::vector<std::string> differences(const Outline& before, const Outline& after);

// Collects the tensors whose types are not as they must be, to name them all in one error.
class Mismatches {
 public:
  // Notes nothing if the types may turn out equal.
  void compare(const Spec& expected, const Spec& got, const auto& describe) {
    if (!fits(expected, got)) add(expected, got, describe());
  }
  void add(const Spec& expected, const Spec& got, const std::string& what);
  // Throws ShapeError if a shape differs, else DTypeError if a dtype does.
  void raise(std::string_view construct, std::string_view problem, std::string_view remedy, rt::Location where) const;

  static bool fits(const Spec& expected, const Spec& got);

 private:
  std::vector<std::string> lines_;
  bool has_shape_ = false;
};

// The form of a tree, which later ones must keep.
class Mold {
 public:
  // How errors word a difference.
  struct Wording {
    std::string_view construct;
    std::string_view root;
    std::string_view problem;
    std::string_view remedy;
    rt::Location where;
  };

  Mold(Tree tree, const Wording& wording);

  // Lets a tensor take any shape that the invariant accepts, which its present one must be.
  void loosen(size_t position, const Shape& invariant);

  const std::vector<Spec>& types() const { return types_; }
  void check(Tree tree) const;

 private:
  Wording wording_;
  Key structure_;
  Outline outline_;
  std::vector<Spec> types_;
};

}  // namespace gyre::frontend
