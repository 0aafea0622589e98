// Pad.
#include <algorithm>

#include "onnx/operators.h"

namespace gyre::onnx {
namespace {

// The positions that places outside an axis stand for in a mode.
Tensor folded_inside(const Tensor& places, const Tensor& size, std::string_view mode) {
  if (mode == "edge") return clip(places, 0, size - 1);
  if (mode == "wrap") return places % maximum(size, 1);
  const Tensor period = maximum(2 * size - 2, 1), phase = places % period;
  return minimum(phase, period - phase);
}

Tensor margin(const Tensor& x, int axis, std::string_view mode, int64_t width, bool is_before) {
  const Tensor size = dim(x, axis);
  const auto indices = [&] {
    return folded_inside(arange(width, i64) + (is_before ? Tensor(-width) : size), size, mode);
  };
  return take(x, precompute(size, indices), axis);
}

void require_remainder(const Tensor& remainder, int axis) {
  require(remainder >= 0, fmt::format("padding removes more than axis {} holds", axis));
}

// Removes what negative widths ask for.
Tensor crop(const Tensor& x, const Widths& widths) {
  std::vector<Index> kept;
  for (const auto& [before, after] : widths) {
    const int64_t front = -std::clamp(before, -max_counted_elements, int64_t{0});
    const int64_t back = -std::clamp(after, -max_counted_elements, int64_t{0});
    const auto axis = static_cast<int>(kept.size());
    if (front > 0 || back > 0) require_remainder(dim(x, axis) - front - back, axis);
    kept.emplace_back(Slice{front, back > 0 ? std::optional(-back) : std::nullopt});
  }
  return x(kept);
}

Widths added_widths(Widths widths) {
  for (auto& [before, after] : widths) before = std::max<int64_t>(before, 0), after = std::max<int64_t>(after, 0);
  return widths;
}

// For widths that only the running program knows.
Tensor pad_by_gather(const Tensor& x, int axis, const Tensor& before, const Tensor& after, std::string_view mode,
                     const Tensor& fill) {
  const Tensor size = dim(x, axis), length = size + before + after;
  require_remainder(length, axis);
  const Tensor places = positions(size_from(length)) - before;
  if (mode == "constant") {
    const Tensor is_inside = expand_dims((places >= 0) & (places < size), axes_from(1, x.rank() - axis));
    return where(is_inside, take(x, places, axis, OutOfRange::zero), astype(fill, x.dtype()));
  }
  const Tensor first = maximum(-before, 0), kept = size - first + minimum(after, 0);
  require_remainder(kept - minimum(length, 1), axis);
  return take(x, first + folded_inside(places - first, kept, mode), axis);
}

}  // namespace

Outputs run_pad(const Call& call) {
  Tensor x = call[0];
  const Integers axes = call.has(3) ? call.known(3) : counting(0, x.rank());
  const Value amounts = call.has("pads") || !call.has(1) ? Value{tensor(call.list("pads", 1).value_or(Integers()))}
                                                         : (call.settle(1), call.value(1));
  if (amounts.tensor.spec() != Spec{{2 * axes.size()}, i64})
    refuse("its pads are {}, for {} axes", amounts.tensor.spec(), axes.size());
  const std::string_view mode = call.choice("mode", {"constant", "reflect", "edge", "wrap"});
  const Tensor fill = call.has(2) ? call.scalar(2) : Tensor(call.get<float>("value", 0));

  const std::vector<Term> terms = terms_of(amounts);
  Widths widths(x.rank());
  for (size_t i = 0, j = axes.size(); i < axes.size(); ++i, ++j) {
    const int axis = checked_axis(axes[i], x.rank());
    if (terms[i].is_known() && terms[j].is_known()) {
      widths[axis] = {terms[i].offset, terms[j].offset};
    } else {
      x = pad_by_gather(x, axis, amounts.tensor[i], amounts.tensor[j], mode, fill);
    }
  }
  if (mode == "constant") return pad_or_crop(x, widths, fill);
  x = crop(x, widths);
  int axis = 0;
  for (const auto& [before, after] : added_widths(widths)) {
    if (before != 0 || after != 0)
      x = concatenate({margin(x, axis, mode, before, true), x, margin(x, axis, mode, after, false)}, axis);
    ++axis;
  }
  return x;
}

// What is removed at one end may reach into what is added at the other.
Tensor pad_or_crop(const Tensor& x, const Widths& widths, const Operand& fill) {
  return crop(pad(x, added_widths(widths), fill), widths);
}

}  // namespace gyre::onnx
