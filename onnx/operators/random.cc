// Random operators. Gyre's generators are pure functions of a seed, so a model counts its draws in a variable, and each
// draw has a seed of its own: on every call, and on every trip of a loop.
#include <bit>

#include "onnx/evaluator.h"
#include "onnx/operators.h"

namespace gyre::onnx {
namespace {

using Generator = Tensor (*)(const Shape&, const Operand&, DType);

// In the shape of `like`, as f32 or f64.
Tensor draw(const Call& call, Generator generate, const Tensor& like, DType dtype) {
  const RandomState& state = *call.evaluator.document().random;
  const Tensor count = state.draws.value();
  state.draws.assign(count + 1);
  const int64_t seed = call.has("seed") ? std::bit_cast<uint32_t>(call.get<float>("seed")) : state.default_seed;
  const Tensor key = random_integers({}, (count << 32) ^ seed, 0, INT64_MAX, i64);
  const DType wide = dtype == f64 ? f64 : f32;
  if (like.partial_shape().is_known()) return generate(like.partial_shape(), key, wide);
  const auto one = [&](const Tensor& position) { return generate({}, key + position, wide); };
  return reshape_like(vmap(one)(arange_like(flatten(like), 0, i64)), like);
}

template <bool is_normal>
Outputs run_random(const Call& call) {
  const Tensor like = call.has(0) ? call[0] : zeros(call.get<Integers>("shape"), boolean);
  const DType dtype = call.dtype("dtype", call.has(0) ? like.dtype() : f32);
  if (!is_float(dtype)) refuse<DTypeError>("it would give {}, and not floats", dtype);
  const double offset = call.get<float>(is_normal ? "mean" : "low", 0);
  const double scale = is_normal ? call.get<float>("scale", 1) : call.get<float>("high", 1) - offset;
  return astype(draw(call, is_normal ? random_normal : random_uniform, like, dtype) * scale + offset, dtype);
}

Outputs run_bernoulli(const Call& call) {
  const Tensor& chances = call[0];
  return astype(draw(call, random_uniform, chances, chances.dtype()) < widened(chances),
                call.dtype("dtype", chances.dtype()));
}

// Each sample counts the classes whose running total its draw has reached.
Outputs run_multinomial(const Call& call) {
  if (call[0].rank() != 2) refuse<ShapeError>("its input is {}, and must be [batch, classes]", call[0].spec());
  const Tensor totals = cumsum(softmax(astype(call[0], f64)), 1);
  const Tensor like = bridge::broadcast_to(false, {size_along(totals, 0), {call.get<int64_t>("sample_size", 1)}, {1}});
  const Tensor draws = draw(call, random_uniform, like, f64) * totals(Slice{}, new_axis, Slice{-1});
  return astype(sum(totals(Slice{}, new_axis, Slice{0, -1}) <= draws, 2), call.dtype("dtype", i32));
}

// Outside training it changes nothing.
Outputs run_dropout(const Call& call) {
  if (call.has(2) && (!call.settle(2) || call.scalar(2))) {
    if (call.has(1)) call.settle(1);
    const Tensor drops = call.scalar(2) & (call.has(1) ? widened(call.scalar(1)) != 0 : Tensor(true));
    const std::string problem = "Gyre does not support Dropout in training mode";
    if (!drops.is_traced() && drops) throw Unsupported(problem);
    check(!drops, problem);
  }
  return Tensors{call[0], ones_like(call[0], call.opset >= 10 ? boolean : call[0].dtype())};
}

constexpr Operator random_table[] = {
    {"Bernoulli", 15, {1}, "dtype seed", Role::draws, run_bernoulli},
    {"Dropout", 7, {1, 3}, "ratio seed", Role::any_type, run_dropout},
    {"Multinomial", 7, {1}, "dtype sample_size seed", Role::draws, run_multinomial},
    {"RandomNormal", 1, {0}, "dtype mean scale seed shape", Role::draws, run_random<true>},
    {"RandomNormalLike", 1, {1}, "dtype mean scale seed", Role::draws, run_random<true>},
    {"RandomUniform", 1, {0}, "dtype high low seed shape", Role::draws, run_random<false>},
    {"RandomUniformLike", 1, {1}, "dtype high low seed", Role::draws, run_random<false>},
};

}  // namespace

std::span<const Operator> random_operators() { return random_table; }

}  // namespace gyre::onnx
