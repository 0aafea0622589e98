// Operators that slide a window: convolutions, pools and Col2Im.
#include <gyre/convolution.h>

#include <algorithm>

#include "onnx/operators.h"

namespace gyre::onnx {
namespace {

// Keeps the arithmetic on windows from overflowing.
constexpr int64_t max_extent = INT32_MAX;

// How a window moves along one axis.
struct Window {
  int axis;
  int64_t taps, stride, dilation;
  int64_t before, after;  // the padding

  int64_t span() const { return (taps - 1) * dilation + 1; }

  void share_padding(int64_t total, bool more_after) {
    before = std::max<int64_t>(more_after ? total / 2 : total - total / 2, 0);
    after = total - before;
  }
};

// An attribute with `count` numbers, each of which is at least `least`, and is that by default.
Integers extents(const Call& call, std::string_view attribute, size_t count, int64_t least) {
  Integers list = call.get<Integers>(attribute, {});
  if (list.empty()) list.assign(count, least);
  if (list.size() != count) refuse("'{}' has {} entries, and needs {}", attribute, list.size(), count);
  for (const int64_t each : list) {
    if (each < least || each > max_extent)
      refuse("'{}' holds {}, which is not from {} to {}", attribute, each, least, max_extent);
  }
  return list;
}

enum class AutoPad : uint8_t { none, more_after, more_before };

AutoPad auto_pad(const Call& call) {
  const auto mode = call.get<std::string>("auto_pad", "NOTSET");
  if (mode == "NOTSET") return AutoPad::none;
  if (std::ranges::any_of(call.get<Integers>("pads", {}), std::identity())) refuse("it has both 'auto_pad' and 'pads'");
  if (mode == "SAME_UPPER") return AutoPad::more_after;
  if (mode == "SAME_LOWER") return AutoPad::more_before;
  if (mode != "VALID") refuse("it has the unknown 'auto_pad' {}", quoted_text(mode));
  return AutoPad::none;
}

// One for each spatial axis, with the padding that 'pads' gives.
std::vector<Window> declared_windows(const Call& call, const Shape& taps, std::optional<int> rank = std::nullopt) {
  const size_t count = taps.rank();
  if (count == 0 || rank.value_or(call[0].rank()) != 2 + taps.rank() || !taps.is_known() ||
      std::ranges::any_of(taps, [](int64_t each) { return each < 1 || each > max_extent; })) {
    refuse<ShapeError>("a window of {} does not suit {}", taps, call[0].spec());
  }
  const Integers strides = extents(call, "strides", count, 1), dilations = extents(call, "dilations", count, 1);
  const Integers pads = extents(call, "pads", 2 * count, 0);
  std::vector<Window> windows;
  windows.reserve(count);
  for (int i = 0; i < taps.rank(); ++i)
    windows.push_back({2 + i, taps[i], strides[i], dilations[i], pads[i], pads[count + i]});
  return windows;
}

// The same after 'auto_pad', which leaves ceil(size / stride) positions.
std::vector<Window> padded_windows(const Call& call, const Shape& taps) {
  std::vector<Window> windows = declared_windows(call, taps);
  const AutoPad mode = auto_pad(call);
  if (mode == AutoPad::none) return windows;
  for (Window& window : windows) {
    const int64_t size = call[0].partial_shape()[window.axis];
    if (size == any_dim && window.stride != 1)
      refuse<Unsupported>("'auto_pad' with a stride needs sizes that are known while tracing");
    const int64_t spare = std::max<int64_t>(size - 1, 0) % window.stride;
    window.share_padding(std::max<int64_t>(window.span() - 1 - spare, 0), mode == AutoPad::more_after);
  }
  return windows;
}

Shape filter_taps(const Call& call) {
  const Shape& shape = call[1].partial_shape();
  const Shape taps = call.node.has_filters_last ? shape.slice(0, shape.rank() - 2) : shape.slice(2);
  if (call.has("kernel_shape") && Shape(call.get<Integers>("kernel_shape")) != taps) {
    refuse<ShapeError>("'kernel_shape' is not that of its filters, {}", taps);
  }
  return taps;
}

Tensor with_bias(const Call& call, const Tensor& y) { return call.has(2) ? y + per_channel(call[2], y) : y; }

ConvOptions conv_options(const Call& call) {
  ConvOptions options{.groups = call.get<int64_t>("group", 1)};
  for (const Window& window : padded_windows(call, filter_taps(call))) {
    options.strides.push_back(window.stride);
    options.dilations.push_back(window.dilation);
    options.padding.emplace_back(window.before, window.after);
  }
  return options;
}

Outputs run_conv(const Call& call) {
  require_one_dtype(call.tensors(0, 2));
  const ConvOptions options = conv_options(call);
  return with_bias(call, call.node.has_filters_last ? bridge::conv_with_filters_last(call[0], call[1], options)
                                                    : conv(call[0], call[1], options));
}

Outputs run_conv_integer(const Call& call) {
  const ConvOptions options = conv_options(call);
  return conv(less_zero_point(call, 0, call[0].rank() - 2), less_zero_point(call, 1, call[1].rank() - 1), options);
}

// Their padding is what is cut from the result. Less than none adds zeros.
std::vector<Window> transposed_windows(const Call& call) {
  std::vector<Window> windows = declared_windows(call, filter_taps(call));
  const Integers extra = extents(call, "output_padding", windows.size(), 0);
  const Integers wanted = extents(call, "output_shape", windows.size(), 0);
  const AutoPad mode = auto_pad(call);
  for (size_t i = 0; i < windows.size(); ++i) {
    Window& window = windows[i];
    if (call.has("output_shape")) {
      const int64_t size = call[0].partial_shape()[window.axis];
      if (size == any_dim) refuse<Unsupported>("'output_shape' needs sizes that are known while tracing");
      const int64_t whole = Shape{size, window.stride}.elements() - window.stride + window.span() + extra[i];
      window.share_padding(whole - wanted[i], mode == AutoPad::more_after);
    } else if (mode != AutoPad::none) {
      window.share_padding(window.span() + extra[i] - window.stride, mode == AutoPad::more_after);
    }
    window.after -= extra[i];
  }
  return windows;
}

// Outputs that lie a stride apart meet the same taps. So each such phase is an ordinary convolution, and interleaving
// the phases gives the result without multiplying by the zeros between the inputs.
Outputs run_conv_transpose(const Call& call) {
  require_one_dtype(call.tensors(0, 2));
  const std::vector<Window> windows = transposed_windows(call);
  const auto taps_of_a_phase = [](const Window& window) { return (window.span() - 1) / window.stride + 1; };
  ConvOptions options{.groups = call.get<int64_t>("group", 1)};
  const Shape& shape = call[1].partial_shape();
  if (!shape.is_known() || shape[0] == 0 || options.groups < 1 || shape[0] % options.groups != 0)
    refuse<ShapeError>("filters {} do not make {} equal groups", shape, options.groups);
  const Tensor filters = precompute(call[1], [&] {
    Tensor phases = call[1];
    for (const Window& window : windows) {
      const Tensor offsets =
          flip(arange(taps_of_a_phase(window), i64)) * window.stride + expand_dims(arange(window.stride, i64), 1);
      const Tensor taps = where(offsets % window.dilation == 0, floor_divide(offsets, window.dilation), window.taps);
      phases = merge_axes(moveaxis(take(phases, taps, window.axis, OutOfRange::zero), window.axis, 2), 1);
    }
    return merge_axes(swapaxes(split_axis(phases, 0, options.groups, any_dim), 1, 2), 0);
  });
  for (const Window& each : windows) options.padding.emplace_back(taps_of_a_phase(each) - 1, taps_of_a_phase(each) - 1);
  Tensor y = conv(call[0], filters, options);
  Widths widths(y.rank());
  for (size_t i = windows.size(); i-- > 0;) {
    const Window& window = windows[i];
    y = merge_axes(moveaxis(split_axis(y, 1, any_dim, window.stride), 2, window.axis + 1), window.axis);
    widths[window.axis] = {-window.before, window.span() - taps_of_a_phase(window) * window.stride - window.after};
  }
  return with_bias(call, pad_or_crop(y, widths, 0));
}

// Where each tap of each window lies in the unpadded axis, as [taps, windows].
Tensor tap_positions(const Call& call, const Window& window) {
  const Tensor size = dim(call[0], window.axis), slack = size + (window.before + window.after - window.span());
  Tensor last = floor_divide(slack, window.stride);
  if (call.flag("ceil_mode")) {
    last = -floor_divide(-slack, window.stride);
    last = where(last * window.stride < size + window.before, last, last - 1);  // none starts in the final padding
  }
  require(last >= -1, fmt::format("the window does not fit inside {} along axis {}", call[0].spec(), window.axis));
  return positions(size_from(last + 1)) * window.stride - window.before +
         expand_dims(arange(window.taps, i64) * window.dilation, 1);
}

// A pool works on one axis after another.
std::vector<Window> pool_windows(const Call& call) {
  return padded_windows(call, extents(call, "kernel_shape", call.get<Integers>("kernel_shape").size(), 1));
}

// `x` with the window's axis as [taps, windows], and with `outside` in the padding.
Tensor taps_of(const Call& call, const Tensor& x, const Window& window, const Tensor& outside) {
  const Tensor places = tap_positions(call, window);
  if (window.before == 0 && window.after == 0 && !call.flag("ceil_mode")) return take(x, places, window.axis);
  const Tensor size = dim(x, window.axis), nearest = take(x, clip(places, 0, size - 1), window.axis);
  const Tensor is_inside = expand_dims((places >= 0) & (places < size), axes_from(2, x.rank() + 1 - window.axis));
  return where(is_inside, nearest, outside);
}

// The position of each element in the flattened tensor, whose spatial axes may be stored in reverse order.
Tensor storage_positions(const Call& call) {
  Integers order = counting(0, call[0].rank());
  if (call.flag("storage_order")) std::reverse(order.begin() + 2, order.end());
  const Tensor stored = transpose(call[0], order);
  return transpose(reshape_like(arange_like(flatten(stored), 0, i64), stored), order);
}

// Of equal elements the first wins, so the search starts with the last axis.
Tensor positions_of_maxima(const Call& call, const std::vector<Window>& windows) {
  Tensor x = call[0], places = storage_positions(call);
  for (auto window = windows.rbegin(); window != windows.rend(); ++window) {
    const Tensor taps = taps_of(call, x, *window, end_of_range(call, false));
    const Tensor sources = taps_of(call, places, *window, int64_t{-1});
    x = max(taps, window->axis);
    const Tensor wins = (sources >= 0) & ((taps == expand_dims(x, window->axis)) | isnan(taps));
    places = squeeze(take_along_axis(sources, argmax(wins, window->axis, true), window->axis), window->axis);
  }
  return places;
}

Outputs run_max_pool(const Call& call) {
  const std::vector<Window> windows = pool_windows(call);
  Tensor x = call[0];
  for (const Window& window : windows) x = max(taps_of(call, x, window, end_of_range(call, false)), window.axis);
  return call.node.gives(1) ? Tensors{x, positions_of_maxima(call, windows)} : Tensors{x};
}

Outputs run_average_pool(const Call& call) {
  const bool counts_padding = call.flag("count_include_pad");
  Tensor x = call[0];
  for (const Window& window : pool_windows(call)) {
    const Tensor size = dim(call[0], window.axis);
    const Tensor counts = precompute(size, [&] {
      const Tensor places = tap_positions(call, window);
      const Tensor is_counted = counts_padding ? places < size + window.after : (places >= 0) & (places < size);
      return expand_dims(astype(sum(is_counted, 0), x.dtype()), axes_from(1, call[0].rank() - window.axis));
    });
    x = sum(taps_of(call, x, window, astype(0, x.dtype())), window.axis) / counts;
  }
  return x;
}

// Adds each column, which holds the taps of one window, to its place in the padded image.
Outputs run_col2im(const Call& call) {
  const Tensor& columns = call[0];
  const Integers image = call.known(1);
  if (columns.rank() != 3) refuse<ShapeError>("its input is {}, and must have three axes", columns.spec());
  const std::vector<Window> windows = declared_windows(call, Shape(call.known(2)), 2 + static_cast<int>(image.size()));
  Tensor places = zeros({1, 1}, i64);  // [taps, windows]
  Shape padded;
  Widths cuts(2);
  for (const Window& window : windows) {
    const int64_t size = image[padded.rank()], room = std::min(size, max_extent) + window.before + window.after;
    if (size < 0 || size > max_extent || room < window.span())
      refuse<ShapeError>("a window does not fit the size {}", size);
    const int64_t count = (room - window.span()) / window.stride + 1;
    const Shape& so_far = places.partial_shape();
    const Tensor along =
        reshape(arange(window.taps, i64) * window.dilation, {window.taps, 1, 1}) + arange(count, i64) * window.stride;
    places = reshape(expand_dims(places, {1, 3}) * room + along, {so_far[0] * window.taps, so_far[1] * count});
    padded.push_back(room);
    cuts.emplace_back(-window.before, -window.after);
  }
  require(dim(columns, 2) == places.partial_shape()[1],
          fmt::format("{} does not have a column for each window", columns.spec()));
  const Tensor terms = split_axis(columns, 1, any_dim, places.partial_shape()[0]);
  Sizes sizes = {size_along(terms, 0), size_along(terms, 1), {padded.elements()}};
  const Tensor sums = bridge::broadcast_to(astype(0, terms.dtype()), sizes).at(ellipsis, places).add(terms);
  sizes.pop_back();
  for (const int64_t room : padded) sizes.push_back({room});
  return pad_or_crop(bridge::reshape_to(sums, sizes), cuts, astype(0, terms.dtype()));
}

#define GYRE_WINDOW_ATTRIBUTES "auto_pad dilations kernel_shape pads strides"
// clang-format off
constexpr Operator window_table[] = {
    {"AveragePool", 1, {1}, GYRE_WINDOW_ATTRIBUTES " ceil_mode count_include_pad", Role::computes, run_average_pool},
    {"Col2Im", 18, {3}, "dilations pads strides", Role::computes, run_col2im},
    {"Conv", 1, {2, 3}, GYRE_WINDOW_ATTRIBUTES " group", Role::computes, run_conv},
    {"ConvInteger", 10, {2, 4}, GYRE_WINDOW_ATTRIBUTES " group", Role::any_type, run_conv_integer},
    {"ConvTranspose", 1, {2, 3}, GYRE_WINDOW_ATTRIBUTES " group output_padding output_shape", Role::computes, run_conv_transpose},
    {"GlobalAveragePool", 1, {1}, "", Role::computes, [](const Call& call) -> Outputs { return mean(call[0], spatial_axes(call[0]), true); }},
    {"GlobalMaxPool", 1, {1}, "", Role::computes, [](const Call& call) -> Outputs { return extreme(call, true, spatial_axes(call[0]), true); }},
    {"MaxPool", 1, {1}, GYRE_WINDOW_ATTRIBUTES " ceil_mode storage_order", Role::computes, run_max_pool},
};
// clang-format on
#undef GYRE_WINDOW_ATTRIBUTES

}  // namespace

std::span<const Operator> window_operators() { return window_table; }

}  // namespace gyre::onnx
