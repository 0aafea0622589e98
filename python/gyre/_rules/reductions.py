"""Reductions and running totals, as functions and as the methods of ufuncs."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from .. import _native as core
from .._control.calls import converted
from .._errors import refuse
from .._trace import integers
from .._trace.dispatch import RULES, on_host, rule
from .._trace.faults import require
from .._trace.indexing import ALL, Subscript
from .._trace.layouts import of_axes
from .._trace.operands import as_array, axes_of, axis_of, elements, known, operand, shape_of
from .._trace.raw import BOOL, FLOAT, UNKNOWN, DType, cast, each, real_dtype, supported
from .._trace.values import Array, new_array, result
from . import ufuncs
from .shapes import along, expand_dims, flatten, moveaxis
from .ufuncs import computing, delivered

NOTHING: Any = np._NoValue
_PRIMITIVES: dict[Any, Any] = {np.add: core.sum, np.multiply: core.prod, np.minimum: core.min, np.maximum: core.max}
_ON_BOOLEANS: dict[Any, Any] = {
    np.add: core.any,
    np.logical_or: core.any,
    np.maximum: core.any,
    np.bitwise_or: core.any,
}
_ON_BOOLEANS |= {np.multiply: core.all, np.logical_and: core.all, np.minimum: core.all, np.bitwise_and: core.all}


def _total_type(ufunc: np.ufunc, dtype: DType, wanted: Any, out: Any) -> DType:
    known(wanted)
    if wanted is None and out is not None:
        wanted = (out[0] if isinstance(out, tuple) else out).dtype
    return supported(on_host(ufunc.reduce, np.ones((1, 1), dtype), dtype=wanted).dtype)


@converted
def _fold(ufunc: np.ufunc, rows: Any, total: Any) -> Any:
    for row in rows:
        total = ufunc(total, row)
    return total


def reduce(
    ufunc: np.ufunc,
    array: Any,
    axis: Any = 0,
    dtype: Any = None,
    out: Any = None,
    keepdims: Any = False,
    initial: Any = NOTHING,
    where: Any = True,
) -> Any:
    known(keepdims)
    source = operand(array)
    axes = () if not source.dims and axis in (0, -1) else axes_of(axis, len(source.dims))
    total_type = _total_type(ufunc, source.dtype, dtype, out)
    has_initial = initial is not NOTHING and initial is not None
    start = initial if has_initial else ufunc.identity
    values = result(cast(elements(source, total_type), computing(total_type)), source)
    if where is not True:
        if start is None:
            raise ValueError(f"reduction '{ufunc.__name__}' has no identity, so to use a where mask give 'initial'")
        neutral = start if ufunc.identity is None else np.array(ufunc.identity).astype(values.dtype)
        values = np.where(where, values, result(elements(neutral, values.dtype)))
    primitive = (_ON_BOOLEANS if total_type == BOOL else _PRIMITIVES).get(ufunc)
    if primitive and (total_type.kind != "c" or ufunc is np.add):
        raw = values.read()
        for at in axes if has_initial and ufunc.identity is None else ():  # so that no axis is empty
            widths = [(0, int(other == at and raw.shape[at] in (0, UNKNOWN))) for other in range(len(raw.shape))]
            raw = core.pad(raw, widths, elements(initial, values.dtype))
        if not has_initial and ufunc.identity is None and any(raw.shape[at] == 0 for at in axes):
            raise ValueError(f"zero-size array to reduction operation {ufunc.__name__} which has no identity")
        total = result(each(primitive, raw, axes, False), source)
        total = ufunc(result(elements(initial, values.dtype)), total) if has_initial else total
    else:
        rows = moveaxis(values, axes, tuple(range(len(axes))))
        rows = rows.reshape(integers.product(shape_of(rows)[: len(axes)]), *shape_of(rows)[len(axes) :])
        if start is None and rows.dims[0] == 0:
            raise ValueError(f"zero-size array to reduction operation {ufunc.__name__} which has no identity")
        first = rows[0] if start is None else RULES[np.full](shape_of(rows)[1:], operand(start), rows.dtype)[()]
        total = _fold(ufunc, rows[1:] if start is None else rows, first)
    total = result(cast(total.read(), total_type), source)
    if type(total) is Array:
        total.laid_out(of_axes(source.layout, [at for at in range(len(source.dims)) if at not in axes]))
    return delivered(expand_dims(total, axes) if keepdims and keepdims is not NOTHING and source.dims else total, out)


@converted
def _scan(ufunc: np.ufunc, rows: Any) -> None:
    if len(rows):
        total = rows[0].copy()
        for i in range(1, len(rows)):
            total = ufunc(total, rows[i])
            rows[i] = total


def accumulate(ufunc: np.ufunc, array: Any, axis: int = 0, dtype: Any = None, out: Any = None) -> Any:
    source = as_array(array)
    at, total_type = axis_of(axis, len(source.dims)), _total_type(ufunc, source.dtype, dtype, out)
    raw = elements(source, total_type)
    if ufunc is np.add and total_type.kind != "b" and computing(total_type) == total_type:
        return delivered(new_array(cast(each(core.cumsum, raw, at), total_type), source), out)
    totals = new_array(raw, source)
    _scan(ufunc, moveaxis(totals, at, 0))
    return delivered(totals, out)


def outer(ufunc: np.ufunc, a: Any, b: Any, /, **options: Any) -> Any:
    left, right = as_array(a), as_array(b)
    return ufuncs.call_ufunc(ufunc, left[(..., *[None] * len(right.dims))], right, **options)


@converted
def _one_by_one(ufunc: np.ufunc, flat: Any, positions: Any, others: Any) -> None:
    for i, position in enumerate(positions):
        flat[position] = (ufunc(flat[position]) if others is None else ufunc(flat[position], others[i])).astype(
            flat.dtype
        )


def at(ufunc: np.ufunc, a: Array, indices: Any, b: Any = None, /) -> None:
    subscript = Subscript(a, indices)
    others = None if b is None else as_array(b)
    adds_exactly = ufunc is np.add and others is not None and np.can_cast(others.dtype, a.dtype)
    if adds_exactly and subscript.is_advanced and a.dtype.kind != "b" and computing(a.dtype) == a.dtype:
        return subscript.view.write(elements(others, a.dtype), subscript.graph_key(), adds=True)
    flat = flatten(a)
    positions = as_array(RULES[np.arange](flat.size_of(0)).reshape(shape_of(a))[indices])
    spread = None if others is None else flatten(np.broadcast_to(others, shape_of(positions)))
    _one_by_one(ufunc, flat, flatten(positions), spread)
    a[...] = flat.reshape(shape_of(a))


for _ufunc in ufuncs.ALL:
    for _method in (reduce, accumulate, outer, at) if _ufunc.nin == 2 else (at,):
        RULES[getattr(_ufunc, _method.__name__)] = functools.partial(_method, _ufunc)


def _with_dtype(ufunc: np.ufunc) -> Any:
    return lambda a, axis=None, *args, **options: reduce(ufunc, a, axis, *args, **options)


def _without_dtype(ufunc: np.ufunc, dtype: Any = None) -> Any:
    return lambda a, axis=None, out=None, *args, **options: reduce(ufunc, a, axis, dtype, out, *args, **options)


def _running(ufunc: np.ufunc) -> Any:
    return lambda a, axis=None, dtype=None, out=None: accumulate(
        ufunc, flatten(a) if axis is None else a, axis or 0, dtype, out
    )


total = rule(np.sum, method="sum")(_with_dtype(np.add))
rule(np.prod, method="prod")(_with_dtype(np.multiply))
rule(np.min, np.amin, method="min")(_without_dtype(np.minimum))
rule(np.max, np.amax, method="max")(_without_dtype(np.maximum))
rule(np.any, method="any")(_without_dtype(np.logical_or, bool))
rule(np.all, method="all")(_without_dtype(np.logical_and, bool))
rule(np.cumsum, method="cumsum")(_running(np.add))
rule(np.cumprod, method="cumprod")(_running(np.multiply))
rule(np.ptp)(
    lambda a, axis=None, *, keepdims=False: np.max(a, axis, keepdims=keepdims) - np.min(a, axis, keepdims=keepdims)
)
rule(np.count_nonzero)(lambda a, axis=None, *, keepdims=False: total(as_array(a).astype(bool), axis, keepdims=keepdims))


def _count(a: Any, axis: Any, keepdims: Any, where: Any) -> Any:
    shape = shape_of(a)
    if where is not True:
        return total(np.broadcast_to(as_array(where), shape), axis, keepdims=keepdims)
    return integers.product(shape[at] for at in axes_of(axis, len(shape)))


def _divided(value: Any, count: Any, dtype: DType) -> Any:
    return np.divide(
        value, result(elements(count, real_dtype(value.dtype if value.dtype.kind in "fc" else FLOAT)))
    ).astype(dtype)


@rule(np.mean, method="mean")
def mean(
    a: Any, axis: Any = None, dtype: Any = None, out: Any = None, keepdims: Any = False, *, where: Any = True
) -> Any:
    own = operand(a).dtype
    wanted = supported(dtype or (own if own.kind in "fc" else FLOAT))
    summed = total(a, axis, computing(wanted), keepdims=keepdims, where=where)
    return delivered(_divided(summed, _count(a, axis, keepdims, where), wanted), out)


@rule(np.var, method="var")
def var(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    ddof: Any = 0,
    keepdims: Any = False,
    *,
    where: Any = True,
) -> Any:
    distance = operand(a) - mean(a, axis, dtype, keepdims=True, where=where)
    squares = (
        distance.real * distance.real + distance.imag * distance.imag
        if distance.dtype.kind == "c"
        else distance * distance
    )
    summed = total(squares, axis, dtype, keepdims=keepdims, where=where)
    return delivered(_divided(summed, np.maximum(_count(a, axis, keepdims, where) - ddof, 0), summed.dtype), out)


@rule(np.std, method="std")
def std(a: Any, axis: Any = None, dtype: Any = None, out: Any = None, *args: Any, **options: Any) -> Any:
    return delivered(np.sqrt(var(a, axis, dtype, None, *args, **options)), out)


@rule(np.average)
def average(a: Any, axis: Any = None, weights: Any = None, *, keepdims: Any = False) -> Any:
    if weights is None:
        return mean(a, axis, keepdims=keepdims)
    values, scale = as_array(a), as_array(weights)
    if scale.dims != values.dims:
        if axis is None or len(scale.dims) != 1:
            raise TypeError("Axis must be specified when shapes of a and weights differ.")
        scale = scale[(ALL, *[None] * (len(values.dims) - 1 - axis_of(axis, len(values.dims))))]
    dtype = np.result_type(values.dtype, scale.dtype, *([] if values.dtype.kind in "fc" else [FLOAT]))
    weight = total(np.broadcast_to(scale, shape_of(values)), axis, dtype, keepdims=keepdims)
    require(elements(weight, BOOL), ZeroDivisionError("Weights sum to zero, can't be normalized"))
    return total(np.multiply(values, scale, dtype=dtype), axis, keepdims=keepdims) / weight


def _position_of(primitive: Any) -> Any:
    def position(a: Any, axis: Any = None, out: Any = None, *, keepdims: Any = False) -> Any:
        array = flatten(a) if axis is None else as_array(a)
        at = axis_of(axis or 0, len(array.dims))
        if array.dtype.kind == "c":
            refuse("complex numbers cannot be searched for an extreme; search their np.abs")
        if array.dims[at] == 0:
            raise ValueError("attempt to get the position of an extreme of an empty sequence")
        found = result(
            primitive(elements(array, np.dtype(np.int32) if array.dtype == BOOL else computing(array.dtype)), at)
        )
        kept = axes_of(axis, len(as_array(a).dims)) if keepdims and keepdims is not NOTHING else ()
        return delivered(expand_dims(found, kept) if kept else found, out)

    return position


rule(np.argmin, method="argmin")(_position_of(core.argmin))
rule(np.argmax, method="argmax")(_position_of(core.argmax))


def _ignoring_nan(function: Any, neutral: float) -> Any:
    def apply(a: Any, *args: Any, **options: Any) -> Any:
        a = as_array(a)
        return RULES[function](np.where(np.isnan(a), neutral, a) if a.dtype.kind in "fc" else a, *args, **options)

    return apply


def _nan_extreme(function: Any, neutral: float) -> Any:
    def apply(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
        found = _ignoring_nan(function, neutral)(a, axis, keepdims=keepdims)
        is_empty = np.all(np.isnan(as_array(a)), axis, keepdims=keepdims)
        if function in (np.argmin, np.argmax):
            require(~elements(is_empty), ValueError("All-NaN slice encountered"))
        return np.where(is_empty, math.nan, found)[()] if found.dtype.kind == "f" else found

    return apply


for _name, _neutral in {"sum": 0, "prod": 1, "cumsum": 0, "cumprod": 1}.items():
    RULES[getattr(np, f"nan{_name}")] = _ignoring_nan(getattr(np, _name), _neutral)
for _name in ("min", "max", "argmin", "argmax"):
    RULES[getattr(np, f"nan{_name}")] = _nan_extreme(getattr(np, _name), math.inf if "min" in _name else -math.inf)
rule(np.nanmean)(lambda a, *args, **options: mean(a, *args, **options, where=~np.isnan(as_array(a))))


@rule(np.nanvar)
def nanvar(a: Any, axis: Any = None, dtype: Any = None, *, ddof: Any = 0, keepdims: Any = False) -> Any:
    if as_array(a).dtype.kind not in "fc":
        return var(a, axis, dtype, ddof=ddof, keepdims=keepdims)
    present = ~np.isnan(as_array(a))
    spread = var(a, axis, dtype, ddof=ddof, keepdims=keepdims, where=present)
    return np.where(_count(a, axis, keepdims, present) > ddof, spread, math.nan)[()]


rule(np.nanstd)(lambda *args, **options: np.sqrt(nanvar(*args, **options)))


@rule(np.diff)
def diff(a: Any, n: int = 1, axis: int = -1, prepend: Any = NOTHING, append: Any = NOTHING) -> Any:
    known(n)
    array: Any = as_array(a)
    at, shape = axis_of(axis, len(array.dims)), shape_of(array)
    if n < 0:
        raise ValueError(f"order must be non-negative but got {n}")
    pieces = [as_array(piece) for piece in (prepend, array, append) if piece is not NOTHING]
    if n and len(pieces) > 1:
        array = np.concatenate(
            [p if p.dims else np.broadcast_to(p, (*shape[:at], 1, *shape[at + 1 :])) for p in pieces], at
        )
    for _ in range(n):
        array = (np.not_equal if array.dtype == BOOL else np.subtract)(
            array[along(at, slice(1, None))], array[along(at, slice(-1))]
        )
    return array


@rule(np.trapezoid)
def trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1) -> Any:
    heights = moveaxis(y, axis, -1)
    widths = dx if x is None else diff(x if len(as_array(x).dims) == 1 else moveaxis(x, axis, -1))
    return total(widths * (heights[..., 1:] + heights[..., :-1]) / 2.0, -1)


@rule(np.gradient)
def gradient(f: Any, *spacing: Any, axis: Any = None) -> Any:
    array = as_array(f) if as_array(f).dtype.kind in "fc" else as_array(f).astype(float)
    axes = axes_of(axis, len(array.dims))
    if any(operand(step).dims for step in spacing):
        refuse("np.gradient can be compiled for even spacing only; give the step as a number")
    slopes = []
    for at, step in zip(axes, spacing * len(axes) if len(spacing) == 1 else spacing or [1.0] * len(axes), strict=True):
        v = moveaxis(array, at, 0)
        if int(v.size_of(0)) < 2:
            raise ValueError("Shape of array too small to calculate a numerical gradient")
        pieces = [(v[1:2] - v[:1]) / step, (v[2:] - v[:-2]) / (2.0 * step), (v[-1:] - v[-2:-1]) / step]
        slopes.append(moveaxis(np.concatenate(pieces), 0, at).astype(array.dtype))
    return slopes[0] if len(slopes) == 1 else tuple(slopes)


def _shifted(x: Any, axis: Any) -> tuple[Any, Any]:
    """Less its largest element, so that no exponential overflows."""
    values = as_array(x) if as_array(x).dtype.kind == "f" else as_array(x).astype(float)
    top = np.max(values, axis, keepdims=True)
    top = np.where(np.isfinite(top), top, 0)
    return values - top, top


@rule("scipy.special.logsumexp")
def logsumexp(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    shifted, top = _shifted(a, axis)
    return np.log(np.exp(shifted).sum(axis, keepdims=keepdims)) + (top if keepdims else top.squeeze(axis))


@rule("scipy.special.softmax")
def softmax(x: Any, axis: Any = None) -> Any:
    weights = np.exp(_shifted(x, axis)[0])
    return weights / weights.sum(axis, keepdims=True)


@rule("scipy.special.log_softmax")
def log_softmax(x: Any, axis: Any = None) -> Any:
    shifted = _shifted(x, axis)[0]
    return shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))
