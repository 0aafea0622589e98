"""Fourier transforms."""

from __future__ import annotations

from typing import Any

import numpy as np

from .. import _native as core
from .._errors import refuse
from .._trace.dispatch import RULES
from .._trace.operands import as_array, axes_of, axis_of, elements, known, operand
from .._trace.raw import FLOAT, Pair
from .._trace.values import new_array

_NORMS = ("backward", "ortho", "forward")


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


def _register() -> None:
    for prefix in ("", "i", "r", "ir"):
        RULES[getattr(np.fft, f"{prefix}fft")] = _transform(f"{prefix}fft")
        RULES[getattr(np.fft, f"{prefix}fft2")] = _over_axes(prefix, (-2, -1))
        RULES[getattr(np.fft, f"{prefix}fftn")] = _over_axes(prefix, None)
    RULES[np.fft.fftshift], RULES[np.fft.ifftshift] = _shift(1), _shift(-1)
    RULES[np.fft.fftfreq] = lambda n, d=1.0: operand(np.fft.fftfreq(int(n))) / d
    RULES[np.fft.rfftfreq] = lambda n, d=1.0: operand(np.fft.rfftfreq(int(n))) / d


_register()
