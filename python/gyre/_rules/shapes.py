"""Functions that move elements. Each gives a view where NumPy does."""

from __future__ import annotations

import functools
import itertools
import math
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .. import _native as core
from .._errors import refuse
from .._native import Tensor
from .._trace import integers
from .._trace.containers import new_list
from .._trace.dispatch import RULES, Traced, on_host, rule
from .._trace.indexing import ALL, transposed
from .._trace.layouts import row_major
from .._trace.operands import as_array, axes_of, axis_of, broadcast, elements, known, operand, shape_of, sizes
from .._trace.raw import INT, UNKNOWN, Pair, each, parts, supported
from .._trace.values import Array, Scalar, new_array
from .._trace.views import Moved, Reshape, graph_int
from .creation import arange, result_type, zeros
from .ufuncs import delivered


def along(axis: int, index: Any) -> tuple[Any, ...]:
    return (*[ALL] * axis, index)


def _only_c_order(order: Any) -> None:
    if order not in ("C", None):
        refuse(f"order={order!r} cannot be compiled; transpose the array instead")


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
        return array.view((*array.steps, step), dims, row_major(len(dims)), array.dense)
    copy = new_array(each(step.read, array.read()))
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
    view = array.view((*array.steps, Moved(read, host)), read(parts(array.read())[0]).shape, None, False)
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


@rule(np.concatenate, np.concat)
def concatenate(arrays: Any, /, axis: Any = 0, out: Any = None, *, dtype: Any = None) -> Any:
    if isinstance(arrays, Traced) and axis == 0:
        whole = as_array(arrays)
        return delivered(
            new_array(elements(reshape(whole, (-1, *shape_of(whole)[2:])), dtype and supported(dtype))), out
        )
    pieces = [flatten(piece) if axis is None else as_array(piece) for piece in arrays]
    if not pieces or not all(piece.dims for piece in pieces):
        raise ValueError("need at least one array to concatenate, and none that is zero-dimensional")
    wanted, at = supported(dtype or result_type(*pieces)), axis_of(axis or 0, len(pieces[0].dims))
    columns = [core.concatenate(c, at) for c in zip(*(parts(elements(p, wanted)) for p in pieces), strict=True)]
    return delivered(new_array(Pair(*columns) if wanted.kind == "c" else columns[0], *pieces), out)


@rule(np.stack)
def stack(arrays: Any, axis: int = 0, out: Any = None, *, dtype: Any = None) -> Any:
    if isinstance(arrays, Traced):
        return delivered(new_array(elements(moveaxis(arrays, 0, axis), dtype and supported(dtype))), out)
    pieces = [as_array(piece) for piece in arrays]
    if len({len(piece.dims) for piece in pieces}) > 1:
        raise ValueError("all input arrays must have the same shape")
    return concatenate([expand_dims(piece, axis) for piece in pieces], axis, out, dtype=dtype)


@rule(np.vstack)
def vstack(tup: Any, *, dtype: Any = None) -> Any:
    if isinstance(tup, Traced):
        whole = as_array(tup)
        return concatenate(whole[(ALL, *[None] * (3 - len(whole.dims)))], dtype=dtype)
    return concatenate([atleast_2d(piece) for piece in tup], dtype=dtype)


@rule(np.hstack)
def hstack(tup: Any, *, dtype: Any = None) -> Any:
    pieces = [atleast_1d(piece) for piece in tup]
    return concatenate(pieces, int(bool(pieces) and len(pieces[0].dims) > 1), dtype=dtype)


rule(np.dstack)(lambda tup: concatenate([atleast_3d(piece) for piece in tup], 2))
rule(np.column_stack)(
    lambda tup: concatenate([a if len(a.dims) > 1 else atleast_2d(a).T for a in map(as_array, tup)], 1)
)
rule(np.append)(lambda arr, values, axis=None: concatenate([arr, values], axis))


