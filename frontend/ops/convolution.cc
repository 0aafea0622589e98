// A convolution is a matrix product of the input's windows and the filters. Channels go last, so that a window is made
// of contiguous runs, and so that one convolution reads the product of the one before in the order it was written.
#include <gyre/convolution.h>
#include <gyre/functional.h>
#include <gyre/ops.h>

#include <algorithm>
#include <optional>
#include <vector>

#include "frontend/bridge.h"
#include "frontend/ops/support.h"

namespace gyre {
namespace {

constexpr int max_spatial_axes = 3;
// Keeps the arithmetic on strides and dilations from overflowing.
constexpr int64_t max_step = int64_t{1} << 31;
// Up to here, filters that each see one channel are applied tap by tap.
constexpr int64_t max_unrolled_taps = 49;
// The windows that eager code makes at once: as many as stay in the cache, and enough for a product's tiles.
constexpr int64_t max_band_elements = 1 << 18, min_band_rows = 256;

class Convolution {
 public:
  Convolution(const Operand& x, const Operand& filters, ConvOptions options, bool filters_last = false)
      : call_{"conv", x.where()},
        x_(to_tensor(x, numeric(call_.promote(x, filters)))),
        filters_(to_tensor(filters, x_.dtype())),
        filters_last_(filters_last),
        shape_(filters_.partial_shape()),
        options_(std::move(options)),
        axes_(x_.rank() - 2) {
    if (filters_last) shape_ = Shape{shape_[-1], shape_[-2]} + shape_.slice(0, shape_.rank() - 2);
    check_shapes();
    complete(options_.strides, "strides", 1);
    complete(options_.dilations, "dilations", 1);
    complete(options_.padding, "paddings", {0, 0});
    for (int axis = 0; axis < axes_; ++axis) check_window(axis);
  }

  Tensor compute() const {
    const bool is_depthwise = shape_[0] == options_.groups && shape_[1] == 1 && options_.groups > 1;
    return is_depthwise && taps().elements() <= max_unrolled_taps ? tap_by_tap() : as_product();
  }

 private:
  Shape taps() const { return shape_.slice(2); }
  // From a window's first tap to its last.
  int64_t reach(int axis) const { return Shape{taps()[axis] - 1, options_.dilations[axis]}.elements(); }

  void check_shapes() const {
    const Shape &x = x_.partial_shape(), &filters = shape_;
    if (axes_ < 1 || axes_ > max_spatial_axes || filters.rank() != x.rank()) {
      call_.fail<ShapeError>("input {} and filters {} must both have two axes, then one to three spatial ones", x,
                             filters);
    }
    if (!filters.is_known()) call_.fail<ShapeError>("the shape of filters {} must be known while tracing", filters);
    if (filters.elements() == 0) call_.fail<ShapeError>("filters {} are empty", filters);
    const int64_t groups = options_.groups;
    if (groups < 1 || filters[0] % groups != 0)
      call_.fail<ValueError>("filters {} do not make {} equal groups", filters, groups);
    if (x[1] != any_dim && x[1] != filters[1] * groups) {
      call_.fail<ShapeError>("input {} has {} channels, but filters {} with groups = {} take {}", x, x[1], filters,
                             groups, filters[1] * groups);
    }
  }

  template <class T>
  void complete(std::vector<T>& list, std::string_view name, std::type_identity_t<T> usual) const {
    if (list.empty()) list.assign(axes_, usual);
    if (std::ssize(list) != axes_)
      call_.fail<ValueError>("there are {} {} for {} spatial axes", list.size(), name, axes_);
  }

  void check_window(int axis) const {
    const auto [before, after] = options_.padding[axis];
    for (const int64_t step : {options_.strides[axis], options_.dilations[axis]}) {
      if (step < 1 || step > max_step)
        call_.fail<ValueError>("a stride or dilation of {} is not from 1 to {}", step, max_step);
    }
    for (const int64_t width : {before, after}) {
      if (width < 0 || width > max_step) call_.fail<ValueError>("a padding of {} is not from 0 to {}", width, max_step);
    }
    if (const int64_t size = x_.partial_shape()[2 + axis]; size != any_dim && size + before + after <= reach(axis)) {
      call_.fail<ShapeError>("filters {} do not fit inside input {} along axis {}; add padding", shape_,
                             x_.partial_shape(), 2 + axis);
    }
  }

  Tensor padded(const Tensor& x, int first_spatial_axis) const {
    std::vector<std::pair<int64_t, int64_t>> widths(x.rank());
    std::ranges::copy(options_.padding, widths.begin() + first_spatial_axis);
    const bool is_needed =
        std::ranges::any_of(widths, [](const auto& width) { return width.first + width.second > 0; });
    return is_needed ? pad(call_(x), widths) : x;
  }

  // The positions of one tap, in every window along an axis.
  rt::Range positions_of_tap(int axis, int64_t tap) const {
    const int64_t first = tap * options_.dilations[axis], spare = reach(axis) - first;
    return {first, spare == 0 ? std::nullopt : std::optional(-spare), options_.strides[axis]};
  }

