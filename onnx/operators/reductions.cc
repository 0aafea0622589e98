// Reductions, and the operators that work along an axis.
#include <algorithm>

#include "onnx/operators.h"

namespace gyre::onnx {
namespace {

using Reduce = Tensor (*)(const Operand&, const Axes&, bool);

Axes reduced_axes(const Call& call) {
  const Integers named = call.list("axes", 1).value_or(Integers());
  return named.empty() && !call.flag("noop_with_empty_axes") ? Axes() : Axes(named);
}

template <Reduce reduce>
Outputs reduction(const Call& call) {
  return astype(reduce(call[0], reduced_axes(call), call.flag("keepdims", true)), call[0].dtype());
}

template <bool is_max>
Outputs reduce_to_extreme(const Call& call) {
  return extreme(call, is_max, reduced_axes(call), call.flag("keepdims", true));
}

// Integers do not pass through floats, which would round them.
Tensor exact_mean(const Operand& x, const Axes& axes, bool keep) {
  if (is_float(x.dtype())) return mean(x, axes, keep);
  return divide(sum(astype(x, i64), axes, keep), maximum(sum(ones_like(x, i64), axes, keep), 1));
}

Tensor sum_of_magnitudes(const Operand& x, const Axes& axes, bool keep) { return sum(abs(x), axes, keep); }
Tensor log_of_sum(const Operand& x, const Axes& axes, bool keep) { return log(sum(x, axes, keep)); }
Tensor sum_of_squares(const Operand& x, const Axes& axes, bool keep) { return sum(square(x), axes, keep); }
Tensor euclidean_norm(const Operand& x, const Axes& axes, bool keep) {
  return sqrt(sum_of_squares(is_float(x.dtype()) ? x : astype(x, f64), axes, keep));
}

template <Tensor (*find)(const Operand&, std::optional<int>, bool)>
Outputs position_of(const Call& call) {
  const Tensor& x = call[0];
  const int axis = call.axis(0, x.rank());
  const bool keep = call.flag("keepdims", true);
  return call.flag("select_last_index") ? dim(x, axis) - 1 - find(flip(x, axis), axis, keep) : find(x, axis, keep);
}

Tensor running_products(const Operand& x, std::optional<int> axis) {
  const Tensor rows = moveaxis(x, *axis, 0);
  const auto step = [](const Tensor& product, const Tensor& row) { return std::pair{product * row, product * row}; };
  const Sizes sizes = sizes_of(rows);
  const Tensor one = bridge::broadcast_to(astype(1, x.dtype()), absl::MakeSpan(sizes).subspan(1));
  return moveaxis(scan(step, one, rows).second, 0, *axis);
}

template <Tensor (*accumulate)(const Operand&, std::optional<int>), int identity>
Outputs running(const Call& call) {
  const int axis = checked_axis(call.known_number(1), call[0].rank());
  const auto oriented = [&](const Tensor& x) { return call.flag("reverse") ? flip(x, axis) : x; };
  const Tensor totals = accumulate(oriented(call[0]), axis);
  if (!call.flag("exclusive")) return oriented(totals);
  Widths widths(totals.rank());
  widths[axis] = {1, -1};
  return oriented(pad_or_crop(totals, widths, identity));
}

// The axes are the last ones, or just one.
Tensor hardmax(const Operand& x, const Axes& axes) {
  const auto first = static_cast<int>(axes.named().front());
  Tensor lines = *x.tensor();
  for (size_t i = 1; i < axes.named().size(); ++i) lines = merge_axes(lines, first);
  if (lines.partial_shape().elements() == 0) return *x.tensor();
  const Tensor position = expand_dims(arange_like(lines, first, i64), axes_from(1, lines.rank() - first));
  return reshape_like(astype(position == argmax(lines, first, true), x.dtype()), x);
}

// Before opset 13 the axis stood for itself and all after it.
template <Tensor (*normalise)(const Operand&, const Axes&)>
Outputs normalisation(const Call& call) {
  const int rank = call[0].rank();
  return normalise(call[0], call.opset >= 13 ? Axes(call.axis(-1, rank)) : axes_from(call.axis(1, rank), rank));
}

constexpr Operator reduction_row(std::string_view name, Outputs (*run)(const Call&)) {
  return {name, 1, {1, 2}, "axes keepdims noop_with_empty_axes", Role::computes, run};
}

constexpr Operator reduction_table[] = {
    {"ArgMax", 1, {1}, "axis keepdims select_last_index", Role::computes, position_of<argmax>},
    {"ArgMin", 1, {1}, "axis keepdims select_last_index", Role::computes, position_of<argmin>},
    {"CumProd", 26, {2}, "exclusive reverse", Role::computes, running<running_products, 1>},
    {"CumSum", 11, {2}, "exclusive reverse", Role::computes, running<cumsum, 0>},
    {"Hardmax", 1, {1}, "axis", Role::computes, normalisation<hardmax>},
    {"LogSoftmax", 1, {1}, "axis", Role::computes, normalisation<log_softmax>},
    reduction_row("ReduceL1", reduction<sum_of_magnitudes>),
    reduction_row("ReduceL2", reduction<euclidean_norm>),
    reduction_row("ReduceLogSum", reduction<log_of_sum>),
    reduction_row("ReduceLogSumExp", reduction<logsumexp>),
    reduction_row("ReduceMax", reduce_to_extreme<true>),
    reduction_row("ReduceMean", reduction<exact_mean>),
    reduction_row("ReduceMin", reduce_to_extreme<false>),
    reduction_row("ReduceProd", reduction<prod>),
    reduction_row("ReduceSum", reduction<sum>),
    reduction_row("ReduceSumSquare", reduction<sum_of_squares>),
    {"Softmax", 1, {1}, "axis", Role::computes, normalisation<softmax>},
};

}  // namespace

std::span<const Operator> reduction_operators() { return reduction_table; }

Tensor extreme(const Call& call, bool is_max, const Axes& axes, bool keep_dims) {
  const Tensor& x = call[0];
  if (x.dtype() == boolean) return is_max ? any(x, axes, keep_dims) : all(x, axes, keep_dims);
  Widths widths(x.rank());
  const Axes named = axes.is_all() ? axes_from(0, x.rank()) : axes;
  bool may_be_empty = false;
  for (const int64_t each : named.named()) {
    const int axis = checked_axis(each, x.rank());
    if (size_along(x, axis).number <= 0) widths[axis].second = 1, may_be_empty = true;
  }
  const Tensor filled = may_be_empty ? pad(x, widths, end_of_range(call, !is_max)) : x;
  return is_max ? max(filled, axes, keep_dims) : min(filled, axes, keep_dims);
}

}  // namespace gyre::onnx
