"""Elements that are picked, or put, by a mask or by their positions."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from .. import _native as core
from .._errors import refuse
from .._trace import integers
from .._trace.dispatch import RULES, rule
from .._trace.faults import require
from .._trace.indexing import ALL
from .._trace.operands import as_array, axis_of, elements, operand, shape_of, sizes
from .._trace.raw import BOOL, INT, each
from .._trace.values import Array, is_weak, new_array, result
from .creation import arange, result_type
from .elementwise import clip, select
from .shapes import along, flatten
from .ufuncs import delivered, write_out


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


@rule(np.choose, method="choose")
def choose(a: Any, choices: Any) -> Any:
    index, options = as_array(a), list(choices)
    require(elements((index >= 0) & (index < len(options))), ValueError("invalid entry in choice array"))
    return select([index == at for at in range(len(options))], options, options[0])[()]


@rule(np.put, method="put")
def put(a: Array, ind: Any, v: Any) -> None:
    flat, places, values = flatten(a), flatten(ind), flatten(v)
    flat[places] = values[arange(places.size_of(0)) % values.size_of(0)]
    a[...] = flat.reshape(shape_of(a))


rule(np.place)(lambda arr, mask, vals: put(arr, flatnonzero(mask), vals))
rule(np.putmask)(
    lambda a, mask, values: put(a, flatnonzero(mask), flatten(np.resize(values, a.size))[flatnonzero(mask)])
)


@rule(np.ravel_multi_index)
def ravel_multi_index(multi_index: Any, dims: Any) -> Any:
    position: Any = 0
    for index, size in zip(multi_index, sizes(dims), strict=True):
        at = result(elements(index, INT))
        require(elements((at >= 0) & (at < size)), ValueError("invalid entry in coordinates array"))
        position = position * size + at
    return position


@rule(np.trim_zeros)
def trim_zeros(filt: Any, trim: str = "fb") -> Any:
    vector = as_array(filt)
    if type(filt) is not Array or len(vector.dims) != 1:
        refuse("np.trim_zeros can be compiled for an array of one axis only")
    places, size = arange(vector.size_of(0)), vector.size_of(0)
    start = np.min(np.where(vector != 0, places, size), initial=size) if "f" in trim.lower() else None
    return vector[start : np.max(np.where(vector != 0, places + 1, 0), initial=0) if "b" in trim.lower() else None]
