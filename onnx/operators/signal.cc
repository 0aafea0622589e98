// Fourier transforms, and the windows and filters that go with them. The parts of a complex number are a last axis.
#include <gyre/complex.h>

#include <numbers>

#include "onnx/operators.h"

namespace gyre::onnx {
namespace {

using std::numbers::pi;

Tensor signal_part(const Tensor& signal, int part) { return signal(ellipsis, part); }
bool is_real(const Tensor& signal) { return size_along(signal, -1).number == 1; }
Complex complex_of(const Tensor& signal) {
  return is_real(signal) ? to_complex(signal_part(signal, 0)) : Complex{signal_part(signal, 0), signal_part(signal, 1)};
}
Tensor signal_of(const Complex& z) { return stack({z.real, z.imag}, -1); }

Tensor spectrum(const Tensor& signal, int axis, int64_t length, bool is_half) {
  const FftOptions options{.axis = axis, .size = length};
  if (is_half && is_real(signal)) return signal_of(rfft(signal_part(signal, 0), options));
  return slice_along(signal_of(fft(complex_of(signal), options)), axis, {0, is_half ? length / 2 + 1 : length});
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
  if (!is_inverse) return spectrum(call[0], axis, length, is_half);
  const Complex terms = complex_of(call[0]);
  const FftOptions options{.axis = axis, .size = length};
  return is_half ? expand_dims(irfft(terms, options), -1) : signal_of(ifft(terms, options));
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
  return spectrum(call.has(2) ? frames * expand_dims(astype(call[2], signal.dtype()), 1) : frames, 2, length,
                  call.flag("onesided", true));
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

Outputs run_hamming_window(const Call& call) {
  if (call.opset < 29) return cosine_window(call, 25.0 / 46, 21.0 / 46, 0);
  return cosine_window(call, call.get<float>("alpha", 0.54F), call.get<float>("beta", 0.46F), 0);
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
    {"HammingWindow", 17, {1}, "alpha beta output_datatype periodic", Role::any_type, run_hamming_window},
    {"HannWindow", 17, {1}, "output_datatype periodic", Role::any_type, [](const Call& call) -> Outputs { return cosine_window(call, 0.5, 0.5, 0); }},
    {"MelWeightMatrix", 17, {5}, "output_datatype", Role::any_type, run_mel_weight_matrix},
    {"STFT", 17, {2, 4}, "onesided", Role::computes, run_stft},
};
// clang-format on

}  // namespace

std::span<const Operator> signal_operators() { return signal_table; }

}  // namespace gyre::onnx
