#include "jit/nest/formulas.h"

#include <absl/hash/hash.h>

#include <algorithm>
#include <utility>

namespace gyre::compiler {
namespace {

using rt::Op;
using Kind = Expr::Kind;

constexpr int64_t max_inspected_elements = 4096;  // compile time must not grow with a constant's size

int64_t signed_value(DType dtype, uint64_t bits) {
  return dtype == i32 ? static_cast<int32_t>(bits) : static_cast<int64_t>(bits);
}

bool is_same(const Expr& a, const Expr& b) {
  const bool same_check =
      a.check == b.check || (a.op == b.op && rt::compute_alike(a.check->attributes, b.check->attributes));
  return a.kind == b.kind && a.dtype == b.dtype && a.op == b.op && a.operands == b.operands && a.index == b.index &&
         a.place == b.place && a.bits == b.bits && a.loop == b.loop && a.is_unrounded == b.is_unrounded && same_check;
}

}  // namespace

Index flatten(const Coordinates& at, const Shape& shape) {
  Index flat;
  int64_t stride = 1;
  for (int axis = shape.rank() - 1; axis >= 0; stride *= shape[axis--]) flat.add(at[axis], stride);
  return flat;
}

ExprId Formulas::intern(Expr expr) {
  size_t hash = absl::HashOf(expr.op, expr.dtype, expr.operands, expr.place, expr.bits, expr.index.constant, expr.loop);
  for (const Term& term : expr.index.axes) hash = absl::HashOf(hash, term.id, term.stride);
  for (const Term& term : expr.index.values) hash = absl::HashOf(hash, -term.id, term.stride);
  const auto id = static_cast<ExprId>(nest_.exprs.size());
  const auto [known, is_new] = by_hash_.emplace(hash, id);
  if (!is_new && is_same(nest_[known->second], expr)) return known->second;
  nest_.exprs.push_back(std::move(expr));
  return id;
}

ExprId Formulas::constant(DType dtype, uint64_t bits) { return intern({.dtype = dtype, .bits = bits}); }

ExprId Formulas::integer(DType dtype, int64_t number) {
  return constant(dtype, dtype == i64 ? static_cast<uint64_t>(number) : static_cast<uint32_t>(number));
}

ExprId Formulas::apply(Op op, DType dtype, absl::InlinedVector<ExprId, 3> operands, const rt::Node* check) {
  AxisSet axes = 0;
  for (const ExprId operand : operands) axes |= nest_[operand].axes;
  return intern(
      {.kind = Kind::apply, .dtype = dtype, .op = op, .operands = std::move(operands), .check = check, .axes = axes});
}

ExprId Formulas::checked(ExprId value, ExprId check) {
  const AxisSet axes = nest_[value].axes | nest_[check].axes;
  return intern({.kind = Kind::checked, .dtype = nest_[value].dtype, .operands = {value, check}, .axes = axes});
}

ExprId Formulas::unrounded_product(ExprId a, ExprId b) {
  const AxisSet axes = nest_[a].axes | nest_[b].axes;
  return intern({.kind = Kind::apply,
                 .dtype = nest_[a].dtype,
                 .op = Op::mul,
                 .operands = {a, b},
                 .axes = axes,
                 .is_unrounded = true});
}

ExprId Formulas::load(Place& place, Index index) {
  const AxisSet axes = nest_.axes_of(index);
  return intern({.kind = Kind::load, .dtype = place.dtype, .index = std::move(index), .place = &place, .axes = axes});
}

ExprId Formulas::truncate_in_range(ExprId real) {
  return intern({.kind = Kind::truncate, .dtype = i32, .operands = {real}, .axes = nest_[real].axes});
}

std::optional<int64_t> Formulas::integer_of(ExprId id) const {
  const Expr& expr = nest_[id];
  if (expr.kind != Kind::constant || !is_index_dtype(expr.dtype)) return std::nullopt;
  return signed_value(expr.dtype, expr.bits);
}

ExprId Formulas::reduce(Op op, DType dtype, ExprId term, int loop) {
  const size_t before = nest_.exprs.size();
  const ExprId id = intern(
      {.kind = Kind::reduce, .dtype = dtype, .op = op, .operands = {term}, .loop = loop, .axes = set_of(nest_.outer)});
  if (nest_.exprs.size() != before) nest_.loops[loop].reductions.push_back(id);
  return id;
}

ExprId Formulas::value_of(const Index& index, DType dtype) {
  const Index regular{index.constant, index.axes, {}};
  ExprId sum = regular.axes.empty()
                   ? integer(dtype, index.constant)
                   : intern({.kind = Kind::position, .dtype = dtype, .index = regular, .axes = nest_.axes_of(regular)});
  for (const auto [id, stride] : index.values) {
    const ExprId term = nest_[id].dtype == dtype ? id : apply(Op::cast, dtype, {id});
    sum = apply(Op::add, dtype, {sum, apply(Op::mul, dtype, {term, integer(dtype, stride)})});
  }
  return sum;
}

// The passes have shown that the expression does not overflow, so its terms may be regrouped.
Index Formulas::index_of(ExprId id) const { return linear_form(id).value_or(Index::of(id)); }

// Terms that vary with an axis in no regular way stay together: only their sum is known not to be negative.
std::optional<Index> Formulas::linear_form(ExprId id) const {
  const Expr& expr = nest_[id];
  if (!is_index_dtype(expr.dtype)) return std::nullopt;
  if (expr.kind == Kind::constant) return Index::number(signed_value(expr.dtype, expr.bits));
  if (expr.kind == Kind::position) return expr.index;
  std::optional<Index> form;
  if (expr.kind == Kind::apply && may_be_linear(expr.op)) {
    if (const auto known = linear_forms_.find(id); known != linear_forms_.end()) return known->second;
    const std::optional<Index> first = linear_form(expr.operands.front()), last = linear_form(expr.operands.back());
    if (first && last) form = linear_result(expr.op, *first, *last, [&](int axis) { return nest_.axes[axis].extent; });
  }
  if (!form && expr.axes == 0) form = Index::of(id);
  if (expr.kind == Kind::apply) linear_forms_.emplace(id, form);
  return form;
}

std::optional<ExprId> Formulas::regular_element(const rt::Array& literal, const Index& flat, const Coordinates* at) {
  const DType dtype = literal.dtype();
  if (flat.is_constant()) {
    const bool exists = flat.constant >= 0 && flat.constant < literal.size();  // it need not, in code that never runs
    return constant(dtype, exists ? register_bits(literal, flat.constant) : 0);
  }
  if (literal.size() > max_inspected_elements) return std::nullopt;
  const uint64_t first = register_bits(literal, 0);
  int64_t same = 1;
  while (same < literal.size() && register_bits(literal, same) == first) ++same;
  if (same == literal.size()) return constant(dtype, first);
  const std::optional<Index> own = at == nullptr ? std::nullopt : linear_literal(literal);
  if (!own) return std::nullopt;
  Index linear = Index::number(own->constant);
  for (const auto [axis, step] : own->axes) linear.add((*at)[axis], step);
  if (!linear.values.empty()) return std::nullopt;
  return value_of(linear, dtype);
}

}  // namespace gyre::compiler
