// Operators that read a tensor between its elements: Resize, Upsample and GridSample, with its AffineGrid.
#include <algorithm>
#include <cmath>

#include "onnx/operators.h"

namespace gyre::onnx {
namespace {

// The weight of an element at some distance from the place that is read.
struct Interpolation {
  int radius;  // 1 is linear, and 2 cubic
  float cubic_a = -0.75F;

  Tensor weight(const Tensor& offset) const {
    const Tensor d = minimum(abs(offset), radius);
    if (radius == 1) return 1 - d;
    return where(d <= 1, ((cubic_a + 2.0) * d - (cubic_a + 3.0)) * d * d + 1, cubic_a * (d - 1) * square(d - 2));
  }
};

// One axis of a Resize. Its scale is a fraction of f64s, so that places that are whole come out so.
struct ResizedAxis {
  int axis;
  Size size;
  Tensor numerator, denominator;
  Tensor start = 0.0, end = 1.0;  // of the region of interest
};

class Resize {
 public:
  Resize(const Call& call, bool is_upsample)
      : call_(call),
        is_old_(is_upsample || call.opset < 11),
        mode_(call.choice("mode", {"nearest", "linear", "cubic"})),
        transform_(is_old_ ? "asymmetric"
                           : call.choice("coordinate_transformation_mode",
                                         {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                                          "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"})) {}

  Tensor run() const {
    const DType dtype = call_[0].dtype();
    Tensor x = mode_ == "nearest" ? call_[0] : is_float(dtype) ? widened(call_[0]) : astype(call_[0], f64);
    std::vector<ResizedAxis> axes = resized_axes();
    // Gathers along the last axis are the slowest, so they come while an enlarged tensor is still small.
    std::ranges::sort(axes, std::greater(), &ResizedAxis::axis);
    for (const ResizedAxis& each : axes) {
      const Tensor is_same = each.numerator == each.denominator;
      if (is_same.is_traced() || !is_same || transform_.starts_with("tf_")) x = resample(x, each);
    }
    return astype(is_float(x.dtype()) && !is_float(dtype) ? round(x) : x, dtype);
  }

 private:
  Tensor length_of(int axis) const { return astype(dim(call_[0], axis), f64); }
  bool has_elements(size_t input) const { return call_.has(input) && call_[input].partial_shape().elements() != 0; }

  // Element i of a list with `count` of them.
  static Tensor entry(const Tensor& list, size_t i, size_t count) {
    if (list.partial_shape() != Shape{count}) refuse<ShapeError>("{} does not have {} elements", list.spec(), count);
    return precompute(list, [&] { return astype(list[i], f64); });
  }

  std::vector<ResizedAxis> resized_axes() const {
    const auto named = call_.get<Integers>("axes", counting(0, call_[0].rank()));
    if (!is_old_ && has_elements(2) == has_elements(3)) refuse("it must have either scales or sizes");
    std::vector<ResizedAxis> axes;
    for (size_t i = 0; i < named.size(); ++i) {
      const int axis = checked_axis(named[i], call_[0].rank());
      if (std::ranges::count(axes, axis, &ResizedAxis::axis) > 0) refuse("it names axis {} twice", axis);
      axes.push_back(!is_old_ && has_elements(3) ? by_size(axis, i, named.size()) : by_scale(axis, i, named.size()));
      if (transform_ != "tf_crop_and_resize") continue;
      axes[i].start = entry(call_[1], i, 2 * named.size());
      axes[i].end = entry(call_[1], named.size() + i, 2 * named.size());
    }
    if (!is_old_ && has_elements(3) && !axes.empty()) keep_aspect_ratio(axes);
    return axes;
  }

  ResizedAxis by_scale(int axis, size_t i, size_t count) const {
    const Tensor scales =
        call_.has("scales") ? tensor(call_.get<std::vector<float>>("scales")) : call_[is_old_ ? 1 : 2];
    const Tensor scale = entry(scales, i, count);
    require((scale > 0) & (scale < max_counted_elements), "a scale is not positive, or is past the size limit");
    return {axis, size_from(astype(astype(length_of(axis) * scale, f32), i64)), scale, 1.0};
  }

  ResizedAxis by_size(int axis, size_t i, size_t count) const {
    Tensor size = entry(call_[3], i, count);
    const Size listed = call_.sizes(3)[i];
    if (!listed.owner.is_defined()) size = static_cast<double>(listed.number);
    require(size >= 0, "a size is negative");
    return {axis, listed, size, length_of(axis)};
  }

