"""The order in which NumPy would have an array's axes in memory, the slowest first. None where only the run decides."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from .raw import Dims

Layout = tuple[int, ...] | None


def row_major(rank: int) -> tuple[int, ...]:
    return tuple(range(rank))


def is_row_major(layout: Layout, dims: Dims) -> bool:
    long_axes = [axis for axis in layout or range(len(dims)) if dims[axis] != 1]
    return len(long_axes) < 2 or (layout is not None and long_axes == sorted(long_axes))


def of_strides(array: Any) -> tuple[int, ...]:
    return tuple(sorted(range(array.ndim), key=lambda axis: -abs(array.strides[axis])))


def of_axes(layout: Layout, sources: Sequence[int | None]) -> Layout:
    """That of an array whose axes are these of another, or new."""
    if layout is None:
        return None
    places = [-1 if source is None else layout.index(source) for source in sources]
    return tuple(sorted(range(len(sources)), key=places.__getitem__))


def of_result(rank: int, operands: Iterable[Any]) -> Layout:
    """That which an elementwise function gives its result."""
    operands = list(operands)
    if all(operand.ordered for operand in operands):
        return row_major(rank)
    if any(len(each.dims) > rank or (each.layout is None and not each.ordered) for each in operands):
        return None
    models = [model_of(operand, rank) for operand in operands]
    return of_strides(np.nditer([*models, None]).operands[-1])


def model_of(array: Any, rank: int) -> Any:
    """A tiny array on the host with the same layout, of which NumPy itself can be asked."""
    layout = array.layout or row_major(len(array.dims))
    model = np.zeros([1 if array.dims[axis] == 1 else 2 for axis in layout]).transpose(np.argsort(layout))
    return model[(None,) * (rank - model.ndim) + (...,)]
