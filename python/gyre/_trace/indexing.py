"""NumPy's indexing: basic indices make views, and advanced ones gather or scatter."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _native as core
from .._errors import refuse
from . import integers, layouts
from .attempts import is_caught
from .dispatch import rule
from .faults import require, require_compilable
from .integers import as_int, bounds, is_integer
from .layouts import Layout
from .operands import as_array, assigned, fitted, operand
from .raw import BOOL, INT, UNKNOWN, Raw, cast, each
from .state import current, only_inputs
from .values import Array, Int, Scalar, new_array, origins_of
from .views import Run, Window, graph_int

ALL = slice(None)


def _is_all(index: Any) -> bool:
    return type(index) is slice and index.start is None and index.stop is None and index.step is None


def _step_of(step: Any) -> Int:
    """One that only the run decides is positive."""
    step = 1 if step is None else as_int(step)
    if isinstance(step, int):
        if step == 0:
            raise ValueError("slice step cannot be zero")
        return step
    if only_inputs(step.origins):
        current().specialise(step.origins)
    if step.low <= 0:
        require(core.not_equal(step.raw, 0), ValueError("slice step cannot be zero"))
        require_compilable(step.raw > 0, "a step that the run decides must be positive; reverse with [::-1] first")
    return integers.maximum(step, 1)


def run_of(index: slice, size: Int) -> Run:
    step = _step_of(index.step)
    rises = bounds(step)[0] > 0
    ends = [None if end is None else as_int(end) for end in (index.start, index.stop)]
    plan, origins = current().plan, origins_of(*ends)
    if origins and plan.pins_bounds and only_inputs(origins):
        plan.pinned_bounds |= origins  # type: ignore[arg-type]
        current().specialise(origins)
    first, last = (0, size) if rises else (-1, integers.add(size, -1))
    start, stop = (
        default if end is None else integers.minimum(integers.maximum(integers.wrapped(end, size), first), last)
        for end, default in zip(ends, (first, last) if rises else (last, first), strict=True)
    )
    return Run(start, integers.count(start, stop, step), step)


def _position(index: Any, size: Int, axis: int, checks: bool) -> Int:
    """The position, counted from the start. Without `checks` one that is traced is left to the graph."""
    position = as_int(index)
    low, high = bounds(position)
    if isinstance(position, int) and isinstance(size, int):
        if not -size <= position < size:
            raise IndexError(f"index {position} is out of bounds for axis {axis} with size {size}")
        return position % size
    if not checks:
        return position
    position = integers.wrapped(position, size)
    if low < -bounds(size)[0] or high >= bounds(size)[0]:
        at = integers.tensor(position)
        inside = at < graph_int(size) if low >= 0 else (at >= 0) & (at < graph_int(size))
        require(inside, IndexError(f"index is out of bounds for axis {axis}"))
    return position


def _split(array: Array, composes: bool = True) -> tuple[tuple[Any, ...], Window]:
    if composes and array.steps and type(window := array.steps[-1]) is Window:
        return array.steps[:-1], window
    return array.steps, Window((None,) * len(array.dims), tuple(range(len(array.dims))))


def _with_window(array: Array, steps: tuple[Any, ...], window: Window, dims: Any, layout: Layout, dense: bool) -> Array:
    changes = any(pick is not None for pick in window.picks) or window.axes != tuple(range(len(window.picks)))
    return array.through((*steps, window) if changes else steps, tuple(dims), layout, dense)


def transposed(array: Array, axes: Sequence[int]) -> Array:
    steps, (picks, old) = _split(array)
    long_axes = [axis for axis in axes if array.dims[axis] != 1]
    keeps_order = long_axes == sorted(long_axes)
    window, dims = Window(picks, tuple(old[axis] for axis in axes)), [array.dims[axis] for axis in axes]
    return _with_window(array, steps, window, dims, layouts.of_axes(array.layout, axes), array.dense and keeps_order)


def basic_view(array: Array, key: Sequence[Any]) -> Array:
    """The key has an integer or a slice for every axis, and may have None."""
    steps, window = _split(array)
    if None in window.axes:
        indices = [index for index in key if index is not None]
        steps, window = _split(array, all(_is_all(i) for i, a in zip(indices, window.axes, strict=True) if a is None))
    picks, axes, dims = list(window.picks), [], []
    sources: list[int | None] = []  # the array's axis for each of the view's
    dense, axis = array.dense, -1
    for index in key:
        axis += index is not None
        source = None if index is None else window.axes[axis]
        if index is None or type(index) is slice:
            sources.append(None if index is None else axis)
        if index is None or _is_all(index):
            axes.append(source)
            dims.append(1 if index is None else array.dims[axis])
            continue
        assert source is not None
        outer = picks[source]
        is_first = all(size == 1 for size in dims)
        if type(index) is slice:
            start, length, step = run_of(index, array.size_of(axis))
            axes.append(source)
            dims.append(length if isinstance(length, int) else UNKNOWN)
            is_unit = isinstance(step, int) and step == 1
            if is_unit and dims[-1] == array.dims[axis] != UNKNOWN:
                continue
            dense &= is_first and is_unit
            if outer is not None:
                start = integers.add(outer.start, integers.multiply(start, outer.step))
                step = integers.multiply(step, outer.step)
            picks[source] = Run(start, length, step)
        else:
            dense &= is_first or array.dims[axis] == 1
            checks = outer is not None or is_caught(IndexError)
            size = array.size_of(axis) if checks or not isinstance(index, Scalar) else 0
            position = _position(index, size, axis, checks)
            picks[source] = integers.add(outer.start, integers.multiply(position, outer.step)) if outer else position
    layout = layouts.row_major(len(dims)) if array.ordered else layouts.of_axes(array.layout, sources)
    return _with_window(array, steps, Window(tuple(picks), tuple(axes)), dims, layout, dense)


def _advanced(index: Any) -> Any:
    integers.refuse_if_mixed(index)
    if isinstance(index, float | np.floating | str) or type(index) is Scalar and index.dtype != BOOL:
        raise IndexError("only integers, slices, ellipsis, newaxis and integer or boolean arrays are valid indices")
    array = operand(np.zeros(0, INT) if isinstance(index, list | tuple) and not index else index)
    if array.dtype.kind not in "biu":
        raise IndexError("arrays used as indices must be of integer (or boolean) type")
    if not array.dims:
        refuse("a single boolean cannot be compiled as an index; use an if statement")
    return array


class Subscript:
    """A key, taken apart into a view and what advanced indices then pick from it."""

    def __init__(self, array: Array, key: Any) -> None:
        indices = [
            index if index is None or index is ... or type(index) is slice or is_integer(index) else _advanced(index)
            for index in (key if isinstance(key, tuple) else (key,))
        ]
        widths = [
            len(i.dims) if type(i) is Array and i.dtype == BOOL else int(i is not None and i is not ...)
            for i in indices
        ]
        spare, ellipses = len(array.dims) - sum(widths), sum(index is ... for index in indices)
        if spare < 0:
            raise IndexError(
                f"too many indices for array: it has {len(array.dims)} axes, but {sum(widths)} are indexed"
            )
        if ellipses > 1:
            raise IndexError("an index can only have a single ellipsis ('...')")
        self.is_element = not spare and all(map(is_integer, indices))
        is_advanced = not self.is_element and any(type(index) is Array for index in indices)

        basic: list[Any] = []
        self.key: list[Any] = []
        for index, width in zip(indices if ellipses else [*indices, ...], [*widths, 0], strict=False):
            picks = is_advanced and not (index is None or index is ... or type(index) is slice)
            basic += [ALL] * spare if index is ... else [ALL] * width if picks else [index]
            self.key.append(index if picks or index is ... else ALL)
        self.view = basic_view(array, basic)
        self.is_advanced = is_advanced
        self._spare = spare
        if is_advanced:
            self._check_shapes(spare)
        if (current().is_ordered or not self.is_element) and any(type(index) in (Scalar, Array) for index in basic):
            self.view.read()  # which checks the positions, even of a view that is never used

    def _check_shapes(self, spare: int) -> None:
        axis, shapes = 0, []
        for index in self.key:
            is_mask = type(index) is Array and index.dtype == BOOL
            if is_mask:
                sizes = zip(index.dims, self.view.dims[axis:], strict=False)
                if any(mine != its and UNKNOWN not in (mine, its) for mine, its in sizes):
                    raise IndexError(f"boolean index of shape {index.dims} did not match an array of {self.view.dims}")
            elif type(index) is Array and UNKNOWN not in index.dims:
                shapes.append(index.dims)
            axis += len(index.dims) if is_mask else spare if index is ... else 1
        try:
            np.broadcast_shapes(*shapes)
        except ValueError:
            raise IndexError(f"shape mismatch: indexing arrays of shapes {shapes} could not be broadcast") from None

    def layout(self, rank: int) -> Layout:
        """Of what advanced indices pick. Their axes are the slowest, wherever they stand."""
        picks: list[bool] = []  # for each axis of the view
        for index in self.key:
            width = len(index.dims) if type(index) is Array and index.dtype == BOOL else 1
            picks += [False] * self._spare if index is ... else [index is not ALL] * width
        others = layouts.of_axes(self.view.layout, [axis for axis, is_picked in enumerate(picks) if not is_picked])
        if others is None:
            return None
        count, first = rank - len(others), picks.index(True)
        first = first if all(picks[first : first + sum(picks)]) else 0
        return (*range(first, first + count), *(axis + count * (axis >= first) for axis in others))

    def graph_key(self) -> tuple[Any, ...]:
        def convert(index: Any) -> Any:
            if type(index) is Array:
                return index.read() if index.dtype.char in "?il" else cast(index.read(), INT)
            return index if index is ALL or index is ... else graph_int(as_int(index))

        return tuple(map(convert, self.key))

    def leading_mask(self) -> Array | None:
        first = self.key[0]
        is_mask = type(first) is Array and first.dtype == BOOL
        return first if is_mask and all(index is ALL or index is ... for index in self.key[1:]) else None


@rule(operator.getitem)
def get_item(array: Any, key: Any) -> Any:
    if type(array) is Scalar:
        if array.weak:
            raise TypeError(f"'{array.python_type.__name__}' object is not subscriptable")
        array = as_array(array)
    subscript = Subscript(array, key)
    if subscript.is_element:
        return Scalar(subscript.view.read())
    if not subscript.is_advanced:
        return subscript.view
    picked = new_array(each(core.index, subscript.view.read(), subscript.graph_key()))
    return picked.laid_out(subscript.layout(len(picked.dims)))


@rule(operator.setitem)
def set_item(array: Array, key: Any, value: Any) -> None:
    subscript = Subscript(array, key)
    view = subscript.view
    update: Raw = assigned(value, array.dtype)
    if not subscript.is_advanced:
        if subscript.is_element and update.shape:
            raise ValueError("setting an array element with a sequence.")
        view.write(fitted(update, view.dims))
    elif (mask := subscript.leading_mask()) is not None and not update.shape and UNKNOWN not in view.dims + mask.dims:
        chosen = core.index(mask.read(), (..., *[None] * (len(view.dims) - len(mask.dims))))  # type: ignore[arg-type]
        view.write(each(lambda new, old: core.where(chosen, new, old), update, view.read()))
    else:
        graph_key = subscript.graph_key()
        if update.shape:
            update = fitted(update, each(core.index, view.read(), graph_key).shape)
        view.write(update, graph_key)
