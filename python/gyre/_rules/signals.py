"""Convolution, interpolation, polynomials and Fourier transforms."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .. import _native as core
from .._errors import refuse
from .._native import Tensor
from .._trace.dispatch import RULES, rule
from .._trace.operands import as_array, axes_of, axis_of, elements, known, operand
from .._trace.raw import COMPLEX, FLOAT, Pair
from .._trace.values import new_array, result
from .linalg import bilinear
from .shapes import atleast_1d

_NORMS = ("backward", "ortho", "forward")


def _slide(signal: Tensor, taps: Tensor) -> Tensor:
    return core.reshape(core.correlate(core.reshape(signal, [1, 1, -1]), core.reshape(taps, [1, 1, -1])), [-1])


def _correlated(signal: Any, taps: Any, mode: str) -> Any:
    """The signal is at least as long as the taps."""
    width = int(taps.size_of(0))
    margins = {"valid": (0, 0), "same": (width // 2, width - 1 - width // 2), "full": (width - 1, width - 1)}
    if mode not in margins:
        raise ValueError(f"mode must be one of 'valid', 'same', or 'full' (got {mode!r})")
    return bilinear(_slide, np.pad(signal, margins[mode]), taps)


def _vectors(a: Any, v: Any) -> tuple[Any, Any, bool]:
    """The longer, the shorter, and whether that is the other way round."""
    x, y = atleast_1d(a), atleast_1d(v)
    if len(x.dims) != 1 or len(y.dims) != 1 or 0 in x.dims + y.dims:
        raise ValueError("both operands must be vectors that are not empty")
    return (y, x, True) if int(y.size_of(0)) > int(x.size_of(0)) else (x, y, False)


@rule(np.convolve)
def convolve(a: Any, v: Any, mode: str = "full") -> Any:
    signal, taps, _ = _vectors(a, v)
    return _correlated(signal, taps[::-1], mode)


@rule(np.correlate)
def correlate(a: Any, v: Any, mode: str = "valid") -> Any:
    signal, taps, is_swapped = _vectors(a, np.conjugate(v) if operand(v).dtype.kind == "c" else v)
    return _correlated(signal, taps, mode)[:: -1 if is_swapped else 1].copy()


@rule(np.interp)
def interp(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None) -> Any:
    at, knots = result(elements(x, FLOAT)), new_array(elements(xp, FLOAT))
    values = new_array(elements(fp, COMPLEX if operand(fp).dtype.kind == "c" else FLOAT))
    if len(knots.dims) != 1 or knots.dims != values.dims or knots.dims == (0,):
        raise ValueError("fp and xp must be vectors of the same length, and not empty")
    last = knots.size_of(0) - 1
    below = np.maximum(np.searchsorted(knots, at, "right") - 1, 0)
    above = np.minimum(below + 1, last)
    slope = (values[above] - values[below]) / (knots[above] - knots[below])
    inside = np.where(at == knots[below], values[below], slope * (at - knots[below]) + values[below])
    inside = np.where(at < knots[0], values[0] if left is None else left, inside)
    return np.where(at > knots[-1], values[-1] if right is None else right, inside)[()]


@rule(np.polyval)
def polyval(p: Any, x: Any) -> Any:
    at = as_array(x)
    total = np.zeros_like(at)
    for coefficient in as_array(p):
        total = total * at + coefficient
    return total


@rule(np.sinc)
def sinc(x: Any) -> Any:
    angle = math.pi * np.where(operand(x) == 0, 1e-20, x)
    return np.where(angle == 0, 1, np.sin(angle) / angle)[()]


@rule(np.angle)
def angle(z: Any, deg: bool = False) -> Any:
    value = operand(z)
    radians = np.arctan2(value.imag, value.real) if value.dtype.kind == "c" else np.arctan2(0, value)
    return radians * (180 / math.pi) if deg else radians


def _transform(name: str) -> Any:
    def transform(a: Any, n: Any = None, axis: int = -1, norm: Any = None) -> Any:
        known(n, norm)
        array = as_array(a)
        if norm not in (None, *_NORMS):
            raise ValueError(f'Invalid norm value {norm}; should be "backward", "ortho" or "forward".')
        if name == "rfft" and array.dtype.kind == "c":
            raise TypeError("rfft takes real numbers")
        if array.dtype == np.float16:
            refuse("a transform of float16 cannot be compiled; convert it to float32")
        z = elements(array, np.result_type(array.dtype if array.dtype.kind in "fc" else FLOAT, 1j))
        at = axis_of(axis, len(array.dims))
        size = int(n if n is not None else 2 * (array.size_of(at) - 1) if name == "irfft" else array.size_of(at))
        if size < 1:
            raise ValueError(f"Invalid number of FFT data points ({size}) specified.")
        found = core.fourier(name, z.real, z.imag, at, size, _NORMS.index(norm or "backward"))
        return new_array(found[0] if name == "irfft" else Pair(*found), array)

    return transform


def _over_axes(prefix: str, default_axes: Any) -> Any:
    """A real transform takes the last axis, and complex ones take the others."""

    def transform(a: Any, s: Any = None, axes: Any = default_axes, norm: Any = None) -> Any:
        rank = len(as_array(a).dims)
        named = axes_of(range(-len(s), 0) if axes is None and s is not None else axes, rank)
        *others, last = zip(
            [None] * len(named) if s is None else [None if n == -1 else n for n in s], named, strict=True
        )
        steps = [(f"{prefix}fft", last), *(("ifft" if "i" in prefix else "fft", other) for other in others)]
        for name, (size, axis) in reversed(steps) if prefix == "ir" else steps:
            a = RULES[getattr(np.fft, name)](a, size, axis, norm)
        return a

    return transform


def _shift(direction: int) -> Any:
    def shift(x: Any, axes: Any = None) -> Any:
        array = as_array(x)
        named = axes_of(axes, len(array.dims))
        return np.roll(array, [direction * (array.size_of(at) // 2) for at in named], named)

    return shift


def register_fourier() -> None:
    for prefix in ("", "i", "r", "ir"):
        RULES[getattr(np.fft, f"{prefix}fft")] = _transform(f"{prefix}fft")
        RULES[getattr(np.fft, f"{prefix}fft2")] = _over_axes(prefix, (-2, -1))
        RULES[getattr(np.fft, f"{prefix}fftn")] = _over_axes(prefix, None)
    RULES[np.fft.fftshift], RULES[np.fft.ifftshift] = _shift(1), _shift(-1)
    RULES[np.fft.fftfreq] = lambda n, d=1.0: operand(np.fft.fftfreq(int(n))) / d
    RULES[np.fft.rfftfreq] = lambda n, d=1.0: operand(np.fft.rfftfreq(int(n))) / d


register_fourier()