  void keep_aspect_ratio(std::vector<ResizedAxis>& axes) const {
    const std::string_view policy = call_.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
    if (policy == "stretch") return;
    Tensor scale = axes[0].numerator / axes[0].denominator;
    for (const ResizedAxis& each : axes)
      scale = (policy == "not_larger" ? minimum : maximum)(scale, each.numerator / each.denominator);
    for (ResizedAxis& each : axes) {
      each.size = size_from(astype(length_of(each.axis) * scale + 0.5, i64));
      each.numerator = scale;
      each.denominator = 1.0;
    }
  }

  // Where each position of the result lies in the input.
  Tensor places_of(const ResizedAxis& each) const {
    const Tensor at = astype(positions(each.size), f64), length = length_of(each.axis), count = astype(dim(at, 0), f64);
    const auto unscaled = [&](const Tensor& x) { return x * each.denominator / each.numerator; };
    Tensor exact_count = length * each.numerator / each.denominator, centred = unscaled(at + 0.5) - 0.5;
    if (transform_ == "asymmetric") return unscaled(at);
    if (transform_ == "half_pixel") return centred;
    if (transform_ == "pytorch_half_pixel") return where(count > 1, centred, 0);
    if (transform_ == "half_pixel_symmetric") return centred + length / 2 * (1 - count / exact_count);
    if (transform_ == "tf_half_pixel_for_nn") return unscaled(at + 0.5);
    if (transform_ == "align_corners") return where(count > 1, at * (length - 1) / (count - 1), 0);
    const Tensor fraction = where(count > 1, at / (count - 1), 0.5);
    return (each.start + fraction * (each.end - each.start)) * (length - 1);
  }

  // Scales are f32s, so a place within their rounding of a boundary is on it.
  Tensor nearest(const ResizedAxis& each) const {
    const Tensor place = astype(astype(places_of(each), f32), f64);
    if (is_old_) return where(each.numerator < each.denominator, ceil(place), floor(place));
    const auto mode = call_.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
    if (mode.starts_with("round")) return mode.ends_with("floor") ? ceil(place - 0.5) : floor(place + 0.5);
    return mode == "floor" ? floor(place) : ceil(place);
  }

  // Against aliasing, the window widens as much as the axis shrinks.
  Tensor stretch(const ResizedAxis& each) const {
    return call_.flag("antialias") ? maximum(each.denominator / each.numerator, 1) : Tensor(1.0);
  }

  // [taps, positions]
  Tensor neighbours(const ResizedAxis& each, int radius) const {
    const Tensor reach = astype(ceil(radius * minimum(stretch(each), max_counted_elements)), i64);
    return floor(places_of(each)) +
           expand_dims(positions(size_from(where(each.numerator > 0, 2 * reach, 0))) - reach + 1, 1);
  }

  Tensor resample(const Tensor& x, const ResizedAxis& each) const {
    const Tensor last = length_of(each.axis) - 1;
    // Tables are made now if all that they follow from is known.
    const Tensor sources = each.size.owner.is_defined() ? dim(each.size.owner, each.size.axis) : Tensor(0);
    const Tensor known = sources + last + each.numerator + each.start + each.end;
    const auto table = [&](Callback<Tensor()> compute) {
      return precompute(known, [&] {
        const Tensor values = compute();
        return expand_dims(values, axes_from(values.rank(), values.rank() + x.rank() - 1 - each.axis));
      });
    };
    const auto read = [&](Callback<Tensor()> places) {
      return take(x, precompute(known, [&] { return astype(clip(places(), 0, last), i64); }), each.axis);
    };
    Tensor y;
    if (mode_ == "nearest") {
      y = read([&] { return nearest(each); });
    } else {
      const Interpolation kernel{mode_ == "linear" ? 1 : 2, call_.get<float>("cubic_coeff_a", -0.75F)};
      const Tensor weights = table([&] {
        const Tensor taps = neighbours(each, kernel.radius);
        const Tensor counts = call_.flag("exclude_outside") ? (taps >= 0) & (taps <= last) : Tensor(true);
        const Tensor raw = where(counts, kernel.weight((taps - places_of(each)) / stretch(each)), 0);
        return astype(raw / sum(raw, 0), x.dtype());
      });
      y = sum(read([&] { return neighbours(each, kernel.radius); }) * weights, each.axis);
    }
    if (transform_ != "tf_crop_and_resize") return y;
    const Tensor is_inside = table([&] { return (places_of(each) >= 0) & (places_of(each) <= last); });
    return where(is_inside, y, astype(call_.get<float>("extrapolation_value", 0), y.dtype()));
  }

