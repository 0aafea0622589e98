// A tensor on its way through a model, with what is known about it while tracing.
//
// Operators take shapes as tensors, and need their elements on the host. They get them in the first way that works:
//  1. The tensor is concrete, because nodes with concrete inputs are computed at once.
//  2. It follows from small inputs of the model. Those join the cache key by value, and the model is traced again.
//  3. Its Terms say enough: some elements are known, are sizes of other tensors, or follow a loop's index.
//  4. It depends on data. The result has a length that the compiled code finds as it runs.
#pragma once

#include <gyre/tensor.h>

#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <vector>

#include "frontend/bridge.h"
#include "onnx/document.h"

namespace gyre::onnx {

using bridge::Size;
using Sizes = std::vector<Size>;

// The inputs whose values a traced tensor follows from. Bit i is input i.
using Sources = uint64_t;
// It also depends on something that cannot be part of the cache key.
inline constexpr Sources from_data = Sources{1} << 63;

// Abandons a trace, to start again with these inputs' values.
struct NeedsValues {
  Sources inputs;
};

// The most elements in a tensor that is taken to describe a shape.
inline constexpr int64_t max_shape_elements = 64;

// A computed length past this is refused before anything is made of it.
inline constexpr int64_t max_counted_elements = int64_t{1} << 40;

// An integer that only the running program knows.
struct Unknown {
  Size size = {};                     // if it is one
  std::optional<int64_t> below = {};  // if it is the index of a loop with at most this many trips

  bool is_count() const { return size.owner.is_defined() || below; }
};

// offset + scale * unknown
struct Term {
  int64_t offset = 0;
  int64_t scale = 0;
  std::shared_ptr<const Unknown> unknown = {};

  bool is_known() const { return scale == 0; }
  bool is_size() const { return scale == 1 && offset == 0 && unknown->size.owner.is_defined(); }
  bool is_never_negative() const { return offset >= 0 && (is_known() || (scale > 0 && unknown->is_count())); }
  static Term of(Unknown unknown) { return {0, 1, std::make_shared<const Unknown>(std::move(unknown))}; }
};

// `to` less `from`, if that is known.
std::optional<int64_t> distance_between(const Term& from, const Term& to);

struct Value {
  Tensor tensor;
  Sources sources = from_data;
  std::vector<Term> terms = {};  // of a small, traced, integer tensor: one for each element, or none
};

using Values = std::vector<Value>;

// One for each element of an integer tensor of known size.
std::vector<Term> terms_of(const Value& value);

// The value of an i64 tensor with these terms. It is concrete if they are all known.
Value with_terms(const Tensor& traced, Sources sources, std::vector<Term> terms);

// From `first` up to `end`.
Integers counting(int64_t first, int64_t end);
Integers to_integers(const Tensor& concrete);
Tensors tensors_of(const Values& values);
Values values_of(const Tensors& tensors, Sources sources = from_data);
std::vector<Spec> specs_of(const Tensors& tensors);
// The first `count`, and the rest.
std::pair<Tensors, Tensors> cut(const Tensors& tensors, size_t count);
// With any_dim where the two differ. There is none if their ranks do.
std::optional<Shape> common_shape(Shape a, const Shape& b);

Size size_along(const Tensor& x, int axis);
Sizes sizes_of(const Tensor& x);
// The product of the sizes of the axes from `first` up to `last`.
Size size_across(const Tensor& x, int first, int last);
// The size that an integer scalar gives. A negative one gives zero.
Size size_from(const Tensor& count);
// The size that element i of a shape tensor gives. A known element is taken as it is, even if it is negative.
Size size_from(const Value& shape, int64_t i);
// 0, 1, ... as i64.
Tensor positions(const Size& size);
Tensor slice_along(const Tensor& x, int axis, const Slice& slice);

// Cuts an axis into two. One of their sizes may be any_dim, to be inferred.
Tensor split_axis(const Tensor& x, int axis, int64_t outer, int64_t inner);
// Joins an axis with the next.
Tensor merge_axes(const Tensor& x, int axis);

// What `compute` gives. If `operand` is concrete that is computed now, and not by the compiled code on every call.
Tensor precompute(const Tensor& operand, Callback<Tensor()> compute);

// Arithmetic on narrow dtypes is done in f32 or i32.
Tensor widened(const Tensor& x);

}  // namespace gyre::onnx
