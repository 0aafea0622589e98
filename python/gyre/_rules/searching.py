"""Choosing, sorting, searching and counting."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from .. import _native as core
from .._control.branches import truth
from .._errors import refuse
from .._trace import integers
from .._trace.dispatch import RULES, rule
from .._trace.faults import require
from .._trace.indexing import ALL
from .._trace.operands import as_array, axes_of, axis_of, elements, known, operand, shape_of, sizes
from .._trace.raw import BOOL, FLOAT, INT, UNKNOWN, cast, each, parts, supported
from .._trace.values import Array, is_weak, limits, new_array, result
from .creation import arange, result_type, zeros
from .shapes import along, flatten
from .ufuncs import computing, delivered, write_out


@rule(np.where)
def where(condition: Any, *choices: Any) -> Any:
    if not choices:
        return nonzero(condition)
    if len(choices) != 2:
        raise ValueError("either both or neither of x and y should be given")
    x, y = (choice if is_weak(choice) else operand(choice) for choice in choices)
    dtype, holds = supported(result_type(x, y)), elements(condition, BOOL)
    raws = [cast(operand(c).read(), dtype) if dtype.kind in "iu" else elements(c, dtype) for c in (x, y)]
    return new_array(each(lambda a, b: core.where(holds, a, b), *raws), condition, x, y)


@rule(np.select)
def select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    chosen = RULES[np.asarray](default, result_type(*choicelist, default))
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        chosen = where(condition, choice, chosen)
    return chosen


@rule(np.clip, method="clip")
def clip(a: Any, a_min: Any = None, a_max: Any = None, out: Any = None, *, min: Any = None, max: Any = None) -> Any:
    value, ends = operand(a), [min if a_min is None else a_min, max if a_max is None else a_max]
    for ufunc, limit, end, nearer in zip(
        (np.maximum, np.minimum), limits(value.dtype), ends, (integers.maximum, integers.minimum), strict=True
    ):
        if value.dtype.kind in "iu" and is_weak(end) and integers.is_integer(end):
            end = nearer(end, limit)  # NumPy lets a Python integer lie outside the dtype here
        value = value if end is None else ufunc(value, end)
    return delivered(result(value.read(), value), out)


@rule(np.round, np.around, method="round")
def round_(a: Any, decimals: int = 0, out: Any = None) -> Any:
    known(decimals)
    value = operand(a)
    if value.dtype.kind in "iu" and decimals >= 0:
        return delivered(+result(value.read(), value), out)
    scale = 10.0 ** abs(decimals)
    value = result(value.read(), value)
    rounded = (
        np.rint(value * scale) / scale
        if decimals > 0
        else np.rint(value / scale) * scale
        if decimals
        else np.rint(value)
    )
    return delivered(rounded.astype(value.dtype) if value.dtype.kind in "iu" else rounded, out)


rule(np.fix)(lambda x: np.trunc(x))


@rule(np.nan_to_num)
def nan_to_num(x: Any, *, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    value = operand(x)
    if value.dtype.kind not in "fc":
        return result(value.read(), value)
    largest = float(np.finfo(value.dtype).max)

    def finite(part: core.Tensor) -> core.Tensor:
        high, low = (elements(d if e is None else e, part.dtype) for e, d in ((posinf, largest), (neginf, -largest)))
        wide = core.astype(part, computing(part.dtype))
        return core.where(
            core.isnan(wide),
            elements(nan, part.dtype),
            core.where(core.isinf(wide), core.where(wide > 0, high, low), part),
        )

    return result(each(finite, value.read()), value)


@rule(np.isclose)
def isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Any:
    x, y = (v if is_weak(v) else operand(v) for v in (a, b))
    y = y * 1.0 if is_weak(y) else y.astype(result_type(y, 1.0))
    close = (np.less_equal(np.abs(np.subtract(x, y)), atol + rtol * abs(y)) & np.isfinite(y)) | np.equal(x, y)
    return close | (np.isnan(x) & np.isnan(y)) if equal_nan else close


rule(np.allclose)(lambda *args, **options: truth(np.all(isclose(*args, **options))))
rule(np.isposinf)(lambda x: np.isinf(x) & (x > 0))
rule(np.isneginf)(lambda x: np.isinf(x) & (x < 0))


@rule(np.array_equal)
def array_equal(a1: Any, a2: Any) -> Any:
    a, b = as_array(a1), as_array(a2)
    if UNKNOWN in a.dims + b.dims:
        refuse("np.array_equal needs shapes that are known; compare the lengths, and then use np.all")
    return a.dims == b.dims and truth(np.all(a == b))


@rule(np.flatnonzero)
def flatnonzero(a: Any) -> Array:
    return new_array(core.flatnonzero(elements(a, BOOL)))


@rule(np.unravel_index)
def unravel_index(indices: Any, shape: Any) -> tuple[Any, ...]:
    rest, lengths = result(elements(indices, INT), indices), sizes(shape)
    require(
        elements((rest >= 0) & (rest < integers.product(lengths))), ValueError("index is out of bounds for the shape")
    )
    return _coordinates(rest, lengths)


def _coordinates(rest: Any, lengths: Any) -> tuple[Any, ...]:
    found = []
    for length in reversed(lengths[1:]):
        found.append(rest % length)
        rest = rest // length
    return (rest, *reversed(found))


@rule(np.nonzero, method="nonzero")
def nonzero(a: Any) -> tuple[Any, ...]:
    if not operand(a).dims:
        raise ValueError("Calling nonzero on 0d arrays is not allowed.")
    return _coordinates(flatnonzero(a), shape_of(a))


rule(np.argwhere)(lambda a: np.stack(nonzero(a), 1))
rule(np.extract)(lambda condition, arr: flatten(arr)[flatnonzero(condition)])
rule(np.compress)(lambda condition, a, axis=None: np.take(a, flatnonzero(condition), axis))


@rule(np.take, method="take")
def take(a: Any, indices: Any, axis: Any = None, out: Any = None, mode: str = "raise") -> Any:
    array = flatten(a) if axis is None else as_array(a)
    at, positions = axis_of(axis or 0, len(array.dims)), result(elements(indices, INT))
    if operand(indices).dtype.kind not in "biu" and operand(indices).dims != (0,):
        raise TypeError("indices must be integers")
    if mode != "raise":
        positions = {"wrap": lambda n: positions % n, "clip": lambda n: clip(positions, 0, n - 1)}[mode](
            array.size_of(at)
        )
    return delivered(result(each(core.take, array.read(), positions.read(), at)), out)


def _along_axis(array: Array, indices: Any, axis: Any) -> tuple[Any, ...]:
    rank, at = len(array.dims), axis_of(axis, len(array.dims))
    if len(as_array(indices).dims) != rank:
        raise ValueError("`indices` and `arr` must have the same number of dimensions")
    return tuple(indices if i == at else arange(array.size_of(i))[(ALL, *[None] * (rank - 1 - i))] for i in range(rank))


@rule(np.take_along_axis)
def take_along_axis(arr: Any, indices: Any, axis: Any = -1) -> Any:
    array = flatten(arr) if axis is None else as_array(arr)
    return array[_along_axis(array, indices, axis or 0)]


rule(np.put_along_axis)(lambda arr, indices, values, axis: arr.__setitem__(_along_axis(arr, indices, axis), values))


@rule(np.copyto)
def copyto(dst: Array, src: Any, *, where: Any = True) -> None:
    if not np.can_cast(result_type(src, dst) if is_weak(src) else operand(src).dtype, dst.dtype, "same_kind"):
        raise TypeError(f"Cannot cast the source to {dst.dtype} according to the rule 'same_kind'")
    write_out(dst, elements(src, dst.dtype), where)


@rule(np.fill_diagonal)
def fill_diagonal(a: Array, val: Any) -> None:
    positions = arange(functools.reduce(integers.minimum, shape_of(a)))
    values = flatten(val)[positions % flatten(val).size_of(0)] if operand(val).dims else val
    a[(positions,) * max(len(a.dims), 2)] = values


def _orderable(value: Any) -> Any:
    dtype = operand(value).dtype
    if dtype.kind == "c":
        refuse("complex numbers cannot be sorted or searched; use their np.abs or their real parts")
    return elements(value, np.dtype(np.int32) if dtype == BOOL else computing(dtype))


@rule(np.sort)
def sort(a: Any, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> Array:
    array = flatten(a) if axis is None else as_array(a)
    return new_array(cast(each(core.sort, _orderable(array), axis_of(axis or 0, len(array.dims))), array.dtype), array)


rule(method="sort")(lambda a, axis=-1, kind=None, *, stable=None: a.__setitem__(..., sort(a, axis)))


@rule(np.argsort, method="argsort")
def argsort(a: Any, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> Array:
    array = flatten(a) if axis is None else as_array(a)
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


@rule(np.isin)
def isin(element: Any, test_elements: Any, *, invert: bool = False) -> Any:
    table = sort(test_elements, None)
    found = as_array(searchsorted(table, element, "right") > searchsorted(table, element)) & np.equal(element, element)
    return as_array(~found if invert else found)


@rule(np.unique)
def unique(ar: Any, return_index: bool = False, return_inverse: bool = False, return_counts: bool = False) -> Any:
    flat = flatten(ar)
    order = argsort(flat)
    ordered = flat[order]
    before = np.roll(ordered, 1)
    is_first = (arange(flat.size_of(0)) == 0) | ((ordered != before) & (before == before))
    starts, found = flatnonzero(is_first), []
    if return_index:
        found.append(order[starts])
    if return_inverse:
        found.append(inverse := zeros(shape_of(ar), INT))
        inverse.reshape(-1)[order] = np.cumsum(is_first) - 1
    if return_counts:
        found.append(np.diff(starts, append=flat.size_of(0)))
    return (ordered[starts], *found) if found else ordered[starts]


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


@rule(np.delete)
def delete(arr: Any, obj: Any, axis: Any = None) -> Any:
    array = flatten(arr) if axis is None else as_array(arr)
    at = axis_of(axis or 0, len(array.dims))
    keeps = RULES[np.ones](array.size_of(at), bool)
    keeps[obj] = False
    if not integers.is_integer(obj):
        return array[along(at, keeps)]
    positions = arange(array.size_of(at) - 1)
    return take(array, positions + (positions >= np.argmin(keeps)), at)
