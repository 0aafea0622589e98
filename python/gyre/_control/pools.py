"""Lists within lists. Their items lie in one long list, the pool, so each is no more than a number, and can be stored.

A pool lasts as long as the call. A row that outgrows its room moves to the end, with twice as much.
"""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from .._errors import refuse
from .._trace.addresses import lost_address
from .._trace.containers import Composite, List, Maker, list_at
from .._trace.deferred import Deferred
from .._trace.dispatch import RULES, Traced, rule
from .._trace.faults import require
from .._trace.objects import call
from .._trace.operands import elements, from_host
from .._trace.raw import UNKNOWN, Dims
from .._trace.state import Site, current
from .._trace.values import Int
from .calls import converted
from .items import with_pieces
from .lists import Frozen, RunTimeList, integers_at, position_in
from .rows import item_of


def open_pools() -> None:
    """At the start of a function, or of the part of one that a transform takes."""
    trace = current()
    trace.pools |= {name: Pool(name) for name in set(trace.plan.pools.values()) if name[0] == trace.region}


class Pool:
    def __init__(self, name: Any) -> None:
        self.items = list_at(((), name))
        self.starts, self.sizes, self.rooms = (integers_at(((), name, at)) for at in range(3))

    @converted
    def new_row(self) -> Any:
        self.starts.append(len(self.items))
        self.sizes.append(0)
        self.rooms.append(0)
        return len(self.starts) - 1

    @converted
    def append(self, row: Any, item: Any) -> None:
        start, size = self.starts[row], self.sizes[row]
        if size < self.rooms[row]:
            self.items[start + size] = item
        elif start + size == len(self.items):
            self.items.append(item)
            self.rooms[row] = size + 1
        else:
            self.starts[row], self.rooms[row] = len(self.items), 2 * size + 2
            for at in range(2 * size + 2):
                self.items.append(self.items[start + at] if at < size else item)
        self.sizes[row] = size + 1

    def frozen(self) -> Frozen:
        """Until the trace has seen an item, there are none."""
        return Frozen.of_items(()) if type(self.items) is List else self.items.frozen()

    def as_result(self) -> Deferred:
        return Deferred(_rows, (self.frozen(), self.starts.frozen(), self.sizes.frozen()))


def _rows(items: list[Any], starts: list[int], sizes: list[int]) -> list[list[Any]]:
    return [items[start : start + size] for start, size in zip(starts, sizes, strict=True)]


class Row(RunTimeList):
    has_identity = False

    def __init__(self, name: Any, number: Int) -> None:
        super().__init__()
        self._name, self.number = name, number

    @property
    def pool(self) -> Pool:
        return current().pools[self._name]

    def take_apart(self) -> tuple[Maker, tuple[Any, ...]]:
        return Maker(Row, (self._name,)), (self.number,)

    @classmethod
    def put_together(cls, options: Any, parts: list[Any], fixed: Any, where: Site) -> Any:
        return cls(*options, *parts)

    @staticmethod
    def on_host(options: Any, rows: list[Any], number: int) -> Any:
        return rows[number]

    def length(self) -> Int:
        return self.pool.sizes[self.number]

    changes = length

    def frozen(self) -> Frozen:
        return self._frozen_by_items()

    def append(self, item: Any) -> None:
        if type(self.pool.items) is List:
            RULES[List](self.pool.items, [item], is_last_resort=True)
            refuse("the lists within a list must hold numbers, arrays of one shape, or tuples of them")
        self.pool.append(self.number, item)

    def pop(self, index: Any = -1) -> Any:
        if type(index) is not int or index != -1:
            return RULES[list.pop](self, index)
        item = self[-1]
        self.pool.sizes[self.number] -= 1
        return item

    def clear(self) -> None:
        self.pool.sizes[self.number] = 0

    def __getitem__(self, index: Any) -> Any:
        if type(index) is slice:
            return self._read_out(index)
        at = self.pool.starts[self.number] + position_in(self, index)
        return item_of(self.pool.items, at)

    def __setitem__(self, index: Any, item: Any) -> None:
        if type(index) is slice:
            return RULES[list.__setitem__](self, index, call(list, item))
        if type(self.pool.items) is List:
            self.append(item)
        self.pool.items[self.pool.starts[self.number] + position_in(self, index)] = item

    def as_result(self) -> Deferred:
        return Deferred(operator.getitem, (self.pool, self.number))


@rule(with_pieces)
class Piece(Composite):
    """An array whose shape only the run knows, on its way into a list. Its elements are a row of a pool."""

    has_identity = False

    def __init__(self, array: Any, dims: Dims) -> None:
        super().__init__()
        trace, site = current(), ((), current().region, array.dtype)
        trace.pool([site])
        self._options = (
            trace.plan.pools[site[1:]],
            array.dtype,
            tuple(n if n == m else UNKNOWN for n, m in zip(dims, array.dims, strict=True)),
        )
        token: Any = from_host(np.False_)  # it is stored as an array is, so it tells what the piece may share
        token.cell.may_overlap(array.cell)
        token.cell.address = lost_address(()) if trace.plan.locates else None
        self._parts = _new_row(self._options[0], array.flatten()).number, token, *array.shape

    def take_apart(self) -> tuple[Maker, tuple[Any, ...]]:
        return Maker(Piece, self._options), self._parts

    @classmethod
    def put_together(cls, options: Any, parts: list[Any], fixed: Any, where: Site) -> Any:
        (name, dtype, dims), (number, token, *sizes) = options, parts
        shape = [size if n == UNKNOWN else n for n, size in zip(dims, sizes, strict=True)]
        array = Row(name, number).as_array().astype(dtype).reshape(shape).copy()
        array.cell.may_overlap(token.cell)
        array.cell.site = token.cell.site
        array.cell.address = lost_address(array.dims) if current().plan.locates else None
        return array

    @staticmethod
    def on_host(options: Any, rows: list[Any], number: int, token: Any, *shape: int) -> Any:
        return np.array(rows[number], options[1]).reshape(shape)


@rule(Maker)
def _new_row(name: Any, items: Any) -> Row:
    row = Row(name, current().pools[name].new_row())
    row.extend(items if isinstance(items, Traced) else list(items))
    return row


@rule(RunTimeList.as_array)
def _as_array(rows: Frozen) -> Any:
    """Of a list of rows, which may hold rows in turn."""
    pool, numbers = rows[0].pool, rows.columns()[0]
    sizes, width = pool.sizes.as_array()[numbers], rows[0].length()
    require(elements(sizes == width), ValueError("the lists differ in length, so they do not make an array"))
    positions = pool.starts.as_array()[numbers][:, None] + call(np.arange, width)
    flat = pool.frozen().picked(positions.ravel()).as_array()
    return flat.reshape(rows.length(), width, *flat.shape[1:]).copy()
