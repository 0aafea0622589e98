#include "onnx/value.h"

#include <gyre/gyre.h>

#include <algorithm>
#include <numeric>

namespace gyre::onnx {

std::vector<Term> terms_of(const Value& value) {
  if (!value.terms.empty()) return value.terms;
  std::vector<Term> terms;
  if (value.tensor.is_traced()) {
    terms.assign(value.tensor.size(), Term::of({}));
  } else {
    for (const int64_t element : to_integers(value.tensor)) terms.push_back({element});
  }
  return terms;
}

Value with_terms(const Tensor& traced, Sources sources, std::vector<Term> terms) {
  if (!std::ranges::all_of(terms, &Term::is_known)) return {traced, sources, std::move(terms)};
  Integers elements(terms.size());
  std::ranges::transform(terms, elements.begin(), &Term::offset);
  return {tensor(traced.partial_shape(), elements)};
}

Integers counting(int64_t first, int64_t end) {
  Integers numbers(end - first);
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

Integers to_integers(const Tensor& concrete) {
  return precompute(concrete, [&] { return astype(concrete, i64); }).to_vector<int64_t>();
}

Tensors tensors_of(const Values& values) {
  Tensors tensors;
  tensors.reserve(values.size());
  for (const Value& value : values) tensors.push_back(value.tensor);
  return tensors;
}

Values values_of(const Tensors& tensors, Sources sources) {
  Values values;
  values.reserve(tensors.size());
  for (const Tensor& tensor : tensors) values.push_back({tensor, sources});
  return values;
}

std::vector<Spec> specs_of(const Tensors& tensors) {
  std::vector<Spec> specs(tensors.size());
  std::ranges::transform(tensors, specs.begin(), &Tensor::spec);
  return specs;
}

std::pair<Tensors, Tensors> cut(const Tensors& tensors, size_t count) {
  const auto middle = tensors.begin() + static_cast<ptrdiff_t>(count);
  return {Tensors(tensors.begin(), middle), Tensors(middle, tensors.end())};
}

std::optional<Shape> common_shape(Shape a, const Shape& b) {
  if (a.rank() != b.rank()) return std::nullopt;
  for (int axis = 0; axis < a.rank(); ++axis) a[axis] = a[axis] == b[axis] ? a[axis] : any_dim;
  return a;
}

Size size_along(const Tensor& x, int axis) {
  if (const int64_t size = x.partial_shape()[axis]; size != any_dim) return {size};
  return {.owner = x, .axis = axis < 0 ? axis + x.rank() : axis};
}

Sizes sizes_of(const Tensor& x) {
  Sizes sizes;
  for (int axis = 0; axis < x.rank(); ++axis) sizes.push_back(size_along(x, axis));
  return sizes;
}

Size size_across(const Tensor& x, int first, int last) {
  if (const int64_t size = x.partial_shape().slice(first, last).elements(); size != any_dim) return {size};
  if (last == first + 1) return size_along(x, first);
  // Only the shape of this tensor is used, so it is never computed.
  const Sizes sizes = sizes_of(x);
  return size_along(flatten(bridge::broadcast_to(false, absl::MakeSpan(sizes).subspan(first, last - first))), 0);
}

Size size_from(const Tensor& count) {
  if (!count.is_traced()) return {std::max<int64_t>(to_integers(count).at(0), 0)};
  return size_along(arange(maximum(count, 0), i64), 0);
}

Size size_from(const Value& shape, int64_t i) {
  const Term term = terms_of(shape).at(i);
  if (term.is_known()) return {term.offset};
  if (term.is_size()) return term.unknown->size;
  return size_from(flatten(shape.tensor)[i]);
}

Tensor positions(const Size& size) {
  return size.owner.is_defined() ? arange_like(size.owner, size.axis, i64) : arange(size.number, i64);
}

Tensor slice_along(const Tensor& x, int axis, const Slice& slice) {
  std::vector<Index> indices(axis, Slice{});
  indices.emplace_back(slice);
  return x(indices);
}

std::optional<int64_t> distance_between(const Term& from, const Term& to) {
  int64_t distance = 0;
  const bool move_together = from.scale == to.scale && (from.is_known() || from.unknown == to.unknown);
  return move_together && !__builtin_sub_overflow(to.offset, from.offset, &distance) ? std::optional(distance)
                                                                                     : std::nullopt;
}

Tensor split_axis(const Tensor& x, int axis, int64_t outer, int64_t inner) {
  Sizes sizes = sizes_of(x);
  const int64_t size = sizes[axis].number, given = std::max(outer, inner);
  if (given < 1 || (size != any_dim && size % given != 0))
    refuse<ShapeError>("{} does not divide axis {} of {}", given, axis, x.spec());
  const Size rest = {size == any_dim ? any_dim : size / given};
  sizes[axis] = outer == any_dim ? rest : Size{outer};
  sizes.insert(sizes.begin() + axis + 1, inner == any_dim ? rest : Size{inner});
  return bridge::reshape_to(x, sizes);
}

Tensor merge_axes(const Tensor& x, int axis) {
  Sizes sizes = sizes_of(x);
  sizes[axis] = size_across(x, axis, axis + 2);
  sizes.erase(sizes.begin() + axis + 1);
  return bridge::reshape_to(x, sizes);
}

Tensor precompute(const Tensor& operand, Callback<Tensor()> compute) {
  return operand.is_traced() ? compute() : bridge::precomputed(compute);
}

Tensor widened(const Tensor& x) {
  if (!is_narrow(x.dtype())) return x;
  return precompute(x, [&] { return astype(x, is_float(x.dtype()) ? f32 : i32); });
}

}  // namespace gyre::onnx
