"""Arrays among the inputs that share memory. Where one is written, they become views of a single span."""

from __future__ import annotations

import functools
import itertools
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import byte_bounds
from numpy.lib.stride_tricks import as_strided

from .. import _native as core
from .._errors import refuse
from .._native import Tensor
from .._trace.layouts import of_strides
from .._trace.raw import INT, Dims
from .._trace.values import Array
from .._trace.views import Moved, Reshape, Run, Step, Window


class Member(NamedTuple):
    leaf: int
    offset: int  # in elements, as the strides are
    strides: Dims


class Span(NamedTuple):
    size: int
    members: tuple[Member, ...]

    def memory(self, leaves: list[Any]) -> Any:
        """All of it, as one vector."""
        leaf, offset, strides = next(m for m in self.members if leaves[m.leaf].flags.writeable)
        array = leaves[leaf]
        anchor = array.reshape(1) if array.ndim == 0 else array[(0,) * (array.ndim - 1) + (slice(0, 1),)]
        first = as_strided(anchor, (2,), (-offset * array.itemsize,))[1:]
        return as_strided(first, (self.size,), (array.itemsize,))


def _overlaps_itself(array: Any) -> bool:
    reach = array.itemsize
    for stride, size in sorted((abs(stride), size) for stride, size in zip(array.strides, array.shape, strict=True)):
        if size > 1 and stride < reach:
            return array.size > 0
        reach += stride * (size - 1)
    return False


def _share(a: Any, b: Any) -> bool:
    try:
        return bool(np.shares_memory(a, b, max_work=10_000))  # type: ignore[arg-type]
    except np.exceptions.TooHardError:
        return True


def spans_of(leaves: list[Any], written: frozenset[int]) -> tuple[Span, ...]:
    arrays = [at for at, leaf in enumerate(leaves) if type(leaf) is np.ndarray]
    groups = [{at} for at in written if _overlaps_itself(leaves[at])]
    for a, b in itertools.combinations(arrays, 2) if written else ():
        if (a in written or b in written) and _share(leaves[a], leaves[b]):
            joined = {a, b}.union(*(group for group in groups if group & {a, b}))
            groups = [group for group in groups if not group & joined] + [joined]
    return tuple(_span(sorted(group), leaves) for group in sorted(groups, key=min))


def _span(group: list[int], leaves: list[Any]) -> Span:
    ends = [byte_bounds(leaves[at]) for at in group]
    low, high = min(low for low, _ in ends), max(high for _, high in ends)
    dtype, members = leaves[group[0]].dtype, []
    for at in group:
        array = leaves[at]
        steps = [array.ctypes.data - low, *array.strides]
        if array.dtype != dtype or any(step % dtype.itemsize for step in steps) or not array.flags.aligned:
            refuse("arguments that share memory must have one dtype if one is written; pass a copy of one")
        offset, *strides = (step // dtype.itemsize for step in steps)
        members.append(Member(at, offset, tuple(strides)))
    return Span((high - low) // dtype.itemsize, tuple(members))


def _gather(offset: int, dims: Dims, strides: Dims, span: Tensor) -> Tensor:
    positions = core.constant(np.asarray(offset, INT))
    for axis, (size, stride) in enumerate(zip(dims, strides, strict=True)):
        positions += core.reshape(core.arange(size, INT) * stride, [size] + [1] * (len(dims) - 1 - axis))
    return core.take(span, positions, 0)


def view_of(span: Array, member: Member, example: Any) -> Array:
    _, offset, strides = member
    dims, steps = example.shape, tuple[Step, ...]()
    if example.flags.c_contiguous or (example.ndim == 1 and strides[0]):
        step = 1 if example.flags.c_contiguous else strides[0]
        steps = (Window((Run(offset, example.size, step),), (0,)), *([] if example.ndim == 1 else [Reshape(dims)]))
    else:
        steps = (Moved(functools.partial(_gather, offset, dims, strides), (_restride, offset, dims, strides)),)
    view = span.through(steps, dims, of_strides(example), example.flags.c_contiguous)
    view.writeable = example.flags.writeable
    return view


def _restride(span: Any, offset: int, dims: Dims, strides: Dims) -> Any:
    return as_strided(span[offset:], dims, [stride * span.itemsize for stride in strides])
