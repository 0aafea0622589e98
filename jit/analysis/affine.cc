#include "jit/analysis/affine.h"

#include <absl/numeric/int128.h>

#include <algorithm>
#include <limits>
#include <utility>

#include "jit/analysis/coordinates.h"
#include "jit/analysis/domain.h"

namespace gyre::compiler {
namespace {

int64_t wrapping_multiply_add(int64_t a, int64_t b, int64_t c) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) * static_cast<uint64_t>(b) + static_cast<uint64_t>(c));
}

template <class Terms>
void add_terms(Terms& terms, const Terms& others, int64_t factor) {
  for (const auto [id, stride] : others) {
    auto* at = std::ranges::lower_bound(terms, id, {}, &Term::id);
    if (at == terms.end() || at->id != id) at = terms.insert(at, {id, 0});
    at->stride = wrapping_multiply_add(stride, factor, at->stride);
    if (at->stride == 0) terms.erase(at);
  }
}

int64_t stride_among(absl::Span<const Term> terms, int id) {
  const auto* found = std::ranges::find(terms, id, &Term::id);
  return found == terms.end() ? 0 : found->stride;
}

Index scaled(const Index& index, int64_t factor) {
  Index product;
  product.add(index, factor);
  return product;
}

// With each axis replaced by an index over other axes.
Index along_other_axes(const Index& index, absl::FunctionRef<Index(int axis)> replacement) {
  Index moved{index.constant, {}, index.values};
  for (const auto [axis, stride] : index.axes) moved.add(replacement(axis), stride);
  return moved;
}

bool surely_fits_i32(const Index& index, absl::FunctionRef<int64_t(int)> extent) {
  absl::int128 low = index.constant, high = low;
  for (const auto [axis, stride] : index.axes) (stride < 0 ? low : high) += absl::int128{stride} * (extent(axis) - 1);
  return index.values.empty() && low >= std::numeric_limits<int32_t>::min() &&
         high <= std::numeric_limits<int32_t>::max();
}

}  // namespace

bool Index::is_modest() const {
  constexpr int64_t max_stride = int64_t{1} << 22, max_constant = int64_t{1} << 36;
  const auto is_short = [](const Term& term) { return -max_stride <= term.stride && term.stride <= max_stride; };
  return -max_constant <= constant && constant <= max_constant && std::ranges::all_of(axes, is_short) &&
         std::ranges::all_of(values, is_short);
}

int64_t Index::stride_of(int axis) const { return stride_among(axes, axis); }

int64_t Index::factor_of(Value value) const { return stride_among(values, static_cast<int>(value)); }

void Index::add(const Index& other, int64_t factor) {
  constant = wrapping_multiply_add(other.constant, factor, constant);
  add_terms(axes, other.axes, factor);
  add_terms(values, other.values, factor);
}

Index Index::with(Value value, const Index& replacement) const {
  Index result = *this;
  result.add(replacement - of(value), factor_of(value));
  return result;
}

Index operator+(Index a, const Index& b) {
  a.add(b, 1);
  return a;
}

Index operator-(Index a, const Index& b) {
  a.add(b, -1);
  return a;
}

Index operator+(Index a, int64_t number) { return std::move(a) + Index::number(number); }

bool may_be_linear(Op op) { return op == Op::add || op == Op::sub || op == Op::mul || op == Op::neg || op == Op::cast; }

std::optional<Index> linear_result(Op op, const Index& first, const Index& last,
                                   absl::FunctionRef<int64_t(int)> extent) {
  switch (op) {
    case Op::add:
      return first + last;
    case Op::sub:
      return first - last;
    case Op::neg:
      return scaled(first, -1);
    case Op::mul:
      if (first.is_constant()) return scaled(last, first.constant);
      return last.is_constant() ? std::optional(scaled(first, last.constant)) : std::nullopt;
    case Op::cast:
      return surely_fits_i32(first, extent) ? std::optional(first) : std::nullopt;
    default:
      return std::nullopt;
  }
}

