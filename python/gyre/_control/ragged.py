"""A long list of lists of numbers from outside, such as the neighbours of each node of a graph."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np

from .._errors import refuse
from .._trace.containers import FOREIGN, Maker
from .._trace.deferred import Deferred
from .._trace.integers import as_int
from .._trace.operands import from_host
from .._trace.state import Site
from .._trace.values import Array, Int
from .lists import Frozen, RunTimeList


class Ragged(RunTimeList):
    """The rows lie end to end. Each has a start and a stop, unless they all have one width."""

    def __init__(self, numbers: Frozen, ends: Array, width: int | None) -> None:
        super().__init__()
        self._numbers, self._ends, self._width = numbers, ends, width

    @classmethod
    def of_rows(cls, rows: Any) -> Ragged:
        return cls(Frozen.of_items([x for row in rows for x in row]), from_host(ends_of(rows)), width_of(rows))

    def length(self) -> Int:
        return self._ends.size_of(0)

    def __getitem__(self, index: Any) -> Any:
        if type(index) is slice:
            return Ragged(self._numbers, self._ends[index], self._width)
        start, stop = self._ends[as_int(index)]
        row = self._numbers.picked(start + np.arange(self._width) if self._width else slice(start, stop))
        row._gyre_fixed = FOREIGN
        return row

    def as_array(self) -> Array:
        if self._width is None:
            raise ValueError("the lists differ in length, so they do not make an array")
        return self._numbers.as_array()[self._ends[:, :1] + np.arange(self._width)]

    def as_it_is_now(self) -> Any:
        return self

    def as_result(self) -> Deferred:
        return Deferred(_rows, (self._numbers, self._ends))

    def frozen(self, *args: Any) -> Any:
        refuse("this list of lists comes from outside, and can only be read; copy each row in a comprehension")

    def take_apart(self) -> tuple[Maker, tuple[Any, ...]]:
        return Maker(Ragged, (self._width,)), (self._numbers, self._ends)

    @classmethod
    def put_together(cls, options: Any, parts: list[Any], fixed: Any, where: Site) -> Any:
        return cls(*parts, *options)

    append = pop = clear = __setitem__ = frozen


def ends_of(rows: Any) -> Any:
    return np.array(list(itertools.pairwise(itertools.accumulate(map(len, rows), initial=0))), np.int64)


def width_of(rows: Any) -> int | None:
    return len(rows[0]) if len(set(map(len, rows))) == 1 else None


def _rows(numbers: list[Any], ends: Any) -> list[list[Any]]:
    return [numbers[start:stop] for start, stop in ends.tolist()]
