"""Where an array lies, as a value of the graph, so that results share the memory that they would in NumPy.

Where paths join, an array gets a cell of its own, and so would come back as a copy. If that would show, the trace
starts again, and each such cell carries an address: the cell in which its elements were born, how many that has, and an
offset and strides in its row-major order.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from .. import _native as core
from .._native import Tensor
from .cells import Cell
from .raw import INT, Dims, DType, parts
from .state import current
from .values import Array
from .views import Reshape, Run, Window, graph_int

LOST = 0  # for a cell: it is NumPy's own choice whether this is a view
_SCRAMBLER = 0x5851F42D4C957F2D  # odd, and with no pattern that two trips could share


def type_of_address(dims: Dims) -> tuple[Dims, DType]:
    return (3 + len(dims),), INT


def lost_address(dims: Dims) -> Tensor:
    return core.constant(np.full(3 + len(dims), LOST, INT))


def _identity(cell: Cell) -> Any:
    """Its serial number, and if it is born anew on each trip of a loop, a negative hash of that and the trip."""
    loops = [scope.loop for scope in current().loops[: cell.loops_at_birth] if scope.loop]
    identity: Any = cell.serial
    for loop in loops:
        identity = (loop.index() * _SCRAMBLER + identity) * _SCRAMBLER | -(2**63)
    return identity


def _sizes(tensor: Tensor) -> list[Any]:
    return [size if size >= 0 else core.dim(tensor, axis) for axis, size in enumerate(tensor.shape)]


def _dense_strides(sizes: list[Any]) -> list[Any]:
    return [math.prod(sizes[axis + 1 :]) for axis in range(len(sizes))]


def address_of(array: Array) -> Tensor:
    cell = array.cell
    source = parts(cell.get())[0]
    strides: list[Any]
    root: Any
    size: Any
    offset: Any
    if cell.address is not None:
        root, size, offset, *strides = (core.index(cell.address, (at,)) for at in range(3 + len(cell.dims)))
    else:
        root, size, offset, strides = _identity(cell), math.prod(_sizes(source)), 0, _dense_strides(_sizes(source))
    is_lost = array.part is not None or (cell.address is None and cell.made_by)
    for step in array.steps:
        if type(step) is Window:
            for axis, (pick, length) in enumerate(zip(step.picks, _sizes(source), strict=True)):
                if type(pick) is Run:
                    offset = offset + graph_int(pick.start) * strides[axis]
                    strides[axis] = graph_int(pick.step) * strides[axis]
                elif pick is not None:
                    at = graph_int(pick)
                    at = at + (length * (at < 0) if isinstance(at, int) else core.astype(at < 0, INT) * length)
                    offset = offset + at * strides[axis]
            strides = [0 if axis is None else strides[axis] for axis in step.axes]
        source = step.read(source)
        if type(step) is not Window:
            is_lost = is_lost or type(step) is not Reshape
            strides = [stride * (strides[0] if len(strides) == 1 else 1) for stride in _dense_strides(_sizes(source))]
    numbers = [LOST if is_lost else root, size, offset, *strides]
    return core.stack([n if isinstance(n, Tensor) else core.constant(np.asarray(n, INT)) for n in numbers], 0)


def view_at(whole: Any, offset: int, dims: Dims, strides: list[int]) -> Any:
    """On the host: the view of an array, whatever its own strides, that an address describes."""
    steps = [step if size > 1 else 0 for step, size in zip(strides, dims, strict=True)]
    dense = [step if size > 1 else 0 for step, size in zip(_dense_strides(list(whole.shape)), whole.shape, strict=True)]
    if offset == 0 and dims == whole.shape and steps == dense:
        return whole
    first, *others = (np.unravel_index(offset + step, whole.shape) for step in [0, *steps])
    moves = [int(np.dot(np.subtract(other, first), whole.strides)) for other in others]
    return as_strided(whole[(*(slice(at, None) for at in first), ...)], dims, moves)
