// Products and normalisation.
#include <algorithm>
#include <cmath>

#include "onnx/operators.h"

namespace gyre::onnx {
namespace {

Outputs run_matmul(const Call& call) {
  require_one_dtype(call.tensors(0, 2));
  return matmul(call[0], call[1]);
}

Outputs run_einsum(const Call& call) {
  const Tensors operands = call.tensors(0, call.size());
  require_one_dtype(operands);
  return einsum(call.get<std::string>("equation"), operands);
}

Outputs run_gemm(const Call& call) {
  require_one_dtype(call.tensors(0, 2));
  const auto operand = [&](size_t i, std::string_view transposed) {
    const bool takes_any_rank = i == 0 && call.opset >= 29;
    if (call[i].rank() != 2 && !takes_any_rank) refuse<ShapeError>("input {} is {}, not a matrix", i, call[i].spec());
    return call.flag(transposed) && call[i].rank() > 1 ? swapaxes(call[i], -1, -2) : call[i];
  };
  // Integers stay exact under a whole factor.
  const auto scaled = [](const Tensor& x, float factor) {
    if (factor == 1) return x;
    if (is_float(x.dtype())) return x * factor;
    const bool is_whole = std::trunc(factor) == factor && std::abs(factor) < 0x1p63F;
    return is_whole ? astype(x, i64) * static_cast<int64_t>(factor) : astype(x, f64) * factor;
  };
  Tensor result = scaled(matmul(operand(0, "transA"), operand(1, "transB")), call.get<float>("alpha", 1));
  if (const auto beta = call.get<float>("beta", 1); call.has(2) && beta != 0) {
    result += broadcast_like(scaled(call[2], beta), result);
  }
  return astype(result, call[0].dtype());
}

// 'momentum' matters only in training.
Outputs run_batch_normalization(const Call& call) {
  const Tensor& x = call[0];
  const auto parameter = [&](size_t i) { return per_channel(call[i], x); };
  const Tensor scale = parameter(1), variance = parameter(4);
  const auto factor = [&] { return astype(scale / sqrt(variance + call.get<float>("epsilon", 1e-5F)), x.dtype()); };
  return astype((x - parameter(3)) * precompute(scale.is_traced() ? scale : variance, factor) + parameter(2),
                x.dtype());
}

std::string batch_normalization_lacks(const Node& node) {
  const bool has_statistics = std::ssize(node.outputs) - std::ranges::count(node.outputs, "") > 1;
  return has_statistics || node.get<int64_t>("training_mode", 0) != 0 ? "BatchNormalization in training mode" : "";
}

// Statistics are taken in f32 at least.
Tensor stashed(const Call& call) {
  const std::optional<DType> stash = dtype_of_code(call.get<int64_t>("stash_type", 1));
  if (!stash || !is_float(*stash)) refuse("'stash_type' is not a float");
  return *stash == f64 ? astype(call[0], f64) : widened(call[0]);
}

Tensor inverse_root_mean_square(const Call& call, const Tensor& x, const Axes& axes) {
  return 1 / sqrt(mean(square(x), axes, true) + call.get<float>("epsilon", 1e-5F));
}

Outputs run_instance_normalization(const Call& call) {
  const Tensor& x = call[0];
  const Axes axes = spatial_axes(x);
  const Tensor offsets = x - mean(x, axes, true);
  return offsets * (per_channel(call[1], x) * inverse_root_mean_square(call, offsets, axes)) + per_channel(call[2], x);
}

// Before opset 21 the scale and the bias have a value for each group, and since then for each channel.
Outputs run_group_normalization(const Call& call) {
  if (call[0].rank() < 2) refuse<ShapeError>("{} has no channels", call[0].spec());
  const Tensor groups = split_axis(stashed(call), 1, call.get<int64_t>("num_groups"), any_dim);
  const Axes axes = axes_from(2, groups.rank());
  const Tensor offsets = groups - mean(groups, axes, true);
  const Tensor standard = offsets * inverse_root_mean_square(call, offsets, axes);
  const auto affine = [&](const Tensor& x) {
    return x * per_channel(widened(call[1]), x) + per_channel(widened(call[2]), x);
  };
  return astype(call.opset < 21 ? merge_axes(affine(standard), 1) : affine(merge_axes(standard, 1)), call[0].dtype());
}

Outputs run_layer_normalization(const Call& call) {
  const Tensor x = stashed(call);
  const Axes axes = axes_from(call.axis(-1, x.rank()), x.rank());
  const Tensor centre = mean(x, axes, true), offsets = x - centre;
  const Tensor inverse = inverse_root_mean_square(call, offsets, axes);
  const Tensor scaled = offsets * inverse * widened(call[1]);
  const DType stash = call.dtype("stash_type", f32);
  return Tensors{astype(call.has(2) ? scaled + widened(call[2]) : scaled, call[0].dtype()), astype(centre, stash),
                 astype(inverse, stash)};
}

Outputs run_rms_normalization(const Call& call) {
  const Tensor x = stashed(call);
  const Tensor inverse = inverse_root_mean_square(call, x, axes_from(call.axis(-1, x.rank()), x.rank()));
  return astype(x * inverse * widened(call[1]), call[1].dtype());
}

Outputs run_lp_normalization(const Call& call) {
  const Tensor& x = call[0];
  const auto p = call.get<int64_t>("p", 2);
  if (p != 1 && p != 2) refuse("its p is {}, and must be 1 or 2", p);
  const int axis = call.axis(-1, x.rank());
  const Tensor norm = p == 1 ? sum(abs(x), axis, true) : linalg::norm(x, axis, true);
  return where(norm == 0, 0, x / norm);
}

Outputs run_lrn(const Call& call) {
  const Tensor& x = call[0];
  const auto size = call.get<int64_t>("size");
  if (size < 1 || size > INT32_MAX || x.rank() < 2)
    refuse<ShapeError>("a window of {} does not suit {}", size, x.spec());
  Widths widths(x.rank());
  widths[1] = {(size - 1) / 2, size / 2};
  const Tensor energy = sum(take(pad(square(x), widths), expand_dims(arange(size), 1) + arange_like(x, 1), 1), 1);
  const Tensor base = call.get<float>("bias", 1) + call.get<float>("alpha", 1e-4F) / static_cast<double>(size) * energy;
  return x * pow(base, -call.get<float>("beta", 0.75F));
}

constexpr Operator layer_table[] = {
    {"BatchNormalization",
     7,
     {5},
     "epsilon momentum training_mode",
     Role::computes,
     run_batch_normalization,
     batch_normalization_lacks},
    {"Det", 11, {1}, "", Role::computes, [](const Call& call) -> Outputs { return linalg::det(call[0]); }},
    {"Einsum", 12, {1, any_number}, "equation", Role::computes, run_einsum},
    {"Gemm", 7, {2, 3}, "alpha beta transA transB", Role::computes, run_gemm},
    {"GroupNormalization", 18, {3}, "epsilon num_groups stash_type", Role::any_type, run_group_normalization},
    {"InstanceNormalization", 6, {3}, "epsilon", Role::computes, run_instance_normalization},
    {"LayerNormalization", 17, {2, 3}, "axis epsilon stash_type", Role::any_type, run_layer_normalization},
    {"LpNormalization", 1, {1}, "axis p", Role::computes, run_lp_normalization},
    {"LRN", 1, {1}, "alpha beta bias size", Role::computes, run_lrn},
    {"MatMul", 1, {2}, "", Role::computes, run_matmul},
    {"RMSNormalization", 23, {2}, "axis epsilon stash_type", Role::any_type, run_rms_normalization},
};

}  // namespace

std::span<const Operator> layer_operators() { return layer_table; }

Axes spatial_axes(const Tensor& x) {
  if (x.rank() < 3) refuse<ShapeError>("{} has no axis after its batch and its channels", x.spec());
  return axes_from(2, x.rank());
}

Tensor per_channel(const Tensor& values, const Tensor& x) {
  if (values.rank() != 1 || (x.rank() > 1 && !Shape{x.partial_shape()[1]}.accepts(values.partial_shape()))) {
    refuse<ShapeError>("{} does not have one value for each channel of {}", values.spec(), x.spec());
  }
  return precompute(values, [&] { return expand_dims(values, axes_from(1, std::max(x.rank() - 1, 1))); });
}

}  // namespace gyre::onnx
