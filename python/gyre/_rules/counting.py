"""Histograms."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from .._errors import refuse
from .._trace import integers
from .._trace.dispatch import RULES, rule
from .._trace.faults import require
from .._trace.operands import as_array, elements, known
from .._trace.raw import BOOL, FLOAT, INT
from .._trace.values import result
from .creation import result_type, zeros
from .elementwise import clip, where
from .shapes import flatten
from .sorting import searchsorted


@rule(np.bincount)
def bincount(x: Any, /, weights: Any = None, minlength: Any = 0) -> Any:
    keys = as_array(x)
    if keys.dtype.kind not in "biu" or len(keys.dims) != 1:
        raise TypeError("bincount takes a vector of integers")
    require(elements(keys >= 0), ValueError("'list' argument must have no negative elements"))
    length = integers.maximum(integers.as_int(np.max(keys.astype(INT), initial=-1)) + 1, integers.as_int(minlength))
    counts = zeros(length, INT if weights is None else FLOAT)
    np.add.at(counts, keys.astype(INT), 1 if weights is None else as_array(weights).astype(FLOAT))
    return counts


@rule(np.histogram)
def histogram(a: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None) -> tuple[Any, Any]:
    values = flatten(a).astype(np.uint8) if as_array(a).dtype == BOOL else flatten(a)
    if isinstance(bins, str):
        refuse("np.histogram cannot choose its bins when compiled; give their number or their edges")
    if integers.is_integer(bins):
        known(bins)
        if bins < 1:
            raise ValueError("`bins` must be positive, when an integer")
        low, high = range if range is not None else (0, 1) if values.dims == (0,) else (values.min(), values.max())
        dtype = result_type(low, high, values)
        dtype = dtype if dtype.kind == "f" else FLOAT
        low, high = (result(elements(end, dtype)) for end in (low, high))
        require(
            elements(np.isfinite(low) & np.isfinite(high) & (low <= high)),
            ValueError("the range is not finite and in order"),
        )
        margin = where(low == high, 0.5, 0).astype(dtype)
        edges = np.linspace(low - margin, high + margin, bins + 1)
        # A guess, which rounding leaves at most one bin off.
        scaled = (values.astype(dtype) - edges[0]) / (edges[-1] - edges[0]) * bins
        guess = clip(scaled.astype(INT), 0, bins - 1)
        index = clip(guess - (values < edges[guess]) + (values >= edges[guess + 1]), 0, bins - 1)
    else:
        edges = as_array(bins).copy()
        require(elements(edges[:-1] <= edges[1:]), ValueError("`bins` must increase monotonically, when an array"))
        bins = edges.size_of(0) - 1
        index = clip(searchsorted(edges, values, "right") - 1, 0, bins - 1)
    amounts = 1 if weights is None else flatten(weights)
    counts = zeros(bins, INT if weights is None else amounts.dtype)  # type: ignore[union-attr]
    np.add.at(counts, index, where((values >= edges[0]) & (values <= edges[-1]), amounts, 0).astype(counts.dtype))
    return (counts / np.diff(edges).astype(float) / counts.sum() if density else counts), edges


rule(np.histogram_bin_edges)(lambda a, bins=10, range=None: histogram(a, bins, range)[1])


@rule(np.histogram2d)
def histogram2d(x: Any, y: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None) -> Any:
    points = [as_array(values).astype(FLOAT) for values in (x, y)]
    bins = bins if not integers.is_integer(bins) and len(bins) == 2 else (bins, bins)
    edges = [histogram(*each)[1].astype(FLOAT) for each in zip(points, bins, range or (None, None), strict=True)]
    pairs = list(zip(points, edges, strict=True))
    is_inside = functools.reduce(np.logical_and, ((p >= e[0]) & (p <= e[-1]) for p, e in pairs))
    counts = zeros([len(e) - 1 for e in edges])
    places = tuple(np.clip(np.searchsorted(e, p, "right") - 1, 0, len(e) - 2) for p, e in pairs)
    np.add.at(counts, places, np.where(is_inside, 1.0 if weights is None else weights, 0))
    return (counts / np.outer(*map(np.diff, edges)) / counts.sum() if density else counts), *edges


def _bit_weights(bitorder: str) -> Any:
    if bitorder not in ("big", "little"):
        raise ValueError("'order' must be either 'little' or 'big'")
    return as_array(2 ** np.arange(8, dtype=np.uint8)[:: -1 if bitorder == "big" else 1])


@rule(np.unpackbits)
def unpackbits(a: Any, /, axis: Any = None, *, bitorder: str = "big") -> Any:
    if as_array(a).dtype != np.uint8:
        raise TypeError("Expected an input array of unsigned byte data type")
    lines = as_array(a).ravel() if axis is None else np.moveaxis(as_array(a), axis, -1)
    bits = (lines[..., None] & _bit_weights(bitorder) != 0).astype(np.uint8)
    return np.moveaxis(bits.reshape(*lines.shape[:-1], 8 * lines.shape[-1]), -1, axis or 0).copy()


@rule(np.packbits)
def packbits(a: Any, /, axis: Any = None, bitorder: str = "big") -> Any:
    if as_array(a).dtype.kind not in "biu":
        raise TypeError("Expected an input array of integer or boolean data type")
    lines = as_array(a).ravel() if axis is None else np.moveaxis(as_array(a), axis, -1)
    count = (lines.shape[-1] + 7) // 8
    bits = RULES[np.zeros]((*lines.shape[:-1], 8 * count), np.uint8)
    bits[..., : lines.shape[-1]] = lines != 0
    words = (bits.reshape(*lines.shape[:-1], count, 8) * _bit_weights(bitorder)).sum(-1, np.uint8)
    return np.moveaxis(words, -1, axis or 0).copy()