  Tensor tap_by_tap() const {
    // The longer of the channels and the rows goes last, where vectors run.
    const bool channels_last = x_.partial_shape()[-1] != any_dim && options_.groups >= x_.partial_shape()[-1];
    const int first_axis = channels_last ? 1 : 2;
    const Tensor x = padded(channels_last ? moveaxis(x_, 1, -1) : x_, first_axis);
    const Tensor weights = reshape(filters_, {options_.groups, -1});
    Tensor total;
    for (int64_t tap = 0; tap < taps().elements(); ++tap) {
      Tensor shifted = x;
      for (int64_t axis = axes_ - 1, rest = tap; axis >= 0; rest /= taps()[axis--]) {
        shifted =
            frontend::slice_axis(shifted, first_axis + axis, positions_of_tap(axis, rest % taps()[axis]), call_.where);
      }
      const Tensor term = shifted * frontend::insert_axes(weights(Slice{}, tap),
                                                          channels_last ? 0 : ((1U << axes_) - 1) << 1, call_.where);
      total = tap == 0 ? term : total + term;
    }
    return channels_last ? moveaxis(total, -1, 1) : total;
  }

  // From [batch, space..., channels] to [batch, positions..., taps..., channels].
  Tensor windows(const Tensor& x) const {
    const uint32_t all = (1U << 2 * axes_) - 1;
    std::vector<Tensor> operands = {x};
    for (int axis = 0; axis < axes_; ++axis) {
      const Tensor everywhere = frontend::positions_along(x, 1 + axis, 0, call_.where);
      const Tensor starts = frontend::slice_axis(everywhere, 0, positions_of_tap(axis, 0), call_.where);
      const Tensor offsets =
          arange({taps()[axis], call_.where}, starts.dtype()) * std::min(options_.dilations[axis], reach(axis));
      operands.push_back(frontend::insert_axes(starts, all & ~(1U << axis), call_.where) +
                         frontend::insert_axes(offsets, all & ~(1U << (axes_ + axis)), call_.where));
    }
    return apply(Op::gather, operands, rt::Indexing{1, rt::Bounds::proven}, call_.where);
  }

  // [groups, taps * channels, filters], with the last two counted within a group.
  Tensor filter_matrices() const {
    const int64_t each = shape_[0] / options_.groups;
    const auto lay_out = [&] {
      if (filters_last_) return reshape(filters_, {1, -1, each});
      const Tensor grouped = reshape(filters_, {options_.groups, each, shape_[1], -1});
      return reshape(transpose(grouped, {0, 3, 2, 1}), {options_.groups, -1, each});
    };
    return filters_.is_traced() ? lay_out() : bridge::precomputed(lay_out);
  }

  // Compiled code reads the windows where they lie. Eager code makes them, a band at a time.
  Tensor slide(const Tensor& x, const Tensor& matrix) const {
    const int64_t depth = matrix.shape()[0];
    if (!frontend::is_tracing()) {
      Shape positions = {x.shape()[0]};
      for (int axis = 0; axis < axes_; ++axis)
        positions.push_back(positions_of_tap(axis, 0).resolve(x.shape()[1 + axis]).count);
      if (positions.elements() > std::max(min_band_rows, max_band_elements / depth)) {
        const int axis = static_cast<int>(std::ranges::find_if(positions, [](int64_t count) { return count > 1; }) -
                                          positions.begin());
        const int64_t stride = axis == 0 ? 1 : options_.strides[axis - 1], middle = positions[axis] / 2 * stride;
        const auto band = [&](const rt::Range& range) {
          return slide(frontend::slice_axis(x, axis, range, call_.where), matrix);
        };
        const Tensor front = band({0, middle - stride + 1 + (axis == 0 ? 0 : reach(axis - 1))});
        return concatenate({front, band({middle, std::nullopt})}, axis, call_.where);
      }
    }
    const Tensor all = windows(x);
    return matmul(call_(Sizes().add(all, 0, 1 + axes_).add(depth).reshape(all, call_.where)), matrix);
  }

  Tensor as_product() const {
    const Tensor x = padded(moveaxis(x_, 1, -1), 1), matrices = filter_matrices();
    if (options_.groups == 1) return moveaxis(slide(x, squeeze(matrices, 0)), -1, 1);
    const Tensor grouped = Sizes().add(x, 0, 1 + axes_).add(options_.groups).add(shape_[1]).reshape(x, call_.where);
    const auto each = [&](const Tensor& part, const Tensor& matrix) { return slide(part, matrix); };
    const Tensor product = moveaxis(vmap(each, {}, call_.where)(moveaxis(grouped, -2, 0), matrices), 0, -2);
    return moveaxis(Sizes().add(product, 0, 1 + axes_).add(shape_[0]).reshape(product, call_.where), -1, 1);
  }

  OpCall call_;
  Tensor x_;
  Tensor filters_;
  bool filters_last_;
  Shape shape_;  // [filters, channels, taps...], however they lie
  ConvOptions options_;
  int axes_;  // the spatial ones
};

}  // namespace

Tensor conv(const Operand& x, const Operand& filters, const ConvOptions& options) {
  return Convolution(x, filters, options).compute();
}

Tensor bridge::conv_with_filters_last(const Tensor& x, const Tensor& filters, const ConvOptions& options) {
  return Convolution(x, filters, options, true).compute();
}

}  // namespace gyre
