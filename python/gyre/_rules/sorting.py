"""Sorting, order statistics, and searching what is sorted."""

from __future__ import annotations

from typing import Any

import numpy as np

from .. import _native as core
from .._errors import refuse
from .._trace.dispatch import rule
from .._trace.faults import require
from .._trace.operands import as_array, axes_of, axis_of, elements, known, operand
from .._trace.raw import BOOL, FLOAT, INT, cast, each, parts
from .._trace.values import Array, is_weak, new_array, result
from .creation import result_type
from .elementwise import where
from .shapes import flatten, moveaxis
from .ufuncs import computing


def _orderable(value: Any) -> Any:
    dtype = operand(value).dtype
    if dtype.kind == "c":
        refuse("complex numbers cannot be partitioned or searched; use their np.abs or their real parts")
    return elements(value, np.dtype(np.int32) if dtype == BOOL else computing(dtype))


@rule(np.sort)
def sort(a: Any, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> Array:
    array = flatten(a) if axis is None else as_array(a)
    if array.dtype.kind == "c":
        return np.take_along_axis(array, argsort(array, axis or 0), axis or 0)  # type: ignore[return-value]
    return new_array(cast(each(core.sort, _orderable(array), axis_of(axis or 0, len(array.dims))), array.dtype), array)


rule(method="sort")(lambda a, axis=-1, kind=None, *, stable=None: a.__setitem__(..., sort(a, axis)))


@rule(np.argsort, method="argsort")
def argsort(a: Any, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> Array:
    array = flatten(a) if axis is None else as_array(a)
    if array.dtype.kind == "c":  # by the real parts first, and any with a NaN last
        line = moveaxis(array, axis or 0, -1)
        return moveaxis(lexsort((line.imag, line.real, np.isnan(line))), -1, axis or 0).copy()
    return new_array(each(core.argsort, _orderable(array), axis_of(axis or 0, len(array.dims))))


def _partitioned(select: Any, order: Any, array: Array, kth: Any, axis: Any) -> Any:
    """Several ranks take a sort, which puts them all in place."""
    at, ranks = axis_of(axis or 0, len(array.dims)), operand(kth)
    if ranks.dtype.kind not in "iu":
        raise TypeError("Partition index must be integer")
    if array.dims[at] == 0:
        return order(_orderable(array), at)
    size = array.size_of(at)
    require(elements(np.all((ranks >= -size) & (ranks < size))), ValueError("kth out of bounds"))
    return order(_orderable(array), at) if ranks.dims else select(_orderable(array), elements(ranks, INT), at)


@rule(np.partition)
def partition(a: Any, kth: Any, axis: Any = -1, kind: Any = None) -> Array:
    array = flatten(a) if axis is None else as_array(a)
    return new_array(cast(_partitioned(core.partition, core.sort, array, kth, axis), array.dtype), array)


rule(method="partition")(lambda a, kth, axis=-1, kind=None: a.__setitem__(..., partition(a, kth, axis)))


@rule(np.argpartition, method="argpartition")
def argpartition(a: Any, kth: Any, axis: Any = -1, kind: Any = None) -> Array:
    array = flatten(a) if axis is None else as_array(a)
    return new_array(_partitioned(core.argpartition, core.argsort, array, kth, axis))


@rule(np.searchsorted, method="searchsorted")
def searchsorted(a: Any, v: Any, side: str = "left") -> Any:
    if side not in ("left", "right"):
        raise ValueError(f"search side must be 'left' or 'right' (got {side!r})")
    dtype = np.promote_types(operand(a).dtype, operand(v).dtype)
    table, values = (parts(_orderable(result(elements(x, dtype))))[0] for x in (a, v))
    return result(core.searchsorted(table, values, side == "right"))


@rule(np.digitize)
def digitize(x: Any, bins: Any, right: bool = False) -> Any:
    edges, side = as_array(bins), "left" if right else "right"
    rises, falls = np.all(edges[1:] >= edges[:-1]), np.all(edges[1:] <= edges[:-1])
    require(elements(rises | falls), ValueError("bins must be monotonically increasing or decreasing"))
    position = searchsorted(where(rises, edges, edges[::-1]), x, side)
    return where(rises, position, edges.size_of(0) - position)[()]


@rule(np.median)
def median(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    known(keepdims)
    array = as_array(a)
    middle = core.median(_orderable(array), axes_of(axis, len(array.dims)), bool(keepdims))
    return result(cast(middle, result_type(array, 1.0)))


@rule(np.quantile)
def quantile(a: Any, q: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    known(keepdims)
    array, share = as_array(a), elements(q, FLOAT)
    dtype = result_type(array, q if is_weak(q) else operand(q), 1.0)
    require((share >= 0) & (share <= 1), ValueError("Quantiles must be in the range [0, 1]"))
    values = _orderable(result(elements(array, dtype)))
    return result(cast(core.quantile(values, share, axes_of(axis, len(array.dims)), bool(keepdims)), dtype))


@rule(np.percentile)
def percentile(a: Any, q: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return quantile(a, (q if is_weak(q) else operand(q)) / 100, axis, keepdims=keepdims)


@rule(np.lexsort)
def lexsort(keys: Any) -> Any:
    first, *others = map(as_array, keys)
    order: Any = argsort(first)
    for key in others:
        order = np.take_along_axis(order, argsort(np.take_along_axis(key, order, -1)), -1)
    return order
