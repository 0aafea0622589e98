"""Differences, integrals and interpolation."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .._errors import refuse
from .._trace import integers
from .._trace.dispatch import rule
from .._trace.faults import require
from .._trace.indexing import ALL
from .._trace.operands import as_array, axes_of, axis_of, elements, known, operand, shape_of
from .._trace.raw import BOOL, COMPLEX, FLOAT
from .._trace.values import new_array, result
from .reductions import NOTHING, total
from .shapes import along, flatten, moveaxis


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


def _slopes(v: Any, step: Any, edge_order: int) -> list[Any]:
    """Along the first axis: at its start, within it, and at its end. The step may be the coordinates."""
    if not operand(step).dims:
        middle, ends = (v[2:] - v[:-2]) / (2.0 * step), (step, step)
    else:
        if as_array(step).dims != v.dims[:1]:
            raise ValueError("when 1d, distances must match the length of the corresponding dimension")
        apart = diff(as_array(step) * 1.0)[(ALL, *[None] * (len(v.dims) - 1))]
        left, right = apart[:-1], apart[1:]
        middle = (right / left * (v[1:-1] - v[:-2]) + left / right * (v[2:] - v[1:-1])) / (left + right)
        ends = apart[:1], apart[-1:]
    first, last = (v[1:2] - v[:1]) / ends[0], (v[-1:] - v[-2:-1]) / ends[1]
    if edge_order == 2:  # the slope of a parabola is linear
        first, last = 2 * first - middle[:1], 2 * last - middle[-1:]
    return [first, middle, last]


@rule(np.gradient)
def gradient(f: Any, *spacing: Any, axis: Any = None, edge_order: int = 1) -> Any:
    known(edge_order)
    array = as_array(f) if as_array(f).dtype.kind in "fc" else as_array(f).astype(float)
    axes, slopes = axes_of(axis, len(array.dims)), []
    for at, step in zip(axes, spacing * len(axes) if len(spacing) == 1 else spacing or [1.0] * len(axes), strict=True):
        v = moveaxis(array, at, 0)
        is_enough = edge_order <= 2 and v.size_of(0) > edge_order
        error = ValueError("Shape of array too small to calculate a numerical gradient of this edge_order")
        if is_enough is False:
            raise error
        require(elements(is_enough), error)
        slopes.append(
            new_array(elements(moveaxis(np.concatenate(_slopes(v, step, edge_order)), 0, at), array.dtype), array)
        )
    return slopes[0] if len(slopes) == 1 else tuple(slopes)


@rule(np.ediff1d)
def ediff1d(ary: Any, to_end: Any = None, to_begin: Any = None) -> Any:
    steps = diff(flatten(ary))
    return np.concatenate([flatten(x).astype(steps.dtype) for x in (to_begin, steps, to_end) if x is not None])


@rule(np.unwrap)
def unwrap(p: Any, axis: int = -1, *, period: Any = 2 * math.pi) -> Any:
    phases = moveaxis(as_array(p) * 1.0, axis, -1)
    if as_array(p).dtype.kind != "f" and integers.is_integer(period):
        refuse("np.unwrap can be compiled for floats only; make the period one")
    steps, half = diff(phases), period / 2
    wrapped = (steps + half) % period - half
    turns = np.where(abs(steps) < half, 0, np.where((wrapped == -half) & (steps > 0), half, wrapped) - steps)
    phases[..., 1:] += turns.cumsum(-1)
    return moveaxis(phases, -1, axis)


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