@rule(np.array_split)
def array_split(ary: Any, indices_or_sections: Any, axis: int = 0) -> Any:
    array = as_array(ary)
    at, cuts = axis_of(axis, len(array.dims)), indices_or_sections
    if integers.is_integer(cuts):
        count, size = int(cuts), array.size_of(at)
        if count <= 0:
            raise ValueError("number sections must be larger than 0.")
        cuts = [i * (size // count) + integers.minimum(i, size % count) for i in range(1, count)]
    return new_list(array[along(at, slice(*ends))] for ends in itertools.pairwise([None, *cuts, None]))


@rule(np.split)
def split(ary: Any, indices_or_sections: Any, axis: int = 0) -> Any:
    if integers.is_integer(indices_or_sections) and int(shape_of(ary)[axis]) % int(indices_or_sections):
        raise ValueError("array split does not result in an equal division")
    return array_split(ary, indices_or_sections, axis)


rule(np.vsplit)(lambda ary, indices_or_sections: split(ary, indices_or_sections, 0))
rule(np.hsplit)(lambda ary, indices_or_sections: split(ary, indices_or_sections, int(len(as_array(ary).dims) > 1)))


@rule(np.roll)
def roll(a: Any, shift: Any, axis: Any = None) -> Any:
    array = as_array(a)
    if axis is None:
        return new_array(each(core.reshape_like, roll(flatten(array), shift, 0).read(), array.read()))
    shifts, axes = (list(x) if isinstance(x, tuple | list) else [x] for x in (shift, axis))
    count, raw = max(len(shifts), len(axes)), array.read()
    for by, at in zip(shifts * (count // len(shifts)), axes * (count // len(axes)), strict=True):
        raw = each(core.roll, raw, graph_int(integers.as_int(by)), axis_of(at, len(array.dims)))
    return new_array(raw, array)


@rule(np.tile)
def tile(A: Any, reps: Any) -> Array:
    counts = sizes(reps, unrolls=True)
    shape = (1,) * (len(counts) - len(as_array(A).dims)) + shape_of(A)
    counts = (1,) * (len(shape) - len(counts)) + counts
    raw = elements(A)
    for at in reversed(range(len(shape))):
        before, after = [graph_int(size) for size in shape[:at]], [graph_int(size) for size in shape[at:]]
        spread = each(
            core.broadcast_to, each(core.reshape, raw, [*before, 1, *after]), [*before, graph_int(counts[at]), *after]
        )
        shape = (*shape[:at], integers.multiply(shape[at], counts[at]), *shape[at + 1 :])
        raw = each(core.reshape, spread, [graph_int(size) for size in shape])
    return new_array(raw)


@rule(np.repeat, method="repeat")
def repeat(a: Any, repeats: Any, axis: Any = None) -> Any:
    array = flatten(a) if axis is None else as_array(a)
    at, shape = axis_of(axis or 0, len(array.dims)), shape_of(array)
    if not integers.is_integer(repeats):
        ends: Any = np.cumsum(broadcast_to(repeats, shape[at]))
        return np.take(
            array,
            np.searchsorted(
                ends, arange(as_array(repeats).sum() if operand(repeats).dims != (1,) else ends[-1]), "right"
            ),
            at,
        )
    (count,) = sizes(repeats, unrolls=True)
    spread = broadcast(expand_dims(array, at + 1).read(), (*shape[: at + 1], count, *shape[at + 1 :]))
    merged = (*shape[:at], integers.multiply(shape[at], count), *shape[at + 1 :])
    return new_array(each(core.reshape, spread, [graph_int(size) for size in merged]))


@rule(np.pad)
def pad(array: Any, pad_width: Any, mode: str = "constant", *, constant_values: Any = 0) -> Any:
    known(pad_width, mode)
    padded = as_array(array)
    rank = len(padded.dims)
    widths = on_host(np.broadcast_to, pad_width, (rank, 2)).tolist()
    if min(map(min, widths), default=0) < 0:
        raise ValueError("index can't contain negative values")
    if mode == "constant" and not operand(constant_values).dims:
        fill = elements(constant_values, padded.dtype)
        return new_array(each(core.pad, padded.read(), widths, fill), padded)
    if mode not in ("constant", "edge", "wrap", "reflect", "symmetric"):
        refuse(f"np.pad cannot be compiled in mode {mode!r}; use constant, edge, wrap, reflect or symmetric")
    for at, (before, after) in enumerate(widths):
        if mode == "constant":
            fills, shape = broadcast_to(constant_values, (rank, 2))[at], shape_of(padded)
            sides = [
                zeros((*shape[:at], n, *shape[at + 1 :]), padded.dtype) + fill.astype(padded.dtype)
                for n, fill in zip((before, after), fills, strict=True)
            ]
            padded = concatenate([sides[0], padded, sides[1]], at)
        else:
            positions = on_host(np.pad, np.arange(int(padded.size_of(at))), (before, after), mode)
            sides = [np.take(padded, part, at) for part in (positions[:before], positions[len(positions) - after :])]
            padded = concatenate([sides[0], padded, sides[1]], at)
    return padded
