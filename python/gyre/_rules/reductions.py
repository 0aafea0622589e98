"""Reductions and running totals, as functions and as the methods of ufuncs."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from .. import _native as core
from .._control.calls import converted
from .._errors import refuse
from .._trace import integers
from .._trace.dispatch import RULES, on_host, rule
from .._trace.indexing import Subscript
from .._trace.layouts import of_axes
from .._trace.operands import as_array, axes_of, axis_of, elements, known, operand, shape_of
from .._trace.raw import BOOL, UNKNOWN, DType, cast, each, supported
from .._trace.values import Array, new_array, result
from . import ufuncs
from .shapes import expand_dims, flatten, moveaxis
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


@converted
def _segments(ufunc: np.ufunc, rows: Any, starts: Any, totals: Any) -> None:
    for i, start in enumerate(starts):
        if not 0 <= start < len(rows):
            raise IndexError("an index is out of bounds in reduceat")
        stop = starts[i + 1] if i + 1 < len(starts) else len(rows)
        totals[i] = _fold(ufunc, rows[start + 1 : stop], rows[start].astype(totals.dtype))


def reduceat(ufunc: np.ufunc, array: Any, indices: Any, axis: int = 0) -> Any:
    rows, starts = moveaxis(array, axis, 0), as_array(indices).astype(int)
    totals = RULES[np.zeros]((starts.size_of(0), *shape_of(rows)[1:]), _total_type(ufunc, rows.dtype, None, None))
    _segments(ufunc, rows, starts, totals)
    return moveaxis(totals, 0, axis).copy()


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
    for _method in (reduce, accumulate, reduceat, outer, at) if _ufunc.nin == 2 else (at,):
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