  const Call& call_;
  bool is_old_;  // its inputs are the data and the scales
  std::string_view mode_;
  std::string_view transform_;
};

// An element that a GridSample reads for each point, and its weight.
struct Tap {
  Tensor index, weight;
};

std::vector<Tap> taps_along(const Call& call, const Tensor& coordinate, const Tensor& size) {
  const auto mode = call.choice("mode", {"linear", "nearest", "cubic", "bilinear", "bicubic"});
  const auto padding = call.choice("padding_mode", {"zeros", "border", "reflection"});
  const bool aligns = call.flag("align_corners");
  const Tensor place = aligns ? (coordinate + 1) / 2 * (size - 1) : ((coordinate + 1) * size - 1) / 2;
  const auto tap = [&](const Tensor& at, const Tensor& weight) -> Tap {
    const Tensor index = astype(at, i64), inside = clip(index, 0, size - 1);
    if (padding == "zeros") return {inside, where(index == inside, weight, 0)};
    if (padding == "border") return {inside, weight};
    const Tensor period = aligns ? maximum(2 * size - 2, 1) : 2 * size, phase = index % period;
    return {minimum(phase, period - phase - (aligns ? 0 : 1)), weight};
  };
  if (mode == "nearest") return {tap(round(place), astype(1, place.dtype()))};
  const Interpolation kernel{mode.ends_with("linear") ? 1 : 2};
  std::vector<Tap> taps;
  for (int offset = 1 - kernel.radius; offset <= kernel.radius; ++offset)
    taps.push_back(tap(floor(place) + offset, kernel.weight(floor(place) + offset - place)));
  return taps;
}

Outputs run_grid_sample(const Call& call) {
  const Tensor x = is_float(call[0].dtype()) ? call[0] : astype(call[0], f64);
  const Tensor& grid = call[1];
  const int axes = x.rank() - 2;
  if (axes < 1 || grid.rank() != x.rank() || size_along(grid, -1).number != axes || !is_float(grid.dtype()))
    refuse<ShapeError>("the grid {} does not suit {}", grid.spec(), call[0].spec());
  const Tensor points = bridge::reshape_to(grid, {size_along(grid, 0), {1}, size_across(grid, 1, axes + 1), {axes}});
  std::vector<Tap> taps = {{int64_t{0}, astype(1, x.dtype())}};
  for (int axis = 0; axis < axes; ++axis) {
    const Tensor size = dim(x, 2 + axis);
    std::vector<Tap> finer;
    for (const Tap& inner : taps_along(call, points(ellipsis, axes - 1 - axis), size)) {
      for (const Tap& outer : taps) finer.push_back({outer.index * size + inner.index, outer.weight * inner.weight});
    }
    taps = std::move(finer);
  }
  Sizes sizes = {size_along(x, 0), size_along(x, 1), size_across(x, 2, x.rank())};
  const Tensor planes = bridge::reshape_to(x, sizes);
  Tensor y = astype(0, x.dtype());
  for (const Tap& tap : taps) y += where(tap.weight == 0, 0, tap.weight * take_along_axis(planes, tap.index, 2));
  sizes.pop_back();
  for (int axis = 1; axis <= axes; ++axis) sizes.push_back(size_along(grid, axis));
  return astype(bridge::reshape_to(y, sizes), call[0].dtype());
}

// Coordinates run from the last axis to the first, and from -1 to 1.
Outputs run_affine_grid(const Call& call) {
  const Tensor& theta = call[0];
  const Sizes sizes = call.sizes(1);
  const int axes = static_cast<int>(sizes.size()) - 2;
  if (axes < 1 || theta.rank() != 3 || theta.partial_shape().slice(1) != Shape{axes, axes + 1})
    refuse<ShapeError>("the matrices {} do not suit an image of {} axes", theta.spec(), sizes.size());
  const auto column = [&](int i) { return expand_dims(theta(ellipsis, i), axes_from(1, 1 + axes)); };
  Tensor grid = column(axes);
  for (int axis = 0; axis < axes; ++axis) {
    const Tensor at = astype(positions(sizes[2 + axis]), theta.dtype()), count = astype(dim(at, 0), theta.dtype());
    const Tensor place = call.flag("align_corners") ? 2 * at / maximum(count - 1, 1) - 1 : (2 * at + 1) / count - 1;
    grid += expand_dims(place, axes_from(1, 1 + axes - axis)) * column(axes - 1 - axis);
  }
  return grid;
}

// clang-format off
constexpr Operator resampling_table[] = {
    {"AffineGrid", 20, {2}, "align_corners", Role::computes, run_affine_grid},
    {"GridSample", 16, {2}, "align_corners mode padding_mode", Role::computes, run_grid_sample},
    {"Resize", 10, {1, 4},
     "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside extrapolation_value keep_aspect_ratio_policy mode nearest_mode",
     Role::any_type, [](const Call& call) -> Outputs { return Resize(call, false).run(); }},
    {"Upsample", 7, {1, 2}, "mode scales", Role::any_type, [](const Call& call) -> Outputs { return Resize(call, true).run(); }},
};
// clang-format on

}  // namespace

std::span<const Operator> resampling_operators() { return resampling_table; }

}  // namespace gyre::onnx
