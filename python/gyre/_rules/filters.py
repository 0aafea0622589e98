"""The filters of scipy.signal and scipy.ndimage, and the cosine and sine transforms."""

from __future__ import annotations

import functools
import sys
from typing import Any

import numpy as np

from .._control.calls import converted
from .._errors import refuse
from .._trace.containers import new_dict
from .._trace.dispatch import RULES, on_host, rule
from .._trace.operands import as_array, axes_of, axis_of, from_host, known, operand
from .._trace.raw import FLOAT
from .scipy import floats
from .shapes import atleast_2d

_PADDINGS = {"reflect": "symmetric", "mirror": "reflect", "nearest": "edge", "wrap": "wrap", "constant": "constant"}
_LONGEST_TRANSFORM = 1024


@converted
def _filtered(b: Any, a: Any, x: Any, state: Any) -> Any:
    """In the transposed direct form. The state has a last row of zeros."""
    y = np.empty_like(x)
    for t in range(len(x)):
        y[t] = out = b[0] * x[t] + state[0]
        state[:-1] = state[1:] + np.multiply.outer(b[1:], x[t]) - np.multiply.outer(a[1:], out)
    return y


def _taps(b: Any, a: Any) -> list[Any]:
    """Of one length, with a[0] at 1."""
    b, a = (np.atleast_1d(as_array(each)) for each in (b, a))
    return [np.pad(each / a[0], (0, max(len(a), len(b)) - len(each))) for each in (b, a)]


@rule("scipy.signal.lfilter")
def lfilter(b: Any, a: Any, x: Any, axis: int = -1, zi: Any = None) -> Any:
    dtype = np.result_type(*(as_array(each) for each in (b, a, x, zi) if each is not None), 1.0)
    taps, signal = [each.astype(dtype) for each in _taps(b, a)], np.moveaxis(as_array(x).astype(dtype), axis, 0)
    state = RULES[np.zeros]((len(taps[0]), *signal.shape[1:]), dtype)
    if zi is not None:
        if as_array(zi).ndim != signal.ndim or as_array(zi).dims[axis] not in (1, len(state) - 1):
            raise ValueError("Unexpected shape for zi")
        state[:-1] = np.moveaxis(as_array(zi), axis, 0)
    y = np.moveaxis(_filtered(*taps, signal, state), 0, axis).copy()
    return y if zi is None else (y, np.moveaxis(state[:-1], 0, axis).copy())


@rule("scipy.signal.lfilter_zi")
def lfilter_zi(b: Any, a: Any) -> Any:
    b, a = _taps(b, a)
    return np.cumsum((b - b.sum() / a.sum() * a)[:0:-1])[::-1].copy()


@rule("scipy.signal.sosfilt")
def sosfilt(sos: Any, x: Any, axis: int = -1, zi: Any = None) -> Any:
    sections, states = atleast_2d(sos), []
    if sections.dims[1:] != (6,):
        raise ValueError("sos array must be shape (n_sections, 6)")
    for at, section in enumerate(sections):
        x = lfilter(section[:3], section[3:], x, axis, None if zi is None else as_array(zi)[at])
        if zi is not None:
            x, state = x
            states.append(state)
    return x if zi is None else (x, np.stack(states))


@rule("scipy.signal.filtfilt")
def filtfilt(b: Any, a: Any, x: Any, axis: int = -1) -> Any:
    steady, signal = lfilter_zi(b, a), np.moveaxis(floats(x), axis, -1)
    edge = 3 * (len(steady) + 1)
    if int(signal.shape[-1]) <= edge:
        raise ValueError(f"The length of the input vector x must be greater than padlen, which is {edge}.")
    ends = 2 * signal[..., :1] - signal[..., edge:0:-1], 2 * signal[..., -1:] - signal[..., -2 : -edge - 2 : -1]
    y = np.concatenate([ends[0], signal, ends[1]], -1)
    for _ in range(2):
        y = lfilter(b, a, y, zi=steady * y[..., :1])[0][..., ::-1]
    return np.moveaxis(y[..., edge:-edge], -1, axis)


