"""The steps from a cell to an array that views it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .. import _native as core
from .._native import Tensor
from .raw import INT

if TYPE_CHECKING:
    from .values import Int


class Run(NamedTuple):
    """The positions `start`, `start + step`, ..., which are all in range."""

    start: Int
    length: Int
    step: Int


def graph_int(value: Int) -> Any:
    return value if isinstance(value, int) else value.raw


def _slice_of(run: Run) -> slice:
    start, length, step = graph_int(run.start), graph_int(run.length), graph_int(run.step)
    if isinstance(start, int) and isinstance(length, int):
        stop = start + length * step
        return slice(start, stop if stop >= 0 else None, step) if length else slice(0, 0)
    extent = length if step == 1 else length * step
    end = extent if isinstance(start, int) and start == 0 else start + extent
    if step > 0:
        return slice(start, end, step)
    return slice(start, core.where((end < 0) & (length > 0), -(2**62), end), step)  # -1 would count from the end


def _moves(pick: Any) -> bool:
    """Whether it is a run that no slice of the graph can be: by a step that the program computes, or of a fixed length
    from a position that it computes."""
    if type(pick) is not Run:
        return False
    return not isinstance(pick.step, int) or (isinstance(pick.length, int) and not isinstance(pick.start, int))


def _positions(run: Run) -> Tensor:
    positions, step = core.arange(graph_int(run.length), INT), graph_int(run.step)
    return (positions if step == 1 else positions * step) + graph_int(run.start)


def _host_window(base: Any, picks: Sequence[Any], axes: Sequence[int | None]) -> Any:
    key = [slice(None) if pick is None else _slice_of(pick) if type(pick) is Run else pick for pick in picks]
    kept = sorted(axis for axis in axes if axis is not None)
    part = base[(*key, ...)].transpose([kept.index(axis) for axis in axes if axis is not None])
    return np.expand_dims(part, tuple(i for i, axis in enumerate(axes) if axis is None))


class Window(NamedTuple):
    """What any sequence of basic indexing and transposition comes to."""

    picks: tuple[Any, ...]  # for each axis of the source: a position, a Run, or None for all of it
    axes: tuple[int | None, ...]  # for each axis of the result: the source's, or None for a new one

    @property
    def host(self) -> tuple[Any, ...]:
        return _host_window, self.picks, self.axes

    def read(self, source: Tensor) -> Tensor:
        kept = [axis for axis in self.axes if axis is not None]
        order = sorted(kept)
        if any(pick is not None for pick in self.picks):
            source = core.index(source, tuple(slice(None) if _moves(p) else self._index(p) for p in self.picks))
            for at, axis in enumerate(order):
                if _moves(self.picks[axis]):
                    source = core.take(source, _positions(self.picks[axis]), at)
        if kept != order:
            source = core.transpose(source, [order.index(axis) for axis in kept])
        if len(kept) != len(self.axes):
            source = core.index(source, tuple(None if axis is None else slice(None) for axis in self.axes))
        return source

    def write(self, source: Tensor, update: Tensor) -> Tensor:
        kept = [axis for axis in self.axes if axis is not None]
        order = sorted(kept)
        if update.shape and (kept != order or len(kept) != len(self.axes)):
            update = core.index(update, (None,) * (len(self.axes) - len(update.shape)))
            update = core.index(update, tuple(0 if axis is None else slice(None) for axis in self.axes))
            update = core.transpose(update, [kept.index(axis) for axis in order])
        if all(pick is None for pick in self.picks):
            return core.broadcast_like(update, source)
        runs = [pick for pick in self.picks if type(pick) is Run]
        is_grid = any(map(_moves, runs)) and all(isinstance(run.length, int) for run in runs)
        if not is_grid and all(isinstance(run.step, int) for run in runs):
            return core.update(source, tuple(map(self._index, self.picks)), update, False)
        # The runs keep their fixed lengths as grids of coordinates.
        picked = [axis for axis, pick in enumerate(self.picks) if pick is not None]
        spanned = [axis for axis in order if picked[0] <= axis <= picked[-1]]
        key = [None if axis in spanned else self._index(pick) for axis, pick in enumerate(self.picks)]
        for at, axis in enumerate(spanned):
            line = _positions(self.picks[axis]) if self.picks[axis] is not None else core.arange_like(source, axis, INT)
            key[axis] = core.index(line, (slice(None),) + (None,) * (len(spanned) - 1 - at))
        return core.update(source, tuple(key), update, False)

    @staticmethod
    def _index(pick: Any) -> Any:
        return slice(None) if pick is None else _slice_of(pick) if type(pick) is Run else graph_int(pick)


class Reshape(NamedTuple):
    shape: tuple[Int, ...]

    @property
    def host(self) -> tuple[Any, ...]:
        return np.reshape, self.shape

    def read(self, source: Tensor) -> Tensor:
        return core.reshape(source, [graph_int(size) for size in self.shape])


class Moved(NamedTuple):
    """Any other choice of elements, such as a diagonal."""

    read: Callable[[Tensor], Tensor]
    host: tuple[Any, ...]  # the same in NumPy: a function, and its arguments after the array


Step = Window | Reshape | Moved


def read_through(source: Tensor, steps: Sequence[Step]) -> Tensor:
    for step in steps:
        source = step.read(source)
    return source


def write_through(source: Tensor, steps: Sequence[Step], update: Tensor, key: Any = None, adds: bool = False) -> Tensor:
    """The source, once the update is written to its view, or to the part of that view that an advanced index picks."""
    if not steps:
        return core.broadcast_like(update, source) if key is None else core.update(source, key, update, adds)
    if type(steps[0]) is Window and len(steps) == 1 and key is None:
        return steps[0].write(source, update)
    if type(steps[0]) is Reshape:
        return core.reshape_like(write_through(steps[0].read(source), steps[1:], update, key, adds), source)
    # Viewing the positions themselves shows where each element goes. The compiler computes only those that are used.
    flat = core.reshape(source, [-1])
    positions = read_through(core.reshape_like(core.arange_like(flat, 0, INT), source), steps)
    if key is not None:
        positions = core.index(positions, key)
    return core.reshape_like(core.update(flat, (positions,), update, adds), source)
