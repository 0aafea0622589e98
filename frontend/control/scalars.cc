#include "frontend/control/scalars.h"

#include <fmt/format.h>
#include <gyre/effects.h>
#include <gyre/elementwise.h>
#include <gyre/function.h>

#include <utility>

#include "frontend/ops/integers.h"
#include "frontend/tensor/apply.h"
#include "frontend/trace/trace.h"
#include "runtime/faults.h"
#include "runtime/format.h"

namespace gyre::frontend {
namespace {

Tensor as_scalar(std::string_view construct, std::string_view role, const Operand& operand, DType dtype) {
  Tensor tensor = to_tensor(operand, dtype);
  if (tensor.rank() == 0) return tensor;
  if (const int64_t size = tensor.partial_shape().elements(); size != 1 && size != any_dim) {
    throw ShapeError(rt::error_message(construct,
                                       fmt::format("{} must have one element, but has shape {}; reduce it{}", role,
                                                   tensor.partial_shape(), dtype == boolean ? " with all or any" : ""),
                                       operand.where()));
  }
  return apply(rt::Op::reshape, {tensor}, rt::NewType::of(dtype, {}), operand.where());
}

// A number takes the dtype of a tensor beside it, if it fits.
bool needs_i64(const Operand& bound, const Operand& other) {
  const bool is_weak = bound.tensor() == nullptr && other.tensor() != nullptr;
  return is_weak ? !std::in_range<int32_t>(bound.number().integer)
                 : size_of(bound.dtype()) == 8 || bound.dtype() == u32;
}

}  // namespace

Tensor as_predicate(std::string_view construct, const Operand& operand) {
  if (operand.dtype() != boolean) {
    throw DTypeError(rt::error_message(
        construct, fmt::format("the condition must be boolean, not {}; compare it with something", operand.dtype()),
        operand.where()));
  }
  return as_scalar(construct, "the condition", operand, boolean);
}

Tensor as_integer(std::string_view construct, std::string_view role, const Operand& operand) {
  if (!is_integer(operand.dtype())) {
    throw DTypeError(rt::error_message(
        construct, fmt::format("{} must be an integer, not {}; convert it with astype", role, operand.dtype()),
        operand.where()));
  }
  return as_scalar(construct, role, {as_signed(operand), operand.where()}, i64);
}

std::optional<int64_t> known_value(const Tensor& scalar) {
  if (is_tracing() && scalar.is_traced()) return std::nullopt;
  return rt::to_integer(to_array(scalar));
}

Tensor trip_limit(std::string_view construct, const Tensor& count, const Tensor& max_iterations, rt::Location where) {
  if (read(max_iterations) == Content()) return count.is_defined() ? count : Tensor(INT64_MAX);
  const Tensor most = as_integer(construct, "max_iterations", {max_iterations, where});
  return count.is_defined() ? apply(rt::Op::min, {count, most}, {}, where) : most;
}

Tensor leading_size(std::string_view construct, Tree rows, std::string_view root, rt::Location where) {
  const auto fail = [&](std::string_view problem) { throw ShapeError(rt::error_message(construct, problem, where)); };
  const auto path = [&](size_t i) { return path_of_tensor(outline_of(rows, root, where), i); };
  const Leaves leaves = leaves_of(rows);
  if (leaves.empty()) fail("there is no tensor to go through; pass arange(n) to count");

  size_t best = 0;  // the first whose size is known, if any is
  for (size_t i = 0; i < leaves.size(); ++i) {
    if (leaves[i]->rank() == 0) fail(fmt::format("{} is a scalar, which has no rows; capture it instead", path(i)));
    const int64_t size = leaves[i]->partial_shape()[0];
    if (leaves[best]->partial_shape()[0] == any_dim && size != any_dim) best = i;
    if (size != any_dim && size != leaves[best]->partial_shape()[0]) {
      fail(fmt::format("the first axes must be equal, but {} is {} and {} is {}", path(best), leaves[best]->spec(),
                       path(i), leaves[i]->spec()));
    }
  }
  Tensor size = dim({*leaves[best], where}, 0);
  for (size_t i = 0; i < leaves.size(); ++i) {
    if (i == best || leaves[i]->partial_shape()[0] != any_dim) continue;
    check({apply(rt::Op::equal, {size, dim({*leaves[i], where}, 0)}), where},
          fmt::format("{}: the first axes of {} and {} must be equal", construct, path(best), path(i)));
  }
  return size;
}

Tensor row_of(const Tensor& rows, const Tensor& index, rt::Location where) {
  return apply(rt::Op::gather, {rows, index}, rt::Indexing{}, where);
}

IntegerRange::IntegerRange(std::string_view construct, const Operand& start, const Operand& stop, const Operand& step)
    : start_(as_integer(construct, "the start", start)),
      step_(as_integer(construct, "the step", step)),
      steps_by_one_(known_value(step_) == 1),
      starts_at_zero_(known_value(start_) == 0),
      dtype_(needs_i64(start, stop) || needs_i64(stop, start) ? i64 : i32),
      count_(as_integer(construct, "the stop", stop)),
      where_(start.where()) {
  if (steps_by_one_) {
    // Clamping first keeps the difference of an empty range from wrapping round to a huge count.
    if (!starts_at_zero_) count_ = maximum(count_, start_) - start_;
    return;
  }
  const std::optional<int64_t> known_step = known_value(step_);
  if (known_step == 0) throw ValueError(rt::error_message(construct, "the step must not be zero", where_));
  if (!known_step) check({step_ != 0, where_}, fmt::format("{}: the step must not be zero", construct));
  const Tensor ascends = step_ > 0;
  const Tensor last = where(ascends, maximum(count_, start_) - 1, minimum(count_, start_) + 1);
  count_ = floor_divide(last - start_, where(step_ == 0, 1, step_)) + 1;
}

Tensor IntegerRange::at(const Tensor& trip) const {
  Tensor element = steps_by_one_ ? trip : apply(rt::Op::mul, {trip, step_}, {}, where_);
  if (!starts_at_zero_) element = apply(rt::Op::add, {element, start_}, {}, where_);
  return to_tensor({element, where_}, dtype_);
}

}  // namespace gyre::frontend