@rule("scipy.signal.detrend")
def detrend(data: Any, axis: int = -1, type: str = "linear") -> Any:
    if type not in ("linear", "l", "constant", "c"):
        raise ValueError("Trend type must be 'linear' or 'constant'.")
    x = np.moveaxis(floats(data), axis, -1)
    level, count = x - x.mean(-1, keepdims=True), x.shape[-1]
    if type.startswith("l"):
        times = (RULES[np.arange](count) - (count - 1) / 2).astype(x.real.dtype)
        level -= (level @ times)[..., None] / np.maximum(times @ times, 0.5) * times
    return np.moveaxis(level, -1, axis)


@converted
def _peaks(x: Any) -> Any:
    """The middle of each top, which may be flat."""
    found, start = np.zeros(len(x), bool), 0
    for at in range(1, len(x)):
        if x[at] != x[at - 1]:
            if start and x[at] < x[at - 1]:
                found[(start + at - 1) // 2] = True
            start = at if x[at] > x[at - 1] else 0
    return np.flatnonzero(found)


@rule("scipy.signal.find_peaks")
def find_peaks(x: Any, height: Any = None) -> Any:
    signal = as_array(x).astype(FLOAT)
    if len(signal.dims) != 1:
        raise ValueError("`x` must be a 1-D array")
    peaks = _peaks(signal)
    if height is None:
        return peaks, new_dict(())
    if operand(height).dims:
        refuse("find_peaks can be compiled for a height that is one number; pick from its peaks with a mask")
    peaks = peaks[signal[peaks] >= height]
    return peaks, new_dict({"peak_heights": signal[peaks]})


@converted
def _slid(padded: Any, kernel: Any) -> Any:
    shape = tuple([size - taps + 1 for size, taps in zip(padded.shape, kernel.shape, strict=True)])
    total = np.zeros(shape, np.result_type(padded, kernel))
    for at in np.ndindex(kernel.shape):
        total += kernel[at] * padded[tuple([slice(first, first + size) for first, size in zip(at, shape, strict=True)])]
    return total


def _convolved(image: Any, kernel: Any, mode: str, padding: str = "constant") -> Any:
    if image.ndim != kernel.ndim or mode not in ("full", "same", "valid"):
        raise ValueError("a convolution takes arrays of one rank, and a mode of full, same or valid")
    if mode == "valid" and kernel.size > image.size:
        image, kernel = kernel, image
    widths = [{"full": (n - 1, n - 1), "same": (n // 2, (n - 1) // 2), "valid": (0, 0)}[mode] for n in kernel.dims]
    return _slid(np.pad(image, widths, padding), np.flip(kernel))  # type: ignore[call-overload]


@rule("scipy.signal.convolve")
def convolve(in1: Any, in2: Any, mode: str = "full") -> Any:
    a, b = as_array(in1), as_array(in2)
    if len(a.dims) > 1:
        return _convolved(a, b, mode)
    return np.convolve(a, b)[(len(b) - 1) // 2 :][: len(a)].copy() if mode == "same" else RULES[np.convolve](a, b, mode)


rule("scipy.signal.fftconvolve")(lambda in1, in2, mode="full": convolve(floats(in1), floats(in2), mode))
rule("scipy.signal.correlate")(lambda in1, in2, mode="full": convolve(in1, np.flip(as_array(in2)).conj(), mode))


@rule("scipy.signal.convolve2d")
def convolve2d(in1: Any, in2: Any, mode: str = "full", boundary: str = "fill") -> Any:
    paddings = {"fill": "constant", "wrap": "wrap", "symm": "symmetric"}
    if len(as_array(in1).dims) != 2 or boundary not in paddings:
        raise ValueError("convolve2d takes two matrices, and a boundary of fill, wrap or symm")
    return _convolved(as_array(in1), as_array(in2), mode, paddings[boundary])


@rule("scipy.signal.correlate2d")
def correlate2d(in1: Any, in2: Any, mode: str = "full", boundary: str = "fill") -> Any:
    return np.flip(convolve2d(np.flip(as_array(in1)), as_array(in2).conj(), mode, boundary)).copy()


@rule("scipy.signal.hilbert")
def hilbert(x: Any, *, axis: int = -1) -> Any:
    if as_array(x).dtype.kind == "c":
        raise ValueError("x must be real.")
    spectrum: Any = np.fft.fft(np.moveaxis(as_array(x), axis, -1))
    count = int(spectrum.shape[-1])
    spectrum[..., 1 : (count + 1) // 2] *= 2
    spectrum[..., count // 2 + 1 :] = 0
    return np.moveaxis(np.fft.ifft(spectrum), -1, axis)


@rule("scipy.signal.savgol_filter")
def savgol_filter(x: Any, window_length: int, polyorder: int, deriv: int = 0, delta: Any = 1.0, axis: int = -1) -> Any:
    """SciPy itself gives the weights for each place in one window."""
    known(window_length, polyorder, deriv)
    signal, half = np.moveaxis(floats(x), axis, -1), window_length // 2
    if window_length % 2 == 0 or window_length > int(signal.shape[-1]):
        refuse("savgol_filter can be compiled for an odd window that is no longer than the signal; change its length")
    weights = on_host(sys.modules["scipy.signal"].savgol_filter, np.eye(window_length), window_length, polyorder, deriv)
    smooth = _along(signal, weights[:, half], -1, "constant", 0.0)
    smooth[..., :half] = signal[..., :window_length] @ weights[:, :half]
    smooth[..., smooth.dims[-1] - half :] = signal[..., -window_length:] @ weights[:, half + 1 :]
    return np.moveaxis((smooth / delta**deriv).astype(smooth.dtype), -1, axis)


@rule("scipy.signal.medfilt")
def medfilt(volume: Any, kernel_size: Any = 3) -> Any:
    if not all(size % 2 for size in _each_axis(volume, kernel_size)):
        raise ValueError("Each element of kernel_size should be odd.")
    return _ranked(_middle, volume, kernel_size, mode="constant")


def _padded(image: Any, widths: Any, mode: str, cval: Any) -> Any:
    if mode not in _PADDINGS:
        refuse(f"the mode {mode!r} cannot be compiled; use one of {', '.join(_PADDINGS)}")
    return RULES[np.pad](image, widths, _PADDINGS[mode], constant_values=cval)


def _weighted(image: Any, weights: Any, mode: str, cval: Any, flips: bool = False) -> Any:
    """SciPy sums in double precision, and rounds each pass to the image's type."""
    image, kernel = as_array(image), as_array(weights).astype(FLOAT)
    if kernel.ndim != image.ndim:
        raise RuntimeError("filter weights array has incorrect shape.")
    if image.dtype.kind != "f" and (image.dtype.kind not in "iu" or as_array(weights).dtype.kind not in "biu"):
        refuse("this filter can be compiled for floats, or for integers with integer weights; use astype(float)")
    widths = [(n // 2, (n - 1) // 2)[:: -1 if flips else 1] for n in kernel.dims]
    total = _slid(_padded(image.astype(FLOAT), widths, mode, cval), np.flip(kernel) if flips else kernel)
    return (total if image.dtype.kind == "f" else total.astype(int)).astype(image.dtype)


def _along(image: Any, weights: Any, axis: Any, mode: str, cval: Any, flips: bool = False) -> Any:
    rank = as_array(image).ndim
    shape = [-1 if at == axis_of(axis, rank) else 1 for at in range(rank)]
    return _weighted(image, as_array(weights).reshape(shape), mode, cval, flips)


def _each_axis(image: Any, option: Any) -> list[Any]:
    known(option)
    return on_host(np.broadcast_to, option, as_array(image).ndim).tolist()


for _name, _flips in (("correlate", False), ("convolve", True)):
    rule(f"scipy.ndimage.{_name}")(
        lambda input, weights, *, mode="reflect", cval=0.0, _flips=_flips: _weighted(input, weights, mode, cval, _flips)
    )
    rule(f"scipy.ndimage.{_name}1d")(
        lambda input, weights, axis=-1, *, mode="reflect", cval=0.0, _flips=_flips: _along(
            input, weights, axis, mode, cval, _flips
        )
    )


@rule("scipy.ndimage.gaussian_filter1d")
def gaussian_filter1d(
    input: Any, sigma: Any, axis: int = -1, *, mode: str = "reflect", cval: Any = 0.0, truncate: Any = 4.0
) -> Any:
    known(sigma, truncate)
    radius = int(truncate * sigma + 0.5)
    weights = np.exp(-0.5 / sigma**2 * np.arange(-radius, radius + 1) ** 2)
    return _along(input, weights / weights.sum(), axis, mode, cval)


@rule("scipy.ndimage.gaussian_filter")
def gaussian_filter(input: Any, sigma: Any, *, mode: str = "reflect", cval: Any = 0.0, truncate: Any = 4.0) -> Any:
    image = as_array(input).copy()
    for axis, width in enumerate(_each_axis(image, sigma)):
        image = (
            gaussian_filter1d(image, width, axis, mode=mode, cval=cval, truncate=truncate) if width > 1e-15 else image
        )
    return image


@rule("scipy.ndimage.uniform_filter")
def uniform_filter(input: Any, size: Any = 3, *, mode: str = "reflect", cval: Any = 0.0) -> Any:
    image = as_array(input).copy()
    for axis, count in enumerate(_each_axis(image, size)):
        image = _along(image, np.full(count, 1 / count), axis, mode, cval) if count > 1 else image
    return image


@rule("scipy.ndimage.sobel")
def sobel(input: Any, axis: int = -1, *, mode: str = "reflect", cval: Any = 0.0) -> Any:
    image = _along(input, [-1, 0, 1], axis, mode, cval)
    for other in sorted({*range(image.ndim)} - {axis_of(axis, image.ndim)}):
        image = _along(image, [1, 2, 1], other, mode, cval)
    return image


@rule("scipy.ndimage.laplace")
def laplace(input: Any, *, mode: str = "reflect", cval: Any = 0.0) -> Any:
    return functools.reduce(np.add, (_along(input, [1, -2, 1], at, mode, cval) for at in range(as_array(input).ndim)))


def _ranked(pick: Any, input: Any, size: Any, *, mode: str = "reflect", cval: Any = 0.0) -> Any:
    image, shape = as_array(input), _each_axis(input, size)
    padded = _padded(image, [(n // 2, (n - 1) // 2) for n in shape], mode, cval)
    return pick(np.lib.stride_tricks.sliding_window_view(padded, shape).reshape(*image.shape, -1))


def _middle(x: Any) -> Any:
    return np.partition(x, x.dims[-1] // 2)[..., x.dims[-1] // 2].copy()


for _name, _pick in {"minimum": lambda x: x.min(-1), "maximum": lambda x: x.max(-1), "median": _middle}.items():
    rule(f"scipy.ndimage.{_name}_filter")(functools.partial(_ranked, _pick))


def _transform(module: str, name: str, x: Any, type: int = 2, *, axis: int = -1, norm: Any = None) -> Any:
    """As a product with its matrix, which SciPy itself gives."""
    known(type, norm)
    signal = np.moveaxis(floats(x), axis, -1)
    if (count := int(signal.shape[-1])) > _LONGEST_TRANSFORM:
        refuse(f"{name} can be compiled for up to {_LONGEST_TRANSFORM} points; write it with np.fft.rfft")
    matrix = on_host(getattr(sys.modules[module], name), np.eye(count), type, norm=norm)
    return np.moveaxis(signal @ from_host(matrix.astype(signal.real.dtype)), -1, axis).copy()


def _transform_axes(name: str, x: Any, type: int = 2, *, axes: Any = None, norm: Any = None) -> Any:
    for axis in axes_of(axes, as_array(x).ndim):
        x = _transform("scipy.fft", name, x, type, axis=axis, norm=norm)
    return x


for _name in ("dct", "idct", "dst", "idst"):
    rule(f"scipy.fft.{_name}n")(functools.partial(_transform_axes, _name))
    for _module in ("scipy.fft", "scipy.fftpack"):
        rule(f"{_module}.{_name}")(functools.partial(_transform, _module, _name))
