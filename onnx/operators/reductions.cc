// Reductions, and the operators that work along an axis.
#include <limits>
#include <numeric>

#include "onnx/operators.h"

namespace gyre::onnx {
namespace {

using Reduce = Tensor (*)(const Operand&, const Axes&, bool);

template <Reduce reduce>
Outputs reduction(const Call& call) {
  const Integers named = call.list("axes", 1).value_or(Integers());
  const Axes axes = named.empty() && !call.flag("noop_with_empty_axes") ? Axes() : Axes(named);
  return astype(reduce(call[0], axes, call.flag("keepdims", true)), call[0].dtype());
}

Tensor sum_of_magnitudes(const Operand& x, const Axes& axes, bool keep) { return sum(abs(x), axes, keep); }
Tensor sum_of_squares(const Operand& x, const Axes& axes, bool keep) { return sum(square(x), axes, keep); }
Tensor euclidean_norm(const Operand& x, const Axes& axes, bool keep) { return sqrt(sum_of_squares(x, axes, keep)); }

// Of no elements, ONNX gives the opposite end of the dtype's range.
template <bool is_max>
Tensor extreme(const Operand& x, const Axes& axes, bool keep) {
  if (x.dtype() == boolean) return is_max ? any(x, axes, keep) : all(x, axes, keep);
  if (x.tensor()->shape().elements() != 0) return is_max ? max(x, axes, keep) : min(x, axes, keep);
  constexpr double infinity = std::numeric_limits<double>::infinity();
  return full_like(sum(x, axes, keep), is_max ? -infinity : infinity);
}

template <Tensor (*find)(const Operand&, std::optional<int>, bool)>
Outputs position_of(const Call& call) {
  const Tensor& x = call[0];
  const int axis = call.axis(0, x.rank());
  const bool keep = call.flag("keepdims", true);
  return call.flag("select_last_index") ? dim(x, axis) - 1 - find(flip(x, axis), axis, keep) : find(x, axis, keep);
}

Outputs run_cumsum(const Call& call) {
  const Integers named = call.known(1);
  if (named.size() != 1) refuse("it takes one axis, not {}", named.size());
  const int axis = checked_axis(named[0], call[0].rank());
  const auto oriented = [&](const Tensor& x) { return call.flag("reverse") ? flip(x, axis) : x; };
  const Tensor sums = cumsum(oriented(call[0]), axis);
  if (!call.flag("exclusive")) return oriented(sums);
  std::vector<std::pair<int64_t, int64_t>> widths(sums.rank());
  widths[axis].first = 1;
  return oriented(split_at(pad(sums, widths), {-1}, axis)[0]);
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
    {"CumSum", 11, {2}, "exclusive reverse", Role::computes, run_cumsum},
    {"LogSoftmax", 1, {1}, "axis", Role::computes, normalisation<log_softmax>},
    reduction_row("ReduceL1", reduction<sum_of_magnitudes>),
    reduction_row("ReduceL2", reduction<euclidean_norm>),
    reduction_row("ReduceLogSumExp", reduction<logsumexp>),
    reduction_row("ReduceMax", reduction<extreme<true>>),
    reduction_row("ReduceMean", reduction<mean>),
    reduction_row("ReduceMin", reduction<extreme<false>>),
    reduction_row("ReduceProd", reduction<prod>),
    reduction_row("ReduceSum", reduction<sum>),
    reduction_row("ReduceSumSquare", reduction<sum_of_squares>),
    {"Softmax", 1, {1}, "axis", Role::computes, normalisation<softmax>},
};

}  // namespace

std::span<const Operator> reduction_operators() { return reduction_table; }

Axes axes_from(int first, int rank) {
  Integers axes(rank - first);
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

}  // namespace gyre::onnx
