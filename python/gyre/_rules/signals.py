"""Convolution, and the functions of signal processing."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .. import _native as core
from .._control.calls import converted
from .._native import Tensor
from .._trace.dispatch import rule
from .._trace.faults import require_compilable
from .._trace.operands import elements, operand
from .._trace.raw import UNKNOWN
from .products import bilinear
from .shapes import atleast_1d


def _slide(signal: Tensor, taps: Tensor) -> Tensor:
    return core.reshape(core.correlate(core.reshape(signal, [1, 1, -1]), core.reshape(taps, [1, 1, -1])), [-1])


@converted
def _slid(signal: Any, taps: Any) -> Any:
    count = len(signal) - len(taps) + 1
    total = signal[:count] * taps[0]
    for at in range(1, len(taps)):
        total += signal[at : at + count] * taps[at]
    return total


def _correlated(signal: Any, taps: Any, mode: str) -> Any:
    """The signal is at least as long as the taps."""
    width = int(taps.size_of(0))
    margins = {"valid": (0, 0), "same": (width // 2, width - 1 - width // 2), "full": (width - 1, width - 1)}
    if mode not in margins:
        raise ValueError(f"mode must be one of 'valid', 'same', or 'full' (got {mode!r})")
    padded = np.pad(signal, margins[mode])
    return _slid(padded, taps) if UNKNOWN in signal.dims else bilinear(_slide, padded, taps)


def _vectors(a: Any, v: Any) -> tuple[Any, Any, bool]:
    """The longer, the shorter, and whether that is the other way round."""
    x, y = atleast_1d(a), atleast_1d(v)
    if len(x.dims) != 1 or len(y.dims) != 1 or 0 in x.dims + y.dims:
        raise ValueError("both operands must be vectors that are not empty")
    if UNKNOWN in x.dims:
        require_compilable(elements(x.size >= y.size), "a signal of run-time length must be no shorter than the taps")
        return x, y, False
    return (y, x, True) if int(y.size_of(0)) > int(x.size_of(0)) else (x, y, False)


@rule(np.convolve)
def convolve(a: Any, v: Any, mode: str = "full") -> Any:
    signal, taps, _ = _vectors(a, v)
    return _correlated(signal, taps[::-1], mode)


@rule(np.correlate)
def correlate(a: Any, v: Any, mode: str = "valid") -> Any:
    signal, taps, is_swapped = _vectors(a, np.conjugate(v) if operand(v).dtype.kind == "c" else v)
    return _correlated(signal, taps, mode)[:: -1 if is_swapped else 1].copy()


@rule(np.sinc)
def sinc(x: Any) -> Any:
    angle = math.pi * operand(x)
    series = 1 - angle**2 / 6 * (1 - angle**2 / 20)  # the quotient's derivatives cancel near 0
    return np.where(abs(angle) < 1e-3, series, np.sin(angle) / angle)[()]


@rule(np.angle)
def angle(z: Any, deg: bool = False) -> Any:
    value = operand(z)
    radians = np.arctan2(value.imag, value.real) if value.dtype.kind == "c" else np.arctan2(0, value)
    return radians * (180 / math.pi) if deg else radians
