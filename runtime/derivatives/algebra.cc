#include "runtime/derivatives/algebra.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <utility>

namespace gyre::rt {

Form Form::of(const Shape& known) {
  Form form;
  for (const int64_t size : known) form.sizes.push_back({size});
  return form;
}

Value Algebra::operator()(Op op, ValueSpan operands, Attributes attributes) {
  const Values results = add({op, Values(operands.begin(), operands.end()), std::move(attributes), where});
  return results.empty() ? Value::none : results.front();
}

Values Algebra::control(Op op, Values operands, Attributes attributes, std::vector<Region> regions) {
  return add({op, std::move(operands), std::move(attributes), where, std::move(regions)});
}

Region Algebra::region(absl::Span<const Type> parameters, Fill fill) {
  const std::optional<int> outer_depth = std::exchange(depth, std::nullopt);
  const Location outer_where = where;
  builder.open_region();
  Values values;
  for (const Type& each : parameters) values.push_back(builder.parameter(each));
  Region filled = builder.close_region(fill(values));
  depth = outer_depth;
  where = outer_where;
  return filled;
}

void Algebra::repeat(Value count, absl::FunctionRef<void(Value)> body) {
  Region trip = region({Type{{}, i64}}, [&](ValueSpan index) {
    body(index[0]);
    return Values();
  });
  control(Op::while_loop, {count}, Loop{}, {std::move(trip)});
}

Value Algebra::fresh(const Type& type) {
  return region({type}, [](ValueSpan) { return Values(); }).parameters.front();
}

Form Algebra::form(Value x) const {
  Form form = Form::of(shape(x));
  for (int axis = 0; axis < rank(x); ++axis) {
    if (form.sizes[axis].number == any_dim) form.sizes[axis] = {.lender = x, .axis = axis};
  }
  return form;
}

std::optional<double> Algebra::known_number(Value x) const {
  const Array* constant = builder.constant_of(x);
  if (constant == nullptr || constant->size() != 1) return std::nullopt;
  if (constant->dtype() == f64) return *constant->data<double>();
  return constant->dtype() == f32 ? std::optional<double>(*constant->data<float>()) : std::nullopt;
}

Value Algebra::integer(int64_t number) { return (*this)(Op::constant, {}, Literal{Array::scalar(number)}); }

Value Algebra::number(double number, Value like) {
  const Array scalar = dtype(like) == f32 ? Array::scalar(static_cast<float>(number)) : Array::scalar(number);
  return cast((*this)(Op::constant, {}, Literal{scalar}), dtype(like));
}

Value Algebra::zeros(const Form& form, DType dtype) {
  return broadcast((*this)(Op::constant, {}, Literal{Array::zeros({{}, dtype})}), form);
}

Value Algebra::uninitialized(const Form& form, DType dtype) { return shaped(Op::uninitialized, {}, form, dtype); }

Value Algebra::count(const Form::Size& size) {
  return size.lender == Value::none ? integer(size.number) : (*this)(Op::dim, {size.lender}, Axis{size.axis});
}

Value Algebra::positions(const Form::Size& size) { return shaped(Op::iota, {}, {{size}}, i64); }

Value Algebra::cast(Value x, DType to) { return dtype(x) == to ? x : (*this)(Op::cast, {x}, NewType{to}); }

Value Algebra::reshape(Value x, const Form& form) {
  return has_form(x, form) ? x : shaped(Op::reshape, {x}, form, dtype(x));
}

Value Algebra::broadcast(Value x, const Form& form) {
  return has_form(x, form) ? x : shaped(Op::broadcast, {x}, form, dtype(x));
}

Value Algebra::with_unit_axes(Value x, uint32_t mask) {
  Form wider = form(x);
  for (; mask != 0; mask &= mask - 1) wider.sizes.insert(wider.sizes.begin() + std::countr_zero(mask), {1});
  return reshape(x, wider);
}

Value Algebra::unswapped(Value x) const {
  const auto found = swapped_from_.find(x);
  return found == swapped_from_.end() ? x : found->second;
}

Value Algebra::swap_last_axes(Value x) {
  if (unswapped(x) != x) return unswapped(x);
  PerAxis<int> axes(static_cast<size_t>(rank(x)));
  std::iota(axes.begin(), axes.end(), 0);
  std::swap(axes.end()[-1], axes.end()[-2]);
  const Value swapped = (*this)(Op::transpose, {x}, Permutation{std::move(axes)});
  swapped_from_[swapped] = x;
  return swapped;
}

Value Algebra::slice(Value x, int axis, const Range& range) {
  Window window{PerAxis<Range>(static_cast<size_t>(rank(x)))};
  window.ranges[axis] = range;
  return (*this)(Op::slice, {x}, std::move(window));
}

Values Algebra::sorted_places(Value x, Value first, Sorting sorting) {
  Values indices;
  for (int axis = 0; axis + 1 < rank(x); ++axis) {
    indices.push_back(with_unit_axes(positions(form(x).sizes[axis]), first_axes(rank(x) - axis - 1) << 1U));
  }
  sorting.gives_positions = true;
  indices.push_back((*this)(Op::sort, {x, first}, sorting));
  return indices;
}

Value Algebra::plus(Value a, Value b) {
  if (a == Value::none || b == Value::none) return a == Value::none ? b : a;
  const Multiple first = as_multiple(a), second = as_multiple(b);
  if (first.factor == -1 && second.factor == -1) return negative(plus(first.base, second.base));
  if (second.factor == -1) return (*this)(Op::sub, {a, second.base});
  return first.factor == -1 ? (*this)(Op::sub, {b, first.base}) : (*this)(Op::add, {a, b});
}

Value Algebra::scaled(Value x, double factor) {
  Multiple multiple = as_multiple(x);
  multiple.factor *= factor;
  if (!std::isnormal(static_cast<float>(multiple.factor))) multiple = {x, factor};
  if (multiple.factor == 1) return multiple.base;
  const Value product = multiple.factor == -1 ? (*this)(Op::neg, {multiple.base})
                                              : (*this)(Op::mul, {multiple.base, number(multiple.factor, x)});
  multiples_[product] = multiple;
  return product;
}

Algebra::Multiple Algebra::as_multiple(Value x) const {
  const auto found = multiples_.find(x);
  return found == multiples_.end() ? Multiple{x, 1} : found->second;
}

Value Algebra::shaped(Op op, Values operands, const Form& form, DType dtype) {
  NewType type{dtype};
  for (const auto& [number, lender, axis] : form.sizes) {
    type.extents.push_back(lender == Value::none ? Extent{number}
                                                 : Extent{any_dim, static_cast<int>(operands.size()), axis});
    if (lender != Value::none) operands.push_back(lender);
  }
  return (*this)(op, operands, std::move(type));
}

bool Algebra::has_form(Value x, const Form& form) const { return this->form(x).sizes == form.sizes; }

}  // namespace gyre::rt
