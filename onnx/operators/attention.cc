// The operators of transformers: attention, rotary positions, and updates of a cache.
#include <cmath>

#include "onnx/operators.h"

namespace gyre::onnx {
namespace {

// Input i as [batch, heads, tokens, head size]. One of three axes has its heads side by side in the last.
Tensor by_head(const Call& call, size_t i, std::string_view count) {
  const Tensor& x = call[i];
  if (x.rank() == 4) return x;
  if (x.rank() != 3) refuse<ShapeError>("input {} is {}, and must have three or four axes", i, x.spec());
  return swapaxes(split_axis(x, 2, call.get<int64_t>(count), any_dim), 1, 2);
}

// The reverse, for a result that is laid out as the first input is.
Tensor like_first_input(const Call& call, const Tensor& heads) {
  return call[0].rank() == 4 ? heads : merge_axes(swapaxes(heads, 1, 2), 2);
}

// Each head of `shared` serves a group of neighbouring heads of `x`.
Tensor grouped_product(const Tensor& x, const Tensor& shared) {
  const int64_t groups = size_along(shared, 1).number;
  if (groups == size_along(x, 1).number) return matmul(x, shared);
  return merge_axes(matmul(split_axis(x, 1, groups, any_dim), expand_dims(shared, 2)), 1);
}

enum AttentionInput : uint8_t { queries, keys, values, mask, past_keys, past_values, valid_lengths };

Tensor masked_scores(const Call& call, Tensor scores) {
  const Tensor key = arange_like(scores, 3, i64);
  if (call.has(mask)) {
    // It may stop short of the last keys.
    const Tensor given = take(call[mask], key, -1, OutOfRange::zero);
    scores = given.dtype() == boolean ? where(given, scores, -INFINITY)
                                      : where(key < dim(call[mask], -1), scores + given, -INFINITY);
  }
  const Tensor lengths = call.has(valid_lengths) ? expand_dims(call[valid_lengths], {1, 2, 3}) : Tensor();
  if (lengths.is_defined()) scores = where(key < lengths, scores, -INFINITY);
  const auto back = call.get<int64_t>("left_window_size", -1),
             window_ahead = call.get<int64_t>("right_window_size", -1);
  if (back < -1 || window_ahead < -1) refuse("the size of a window is below -1");
  const int64_t ahead = call.flag("is_causal") ? 0 : window_ahead;
  if (back < 0 && ahead < 0) return scores;
  const Tensor earlier = call.has(past_keys)    ? dim(call[past_keys], 2)
                         : lengths.is_defined() ? lengths - dim(scores, 2)
                                                : Tensor(int64_t{0});
  const Tensor query = expand_dims(arange_like(scores, 2, i64), 1) + earlier;
  if (back >= 0) scores = where(query - key <= back, scores, -INFINITY);
  return ahead >= 0 ? where(key - query <= ahead, scores, -INFINITY) : scores;
}

Outputs run_attention(const Call& call) {
  if (call.has(past_keys) != call.has(past_values)) refuse("it has only one of the past keys and values");
  const auto present = [&](AttentionInput fresh, AttentionInput past) {
    const Tensor heads = by_head(call, fresh, "kv_num_heads");
    return call.has(past) ? concatenate({call[past], heads}, 2) : heads;
  };
  const Tensor q = by_head(call, queries, "q_num_heads"), k = present(keys, past_keys),
               v = present(values, past_values);
  const Tensor scale = call.has("scale") ? Tensor(call.get<float>("scale")) : 1 / sqrt(dim(q, 3));
  const Tensor raw = grouped_product(q * astype(scale, q.dtype()), swapaxes(k, 2, 3));
  const auto cap = call.get<float>("softcap", 0);
  const Tensor capped = cap > 0 ? cap * tanh(raw / cap) : raw, scores = masked_scores(call, capped);
  const bool is_wide = call.get<int64_t>("softmax_precision", 1) == type_code(f64);
  // A query that may see no key gives zeros.
  const Tensor weights = where(all(scores == -INFINITY, -1, true), 0,
                               astype(softmax(is_wide ? astype(scores, f64) : scores), scores.dtype()));
  const auto stage = call.node.numbered_choice("qk_matmul_output_mode", 0, {"raw", "capped", "masked", "weights"});
  const Tensor& shown = stage == "raw" ? raw : stage == "capped" ? capped : stage == "masked" ? scores : weights;
  return Tensors{like_first_input(call, grouped_product(weights, v)), k, v, shown};
}

// Before opset 25, editions of the specification disagree on which of modes 1 and 2 has the cap, and which the mask.
std::string attention_lacks(const Node& node) {
  const auto shown = node.get<int64_t>("qk_matmul_output_mode", 0);
  const bool is_unclear = shown == 1 || (shown == 2 && node.get<float>("softcap", 0) > 0);
  return is_unclear && node.gives(3) && node.opset < 25 ? "the capped scores of Attention before opset 25" : "";
}

Outputs run_rotary_embedding(const Call& call) {
  const Tensor x = by_head(call, 0, "num_heads");
  const auto given = call.get<int64_t>("rotary_embedding_dim", 0);
  const int64_t size = size_along(x, 3).number, turned = given == 0 ? size : given;
  if (turned < 0 || turned > size || turned % 2 != 0) refuse<ShapeError>("it cannot turn {} of {}", turned, x.spec());
  const auto angles = [&](size_t i) { return expand_dims(call.has(3) ? take(call[i], call[3], 0) : call[i], 1); };
  const Tensor cosines = angles(1), sines = angles(2);
  const bool alternates = call.flag("interleaved");
  const Tensor a = x(ellipsis, alternates ? Slice{0, turned, 2} : Slice{0, turned / 2});
  const Tensor b = x(ellipsis, alternates ? Slice{1, turned, 2} : Slice{turned / 2, turned});
  const Tensor y = merge_axes(stack({cosines * a - sines * b, sines * a + cosines * b}, alternates ? 4 : 3), 3);
  return like_first_input(call, turned == size ? y : concatenate({y, x(ellipsis, Slice{turned})}, 3));
}

Outputs run_tensor_scatter(const Call& call) {
  require_one_dtype(call.tensors(0, 2));
  const Tensor &cache = call[0], &update = call[1];
  const int axis = call.axis(-2, cache.rank());
  if (axis == 0) refuse("its axis is that of the batch");
  Tensor places = arange_like(update, axis, i64);
  if (call.has(2)) places += expand_dims(call[2], 1);
  if (call.choice("mode", {"linear", "circular"}) == "circular") places %= maximum(dim(cache, axis), 1);
  std::vector<Index> indices(axis, Slice{});
  indices[0] = expand_dims(arange_like(cache, 0), 1);
  indices.emplace_back(places);
  return cache.at(indices).set(moveaxis(update, axis, 1));
}

// clang-format off
constexpr Operator attention_table[] = {
    {"Attention", 23, {3, 7}, "is_causal kv_num_heads left_window_size q_num_heads qk_matmul_output_mode right_window_size scale softcap softmax_precision", Role::computes, run_attention, attention_lacks},
    {"RotaryEmbedding", 23, {3, 4}, "interleaved num_heads rotary_embedding_dim", Role::computes, run_rotary_embedding},
    {"TensorScatter", 24, {2, 3}, "axis mode", Role::any_type, run_tensor_scatter},
};
// clang-format on

}  // namespace

std::span<const Operator> attention_operators() { return attention_table; }

}  // namespace gyre::onnx