// Along each axis in turn, from the last: every element is a fixed step past the one before.
std::optional<Index> linear_literal(const rt::Array& literal) {
  constexpr int64_t max_inspected = 4096;  // compile time must not grow with a constant's size
  if (!is_index_dtype(literal.dtype()) || literal.size() == 0 || literal.size() > max_inspected) return std::nullopt;
  const auto element = [&](int64_t i) {
    return static_cast<uint64_t>(literal.dtype() == i32 ? literal.data<int32_t>()[i] : literal.data<int64_t>()[i]);
  };
  const Shape& shape = literal.shape();
  Index linear = Index::number(static_cast<int64_t>(element(0)));
  int64_t stride = 1;
  for (int axis = shape.rank() - 1; axis >= 0; stride *= shape[axis--]) {
    if (shape[axis] == 1) continue;
    const uint64_t step = element(stride) - element(0);
    for (int64_t i = stride; i < stride * shape[axis]; ++i) {
      if (element(i) - element(i - stride) != step) return std::nullopt;
    }
    linear.add(Index::along(axis), static_cast<int64_t>(step));
  }
  return linear;
}

AffineValues AffineValues::of(const rt::Graph& graph) {
  AffineValues values(graph);
  for_each_node(graph.body, [&](const Node& node) { values.visit(node); });
  return values;
}

void AffineValues::visit(const Node& node) {
  if (node.results.size() != 1 || !is_index_dtype(graph_.dtype(node.result()))) return;
  if (graph_.shape(node.result()).elements() == 0) return;
  // Long sums are no addresses, and would make the analysis quadratic.
  constexpr size_t max_terms = 8;
  std::optional<Index> index = index_of(node);
  if (index && index->values.size() <= max_terms) set(node.result(), std::move(*index));
}

std::optional<Index> AffineValues::operator[](Value value) const {
  if (known_[value] != nullptr) return *known_[value];
  const auto& [shape, dtype] = graph_.type(value);
  return is_index_dtype(dtype) && shape.elements() == 1 ? std::optional(Index::of(value)) : std::nullopt;
}

std::optional<Index> AffineValues::broadcast(Value value, int rank) const {
  std::optional<Index> index = (*this)[value];
  if (index) {
    for (Term& term : index->axes) term.id += rank - graph_.shape(value).rank();
  }
  return index;
}

// No index has a term for an axis of size 1.
std::optional<Index> AffineValues::index_of(const Node& node) const {
  const Shape& shape = graph_.shape(node.result());
  if (node.op == Op::constant) return linear_literal(node.get<rt::Literal>().array);
  if (node.op == Op::iota) return shape[0] == 1 ? Index{} : Index::along(0);
  if (node.op == Op::resize && node.operands.size() == 2 && shape.elements() > 1) return (*this)[node.operands[0]];
  if (is_view(node.op) || node.op == Op::gather) return of_view(node);
  if (!may_be_linear(node.op)) return std::nullopt;
  const std::optional<Index> first = broadcast(node.operands.front(), shape.rank());
  const std::optional<Index> last = first ? broadcast(node.operands.back(), shape.rank()) : std::nullopt;
  return last ? linear_result(node.op, *first, *last, [&](int axis) { return shape[axis]; }) : std::nullopt;
}

std::optional<Index> AffineValues::of_view(const Node& node) const {
  const Shape& from = graph_.shape(node.operands[0]);
  const Shape& to = graph_.shape(node.result());
  if (node.op == Op::broadcast) return broadcast(node.operands[0], to.rank());
  std::optional<Index> index = (*this)[node.operands[0]];
  if (!index) return std::nullopt;
  if (node.op == Op::gather) {  // a view of a ramp, if its indices are linear and in range
    if (from.rank() != 1 || node.get<rt::Indexing>().bounds != rt::Bounds::proven) return std::nullopt;
    const std::optional<Index> at = (*this)[node.operands[1]];
    if (!at || graph_.dtype(node.operands[1]) != i64) return std::nullopt;
    return along_other_axes(*index, [&](int) { return *at; });
  }
  if (index->axes.empty()) return index;
  if (node.op == Op::reshape && !only_splits_axes(from, to)) return std::nullopt;
  Coordinates at;
  for (int axis = 0; axis < to.rank(); ++axis) at.push_back(to[axis] == 1 ? Index{} : Index::along(axis));
  const Coordinates own = through_view(graph_, node, at);
  return along_other_axes(*index, [&](int axis) { return own[axis]; });
}

}  // namespace gyre::compiler
