"""Arrays that are put together, split, repeated or padded."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np

from .. import _native as core
from .._control.calls import converted
from .._control.lists import RunTimeList
from .._errors import refuse
from .._trace import integers
from .._trace.containers import new_list
from .._trace.dispatch import RULES, Traced, on_host, rule
from .._trace.faults import require
from .._trace.indexing import ALL
from .._trace.layouts import row_major
from .._trace.operands import as_array, axis_of, broadcast, elements, known, operand, shape_of, sizes
from .._trace.raw import Pair, each, parts, supported
from .._trace.trees import leaves_of
from .._trace.values import Array, new_array
from .._trace.views import graph_int
from .creation import arange, result_type, zeros
from .shapes import along, atleast_1d, atleast_2d, atleast_3d, broadcast_to, expand_dims, flatten, moveaxis, reshape
from .ufuncs import delivered


def _is_uneven(arrays: Any) -> bool:
    return isinstance(arrays, RunTimeList) and arrays.has_pieces()


@converted
def _end_to_end(arrays: Any) -> Any:
    if not arrays:
        raise ValueError("need at least one array to join")
    return [row for array in arrays for row in array.copy()]


def _some(arrays: Any) -> Any:
    """A list that lives at run time, as an array."""
    whole = as_array(arrays)
    require(elements(whole.size_of(0) > 0), ValueError("need at least one array to join"))
    return whole


@rule(np.concatenate, np.concat)
def concatenate(arrays: Any, /, axis: Any = 0, out: Any = None, *, dtype: Any = None) -> Any:
    if _is_uneven(arrays) and axis == 0:
        arrays = as_array(_end_to_end(arrays))[None]
    if isinstance(arrays, Traced) and axis is not None:
        at = axis_of(axis, len((arrays := _some(arrays)).dims) - 1)
        whole = moveaxis(arrays, 0, at)
        shape = shape_of(whole)
        merged = reshape(whole.copy(), (*shape[:at], integers.product(shape[at : at + 2]), *shape[at + 2 :]))
        return delivered(new_array(elements(merged, dtype and supported(dtype))), out)
    pieces = [flatten(piece) if axis is None else as_array(piece) for piece in arrays]
    if not pieces or not all(piece.dims for piece in pieces):
        raise ValueError("need at least one array to concatenate, and none that is zero-dimensional")
    wanted, at = supported(dtype or result_type(*pieces)), axis_of(axis or 0, len(pieces[0].dims))
    columns = [core.concatenate(c, at) for c in zip(*(parts(elements(p, wanted)) for p in pieces), strict=True)]
    return delivered(new_array(Pair(*columns) if wanted.kind == "c" else columns[0], *pieces), out)


@rule(np.stack)
def stack(arrays: Any, axis: int = 0, out: Any = None, *, dtype: Any = None) -> Any:
    if isinstance(arrays, Traced):
        return delivered(new_array(elements(moveaxis(_some(arrays), 0, axis), dtype and supported(dtype))), out)
    pieces = [as_array(piece) for piece in arrays]
    if len({len(piece.dims) for piece in pieces}) > 1:
        raise ValueError("all input arrays must have the same shape")
    return concatenate([expand_dims(piece, axis) for piece in pieces], axis, out, dtype=dtype)


@rule(np.vstack)
def vstack(tup: Any, *, dtype: Any = None) -> Any:
    if _is_uneven(tup) and tup[0].ndim > 1:
        return concatenate(tup, dtype=dtype)
    if isinstance(tup, Traced):
        whole = as_array(tup)
        return concatenate(whole[(ALL, *[None] * (3 - len(whole.dims)))], dtype=dtype)
    return concatenate([atleast_2d(piece) for piece in tup], dtype=dtype)


@rule(np.hstack)
def hstack(tup: Any, *, dtype: Any = None) -> Any:
    if _is_uneven(tup) and tup[0].ndim == 1:
        return concatenate(tup, dtype=dtype)
    if isinstance(tup, Traced):
        whole = as_array(tup)
        return concatenate(whole if len(whole.dims) > 1 else whole[:, None], int(len(whole.dims) > 2), dtype=dtype)
    pieces = [atleast_1d(piece) for piece in tup]
    return concatenate(pieces, int(bool(pieces) and len(pieces[0].dims) > 1), dtype=dtype)


rule(np.dstack)(lambda tup: concatenate([atleast_3d(piece) for piece in tup], 2))


@rule(np.column_stack)
def column_stack(tup: Any) -> Any:
    if isinstance(tup, Traced):
        whole = as_array(tup)
        return concatenate(whole[(..., *[None] * (3 - len(whole.dims)))], 1)
    return concatenate([a if len(a.dims) > 1 else atleast_2d(a).T for a in map(as_array, tup)], 1)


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
    shifts, axes = (list(x) if operand(x).dims else [x] for x in (shift, axis))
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
    layout = padded.layout if padded.layout == row_major(rank)[::-1] else row_major(rank)
    widths = on_host(np.broadcast_to, pad_width, (rank, 2)).tolist()
    if min(map(min, widths), default=0) < 0:
        raise ValueError("index can't contain negative values")
    if mode == "constant" and not operand(constant_values).dims:
        fill = elements(constant_values, padded.dtype)
        return new_array(each(core.pad, padded.read(), widths, fill)).laid_out(layout)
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
    return padded.laid_out(layout)


@rule(np.block)
def block(arrays: Any) -> Any:
    def depth_of(item: Any) -> int:
        return 1 + depth_of(item[0]) if isinstance(item, list) else 0

    def joined(item: Any, depth: int) -> Any:
        if depth_of(item) != depth:
            raise ValueError("List depths are mismatched.")
        return (
            concatenate([joined(part, depth - 1) for part in item], -depth)
            if depth
            else RULES[np.array](item, ndmin=rank)
        )

    rank = max(depth_of(arrays), *(len(as_array(leaf).dims) for leaf in leaves_of(arrays)))
    return joined(arrays, depth_of(arrays))


@rule(np.insert)
def insert(arr: Any, obj: Any, values: Any, axis: Any = None) -> Any:
    if not integers.is_integer(obj):
        refuse("np.insert can be compiled for one position only; use np.concatenate")
    rows = flatten(arr) if axis is None else moveaxis(arr, axis, 0)
    size, new = rows.size_of(0), RULES[np.array](values, rows.dtype, ndmin=len(rows.dims))
    require(elements((-size <= obj) & (obj <= size)), IndexError("the index is out of bounds for the axis"))
    if axis is not None:
        new = moveaxis(moveaxis(new, 0, axis), axis, 0)
    at, count = integers.wrapped(integers.as_int(obj), size), new.size_of(0)
    places = arange(size + count)
    sources = np.where(places < at, places, np.where(places < at + count, size + places - at, places - count))
    both = concatenate([rows, broadcast_to(new, (count, *shape_of(rows)[1:]))])
    return new_array(moveaxis(both[sources], 0, axis or 0).read(), *([] if axis is None else [as_array(arr)]))


@rule(np.resize)
def resize(a: Any, new_shape: Any) -> Any:
    flat, shape = flatten(a), sizes(new_shape)
    return flat[arange(integers.product(shape)) % flat.size_of(0)].reshape(shape)


rule(np.dsplit)(lambda ary, indices_or_sections: split(ary, indices_or_sections, 2))
