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

Outputs run_gemm(const Call& call) {
  require_one_dtype(call.tensors(0, 2));
  const auto operand = [&](size_t i, std::string_view transposed) {
    if (call[i].rank() != 2) refuse<ShapeError>("input {} is {}, not a matrix", i, call[i].spec());
    return call.flag(transposed) ? precompute(call[i], [&] { return transpose(call[i]); }) : call[i];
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
  const auto mode = node.attributes.find("training_mode");
  const int64_t* flag = mode == node.attributes.end() ? nullptr : std::get_if<int64_t>(&mode->second);
  const bool has_statistics = std::ssize(node.outputs) - std::ranges::count(node.outputs, "") > 1;
  return has_statistics || (flag != nullptr && *flag != 0) ? "BatchNormalization in training mode" : "";
}

Outputs run_instance_normalization(const Call& call) {
  const Tensor& x = call[0];
  const Axes axes = spatial_axes(x);
  const Tensor offsets = x - mean(x, axes, true);
  const Tensor deviation = sqrt(mean(square(offsets), axes, true) + call.get<float>("epsilon", 1e-5F));
  return offsets * (per_channel(call[1], x) / deviation) + per_channel(call[2], x);
}

Outputs run_layer_normalization(const Call& call) {
  const std::optional<DType> stash = dtype_of_code(call.get<int64_t>("stash_type", 1));
  if (!stash || !is_float(*stash)) refuse("'stash_type' is not a float");
  const Tensor x = *stash == f64 ? astype(call[0], f64) : widened(call[0]);
  const Axes axes = axes_from(call.axis(-1, x.rank()), x.rank());
  const Tensor centre = mean(x, axes, true), offsets = x - centre;
  const Tensor inverse = 1 / sqrt(mean(square(offsets), axes, true) + call.get<float>("epsilon", 1e-5F));
  const Tensor scaled = offsets * inverse * widened(call[1]);
  return Tensors{astype(call.has(2) ? scaled + widened(call[2]) : scaled, call[0].dtype()), astype(centre, *stash),
                 astype(inverse, *stash)};
}

constexpr Operator layer_table[] = {
    {"BatchNormalization",
     7,
     {5},
     "epsilon momentum training_mode",
     Role::computes,
     run_batch_normalization,
     batch_normalization_lacks},
    {"Einsum", 12, {1, any_number}, "equation", Role::computes, run_einsum},
    {"Gemm", 7, {2, 3}, "alpha beta transA transB", Role::computes, run_gemm},
    {"InstanceNormalization", 6, {3}, "epsilon", Role::computes, run_instance_normalization},
    {"LayerNormalization", 17, {2, 3}, "axis epsilon stash_type", Role::any_type, run_layer_normalization},
    {"MatMul", 1, {2}, "", Role::computes, run_matmul},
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
