"""Other shapes of the same elements. Each function gives a view where NumPy does."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided, sliding_window_view

from .. import _native as core
from .._errors import refuse
from .._native import Tensor
from .._trace import integers
from .._trace.dispatch import RULES, on_host, rule
from .._trace.indexing import ALL, transposed
from .._trace.layouts import row_major
from .._trace.operands import as_array, axes_of, axis_of, broadcast, elements, is_traced, known, shape_of, sizes
from .._trace.raw import INT, UNKNOWN, each, parts
from .._trace.values import Array, Scalar, new_array
from .._trace.views import Moved, Reshape
from .creation import arange


def along(axis: int, index: Any) -> tuple[Any, ...]:
    return (*[ALL] * axis, index)


def _only_c_order(order: Any) -> None:
    if order not in ("C", None):
        refuse(f"order={order!r} cannot be compiled; transpose the array instead")


def _is_turned(array: Array) -> bool:
    """Whether its axes are surely out of order, so that NumPy must copy it to make it flat."""
    return array.layout is not None and not array.ordered and UNKNOWN not in array.dims


@rule(np.reshape)
def reshape(a: Any, /, shape: Any, order: str = "C") -> Any:
    if order == "F":
        return reshape(as_array(a).T, sizes(shape, unrolls=True)[::-1]).T
    _only_c_order(order)
    array, wanted = as_array(a), list(sizes(shape, unrolls=True))
    open_axes = [at for at, size in enumerate(wanted) if isinstance(size, int) and size < 0]
    if UNKNOWN not in array.dims and not any(isinstance(size, Scalar) for size in wanted):
        wanted = list(on_host(np.broadcast_to(False, array.dims).reshape, wanted).shape)
    elif open_axes:
        wanted[open_axes[0]] = -1
    dims = tuple(size if isinstance(size, int) else UNKNOWN for size in wanted)
    if [size for size in dims if size != 1] == [size for size in array.dims if size != 1] and dims.count(
        UNKNOWN
    ) == len(open_axes) * (UNKNOWN in dims):
        squeezed = array[(*(0 if size == 1 else ALL for size in array.dims), ...)]
        return squeezed[(*(None if size == 1 else ALL for size in dims), ...)]
    step = Reshape(tuple(wanted))
    if array.dense or len(array.dims) == 1:
        return array.through((*array.steps, step), dims, row_major(len(dims)), array.dense)
    copy = new_array(each(step.read, array.read()))
    if not _is_turned(array) or sum(size != 1 for size in dims) > 1:
        copy.cell.may_view(np.reshape, array, step.shape)
        copy.dense = False
    return copy


rule(method="reshape")(lambda a, *shape, order="C": reshape(a, shape[0] if len(shape) == 1 else shape, order))


@rule(np.ravel, method="ravel")
def ravel(a: Any, order: str = "C") -> Any:
    array = as_array(a)
    if array.dense or order == "F":
        return reshape(array, -1, order) if order != "F" else ravel(array.T)
    copy = flatten(array, order)
    if not _is_turned(array):
        copy.cell.may_view(np.ravel, array)
    return copy


@rule(method="flatten")
def flatten(a: Any, order: str = "C") -> Array:
    array = as_array(a).T if order == "F" else as_array(a)
    _only_c_order(None if order == "F" else order)
    return new_array(each(core.reshape, array.read(), [-1 if UNKNOWN in array.dims else math.prod(array.dims)]))


@rule(np.transpose, np.permute_dims)
def transpose(a: Any, axes: Any = None) -> Array:
    array = as_array(a)
    order = axes_of(axes, len(array.dims))
    if len(order) != len(array.dims):
        raise ValueError("axes don't match array")
    return transposed(array, order[::-1] if axes is None else order)


rule(method="transpose")(lambda a, *axes: transpose(a, axes[0] if len(axes) == 1 else axes or None))


@rule(np.swapaxes, method="swapaxes")
def swapaxes(a: Any, axis1: int, axis2: int) -> Array:
    order = list(range(len(as_array(a).dims)))
    first, second = axis_of(axis1, len(order)), axis_of(axis2, len(order))
    order[first], order[second] = second, first
    return transpose(a, order)


rule(np.matrix_transpose, np.linalg.matrix_transpose)(lambda x: swapaxes(x, -1, -2))


@rule(np.moveaxis)
def moveaxis(a: Any, source: Any, destination: Any) -> Array:
    rank = len(as_array(a).dims)
    moved = sorted(zip(axes_of(destination, rank), axes_of(source, rank), strict=True))
    order = [axis for axis in range(rank) if axis not in axes_of(source, rank)]
    for to, axis in moved:
        order.insert(to, axis)
    return transpose(a, order)


@rule(np.expand_dims)
def expand_dims(a: Any, axis: Any) -> Any:
    array = as_array(a)
    rank = len(array.dims) + (len(axis) if isinstance(axis, tuple | list) else 1)
    return array[(*(None if at in axes_of(axis, rank) else ALL for at in range(rank)), ...)]


@rule(np.squeeze, method="squeeze")
def squeeze(a: Any, axis: Any = None) -> Any:
    array = as_array(a)
    if UNKNOWN in array.dims and axis is None:
        refuse("only the run decides which axes have one element; name the axis")
    axes = [at for at, size in enumerate(array.dims) if size == 1] if axis is None else axes_of(axis, len(array.dims))
    if any(array.dims[at] != 1 for at in axes):
        raise ValueError("cannot select an axis to squeeze out which has size not equal to one")
    return array[(*(0 if at in axes else ALL for at in range(len(array.dims))), ...)]


def _at_least(keys: list[tuple[Any, ...]], *arrays: Any) -> Any:
    raised = [a[keys[len(a.dims)]] if len(a.dims) < len(keys) else a for a in map(as_array, arrays)]
    return raised[0] if len(raised) == 1 else tuple(raised)


atleast_1d = rule(np.atleast_1d)(functools.partial(_at_least, [(None,)]))
atleast_2d = rule(np.atleast_2d)(functools.partial(_at_least, [(None, None), (None,)]))
atleast_3d = rule(np.atleast_3d)(functools.partial(_at_least, [(None, None, None), (None, ALL, None), (..., None)]))


@rule(np.flip)
def flip(m: Any, axis: Any = None) -> Any:
    rank = len(as_array(m).dims)
    return as_array(m)[tuple(slice(None, None, -1) if at in axes_of(axis, rank) else ALL for at in range(rank))]


rule(np.flipud)(lambda m: flip(m, 0))
rule(np.fliplr)(lambda m: flip(m, 1))


@rule(np.rot90)
def rot90(m: Any, k: int = 1, axes: Any = (0, 1)) -> Any:
    known(k)
    turned = as_array(m)[...]
    for _ in range(k % 4):
        turned = swapaxes(flip(turned, axes[1]), *axes)
    return turned


def _read_only(array: Array, read: Any, host: tuple[Any, ...]) -> Array:
    view = array.through((*array.steps, Moved(read, host)), read(parts(array.read())[0]).shape, None, False)
    view.writeable = False
    return view


@rule(np.broadcast_to)
def broadcast_to(array: Any, shape: Any) -> Array:
    wanted = sizes(shape)
    return _read_only(as_array(array), lambda x: broadcast(x, wanted), (np.broadcast_to, wanted))


@rule(np.broadcast_arrays)
def broadcast_arrays(*args: Any) -> tuple[Any, ...]:
    shape = shape_of(functools.reduce(np.logical_and, map(as_array, args)))
    return tuple(a if a.dims == shape else broadcast_to(a, shape) for a in map(as_array, args))


@rule(np.diagonal, method="diagonal")
def diagonal(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Array:
    known(offset)
    array = moveaxis(a, (axis1, axis2), (-2, -1))[..., max(-offset, 0) :, max(offset, 0) :]
    positions = elements(arange(integers.minimum(*shape_of(array)[-2:])))
    return _read_only(array, lambda x: core.index(x, (..., positions, positions)), (np.diagonal, 0, -2, -1))


@rule(np.diag)
def diag(v: Any, k: int = 0) -> Any:
    array = as_array(v)
    if len(array.dims) not in (1, 2):
        raise ValueError("Input must be 1- or 2-d.")
    if len(array.dims) == 2:
        return diagonal(array, k)
    known(k)
    square = np.where(RULES[np.eye](array.size_of(0), dtype=bool), array, np.zeros((), array.dtype))
    return np.pad(square, [(max(-k, 0), max(k, 0)), (max(k, 0), max(-k, 0))])


@rule(sliding_window_view)
def _windows(x: Any, window_shape: Any, axis: Any = None) -> Array:
    array = as_array(x)
    known(window_shape)
    widths = tuple(np.atleast_1d(window_shape).tolist())
    axes = axes_of(axis, len(array.dims))
    on_host(sliding_window_view, np.broadcast_to(False, [int(size) for size in shape_of(array)]), widths, axes)

    def read(source: Tensor) -> Tensor:
        for at, width in zip(axes, widths, strict=True):
            starts = core.reshape(core.arange(source.shape[at] - width + 1, INT), [-1, 1])
            source = core.take(source, starts + core.arange(width, INT), at)
            source = core.transpose(source, [*range(at + 1), *range(at + 2, len(source.shape)), at + 1])
        return source

    return _read_only(array, read, (sliding_window_view, widths, axes))


@rule(as_strided)
def _strided(x: Any, shape: Any, strides: Any, writeable: bool = True) -> Array:
    array = as_array(x)
    known(shape, strides)
    steps = [stride // array.dtype.itemsize for stride in strides]
    last = sum(step * (size - 1) for step, size in zip(steps, shape, strict=True))
    if not array.dense or min(steps) < 0 or last >= array.size or any(s % array.dtype.itemsize for s in strides):
        refuse("as_strided can be compiled within a contiguous array only; use sliding_window_view")

    def read(flat: Tensor) -> Tensor:
        lines = (core.reshape(core.arange(n, INT), [n] + [1] * (len(shape) - 1 - at)) for at, n in enumerate(shape))
        return core.take(flat, functools.reduce(Tensor.__add__, map(Tensor.__mul__, lines, steps)), 0)

    view = _read_only(reshape(array, -1), read, (as_strided, tuple(shape), tuple(strides)))
    view.writeable = array.writeable and writeable
    return view


rule(np.diagflat)(lambda v, k=0: diag(flatten(v), k))
rule(np.linalg.diagonal)(lambda x, *, offset=0: diagonal(x, offset, -2, -1))
rule(np.diag_indices)(lambda n, ndim=2: (arange(n),) * ndim)
rule(np.diag_indices_from)(lambda arr: (arange(arr.size_of(0)),) * len(arr.dims))


def _triangle_indices(function: Any, holds: Any, n: Any, k: Any = 0, m: Any = None) -> Any:
    rows, columns, offset = (*sizes((n, n if m is None else m)), *sizes(k))
    if not is_traced((rows, columns, offset)):
        return tuple(map(as_array, function(rows, offset, columns)))
    return np.nonzero(holds(arange(columns), arange(rows)[:, None] + offset))


for _function, _from, _holds in (
    (np.triu_indices, np.triu_indices_from, np.greater_equal),
    (np.tril_indices, np.tril_indices_from, np.less_equal),
):
    rule(_function)(functools.partial(_triangle_indices, _function, _holds))
    rule(_from)(lambda arr, k=0, _function=_function: RULES[_function](arr.shape[0], k, arr.shape[1]))


if hasattr(np, "unstack"):  # since NumPy 2.1
    rule(np.unstack)(lambda x, /, *, axis=0: tuple(moveaxis(x, axis, 0)))
