"""NumPy's functions that take a function."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._control.calls import converted
from .._errors import refuse
from .._trace.dispatch import RULES, bound, rule
from .._trace.objects import call
from .._trace.operands import as_array, axis_of, shape_of
from .._trace.raw import UNKNOWN
from .shapes import moveaxis


@converted
def _tabulate(function: Any, count: int, dtype: Any) -> Any:
    """The first result decides the type of all."""
    first = np.asarray(function(0), dtype)
    table = np.empty((count, *first.shape), first.dtype)
    table[0] = first
    for i in range(1, count):
        table[i] = function(i)
    return table


def _over(shape: Any, function: Any, dtype: Any = None) -> Any:
    """Of a function of the position in row-major order."""
    if 0 in shape:
        raise ValueError("a function cannot be applied to an array with no elements")
    table = _tabulate(function, RULES[np.size](np.broadcast_to(as_array(0), shape)), dtype)
    return table.reshape((*shape, *shape_of(table)[1:]))


@rule(np.apply_along_axis, always=True)
def apply_along_axis(func1d: Any, axis: int, arr: Any, *args: Any, **kwargs: Any) -> Any:
    at, lines = axis_of(axis, len(as_array(arr).dims)), moveaxis(arr, axis, -1)
    shape = shape_of(lines)[:-1]
    table = _over(shape, lambda i: call(func1d, lines[np.unravel_index(i, shape) if shape else ()], *args, **kwargs))
    own = tuple(range(len(shape), len(table.dims)))
    return moveaxis(table, own, tuple(range(at, at + len(own))))


def vectorized(function: Any, otypes: Any, /, *args: Any) -> Any:
    """NumPy passes Python's own numbers."""
    spread = np.broadcast_arrays(*map(as_array, args))
    columns = [array.flatten() for array in spread]
    dtype = None if otypes is None else np.dtype(otypes[0])
    table = _over(shape_of(spread[0]), lambda i: call(function, *(column[i].item() for column in columns)), dtype)
    if len(table.dims) != spread[0].ndim:
        refuse("np.vectorize can be compiled for a function that gives one number; write a loop")
    return table


rule(np.vectorize, always=True)(lambda pyfunc, otypes=None: bound(vectorized, pyfunc, otypes))


@rule(np.fromfunction, always=True)
def fromfunction(function: Any, shape: Any, *, dtype: Any = float, **kwargs: Any) -> Any:
    grids = RULES[np.indices](shape, dtype)
    return call(function, *(grids[axis] for axis in range(len(shape))), **kwargs)


@rule(np.fromiter, always=True)
def fromiter(iter: Any, dtype: Any, count: Any = -1) -> Any:
    array = RULES[np.array](call(list, iter), dtype)
    if isinstance(count, int) and count < 0:
        return array
    if array.dims[0] == UNKNOWN:
        return array[:count].reshape(count)
    if len(array) < count:
        raise ValueError(f"iterator too short: Expected {count} but iterator had only {len(array)} items.")
    return array[:count]


@rule(np.piecewise)
def piecewise(x: Any, condlist: Any, funclist: Any, *args: Any, **kwargs: Any) -> Any:
    points = as_array(x)
    masks = [as_array(mask).astype(bool) for mask in (condlist if isinstance(condlist, list | tuple) else [condlist])]
    if len(funclist) == len(masks) + 1:
        masks.append(~np.any(np.stack(masks), 0))
    if len(funclist) != len(masks):
        raise ValueError(f"with {len(masks)} condition(s), either as many or one more functions are expected")
    flat = points.flatten()
    values = np.zeros_like(flat)
    for mask, piece in zip(masks, funclist, strict=True):
        chosen = np.ravel(mask)
        values[chosen] = call(piece, flat[chosen], *args, **kwargs) if call(callable, piece) else piece
    return values.reshape(shape_of(points))
