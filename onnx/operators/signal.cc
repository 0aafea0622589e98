// Fourier transforms, and the windows and filters that go with them. The parts of a complex number are a last axis.
#include <cmath>
#include <numbers>

#include "onnx/operators.h"

namespace gyre::onnx {
namespace {

using std::numbers::pi;

// The first `bins` frequencies of [..., samples, 1 or 2], as [..., bins, 2].
Tensor spectrum(const Tensor& signal, int64_t bins) {
  const int64_t length = size_along(signal, -2).number, parts = size_along(signal, -1).number;
  const Tensor basis = precompute(length, [&] {
    // Angles are counted in quarters of 2 pi / length, so that the sines are entries of the same table.
    const Tensor cosines = astype(cos(arange(4 * length, f64) * (pi / 2 / length)), signal.dtype());
    const Tensor quarter_turns = expand_dims(arange(2, i64) - expand_dims(arange(parts, i64), 1), 1);
    const Tensor angles =
        expand_dims(outer(4 * arange(length, i64), arange(bins, i64)), {1, 3}) + quarter_turns * length;
    return reshape(take(cosines, angles % (4 * length)), {length * parts, 2 * bins});
  });
  const Tensor product = matmul(merge_axes(signal, signal.rank() - 2), basis);
  return split_axis(product, product.rank() - 1, bins, 2);
}

void require_signal(const Tensor& x) {
  const int64_t parts = x.rank() < 2 ? 0 : size_along(x, -1).number;
  if (parts != 1 && parts != 2) refuse<ShapeError>("its signal is {}, whose last axis must be 1 or 2", x.spec());
}

int64_t checked_length(int64_t length) {
  if (length < 1 || length > INT32_MAX) refuse<ShapeError>("a transform cannot have {} samples", length);
  return length;
}

Outputs run_dft(const Call& call) {
  require_signal(call[0]);
  const int64_t named = call.has(2) ? call.known_number(2) : call.get<int64_t>("axis", call.opset >= 20 ? -2 : 1);
  const int axis = checked_axis(named, call[0].rank());
  if (axis == call[0].rank() - 1) refuse("its axis is that of the real and imaginary parts");
  const bool is_inverse = call.flag("inverse"), is_half = call.flag("onesided");
  const int64_t size = size_along(call[0], axis).number;
  if (size == any_dim && !call.has(1)) refuse<Unsupported>("its length depends on data; run the model eagerly");
  const int64_t length = checked_length(call.has(1)             ? call.known_number(1)
                                        : is_inverse && is_half ? 2 * size - 2
                                                                : size);

  const Tensor at = arange(length, i64), x = moveaxis(call[0], axis, -2);
  if (!is_inverse) {
    const Tensor samples = size == length ? x : take(x, at, -2, OutOfRange::zero);
    return moveaxis(spectrum(samples, is_half ? length / 2 + 1 : length), -2, axis);
  }
  // The inverse is the transform of the frequencies in reverse. A real signal's upper ones are conjugates of the lower.
  const Tensor reversed = (length - at) % length, is_mirrored = is_half & (2 * reversed > length);
  const Tensor signs = where(expand_dims(is_mirrored, 1) & (arange_like(x, -1) == 1), -1, 1);
  // It is taken in f64, so that the imaginary part of a real signal comes back as next to nothing.
  const Tensor frequencies = astype(take(x, where(is_mirrored, at, reversed), -2, OutOfRange::zero), f64) * signs;
  const Tensor y = astype(spectrum(frequencies, length) / length, x.dtype());
  return moveaxis(is_half ? y(ellipsis, Slice{0, 1}) : y, -2, axis);
}

Outputs run_stft(const Call& call) {
  const Tensor signal = call[0].rank() == 2 ? expand_dims(call[0], 2) : call[0];  // PyTorch leaves that axis out
  require_signal(signal);
  if (signal.rank() != 3) refuse<ShapeError>("its signal is {}, and must be [batch, samples, 1 or 2]", signal.spec());
  if (!call.has(2) && !call.has(3)) refuse("it has neither a window nor a frame length");
  const int64_t step = call.known_number(1);
  const int64_t length = checked_length(call.has(3) ? call.known_number(3) : size_along(call[2], 0).number);
  if (step < 1) refuse<ValueError>("its frame step is {}", step);
  if (call.has(2) && call[2].partial_shape() != Shape{length})
    refuse<ShapeError>("its window is {}, and its frames have {} samples", call[2].spec(), length);
  const Tensor slack = dim(signal, 1) - length;
  require(slack >= 0, fmt::format("a frame of {} samples does not fit {}", length, signal.spec()));
  const Tensor firsts = positions(size_from(floor_divide(slack, step) + 1)) * step;
  const Tensor frames = take(signal, expand_dims(firsts, 1) + arange(length, i64), 1);
  return spectrum(call.has(2) ? frames * expand_dims(astype(call[2], signal.dtype()), 1) : frames,
                  call.flag("onesided", true) ? length / 2 + 1 : length);
}

// a - b cos(t) + c cos(2t), as t goes round once.
Tensor cosine_window(const Call& call, double a, double b, double c) {
  call.settle(0);
  const Tensor size = astype(call.scalar(0), i64);
  require(size >= 0, "the size of a window is negative");
  return precompute(size, [&] {
    const Tensor turn = positions(size_from(size)) * (2 * pi) / (call.flag("periodic", true) ? size : size - 1);
    return astype(a - b * cos(turn) + c * cos(2 * turn), call.dtype("output_datatype", f32));
  });
}

// Triangles whose corners are whole bins, at even steps of the mel scale.
Outputs run_mel_weight_matrix(const Call& call) {
  const int64_t bands = checked_length(call.known_number(0)), length = checked_length(call.known_number(1));
  const Tensor rate = astype(call.scalar(2), f64);
  const Tensor lowest = 1 + astype(call.scalar(3), f64) / 700, highest = 1 + astype(call.scalar(4), f64) / 700;
  return precompute(rate + lowest + highest, [&] {
    const Tensor hertz = 700 * (lowest * pow(highest / lowest, arange(bands + 2, f64) / (bands + 2)) - 1);
    const Tensor corners = floor((length + 1) * hertz / rate), bin = expand_dims(arange(length / 2 + 1, f64), 1);
    const Tensor left = corners[Slice{0, -2}], centre = corners[Slice{1, -1}], right = corners[Slice{2}];
    const Tensor slope = where(bin < centre, (bin - left) / (centre - left), (right - bin) / (right - centre));
    return astype(where(bin == centre, 1, maximum(slope, 0)), call.dtype("output_datatype", f32));
  });
}

// clang-format off
constexpr Operator signal_table[] = {
    {"BlackmanWindow", 17, {1}, "output_datatype periodic", Role::any_type, [](const Call& call) -> Outputs { return cosine_window(call, 0.42, 0.5, 0.08); }},
    {"DFT", 17, {1, 3}, "axis inverse onesided", Role::computes, run_dft},
    {"HammingWindow", 17, {1}, "output_datatype periodic", Role::any_type, [](const Call& call) -> Outputs { return cosine_window(call, 25.0 / 46, 21.0 / 46, 0); }},
    {"HannWindow", 17, {1}, "output_datatype periodic", Role::any_type, [](const Call& call) -> Outputs { return cosine_window(call, 0.5, 0.5, 0); }},
    {"MelWeightMatrix", 17, {5}, "output_datatype", Role::any_type, run_mel_weight_matrix},
    {"STFT", 17, {2, 4}, "onesided", Role::computes, run_stft},
};
// clang-format on

}  // namespace

std::span<const Operator> signal_operators() { return signal_table; }

}  // namespace gyre::onnx
