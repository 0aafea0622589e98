"""What a for loop can run over: anything that knows its length, and its item at a position."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .. import _native as core
from .._errors import refuse
from .._trace import integers
from .._trace.dispatch import Traced, on_host, rule
from .._trace.faults import require
from .._trace.integers import as_int, bounds
from .._trace.objects import Object, call
from .._trace.operands import known, operand, shape_of
from .._trace.state import SHORT, current
from .._trace.values import Array, Int, Scalar, dtype_of, is_number, is_weak
from .._trace.views import graph_int


class Rows(Traced):
    """`unrolls` if its items can only be picked on the host. An iterator can be used once."""

    def __init__(self, count: Int, at: Callable[[Int], Any], unrolls: bool = False, is_iterator: bool = True) -> None:
        self.count, self.at, self.unrolls, self.is_iterator = count, at, unrolls, is_iterator
        self.is_used, self.loops = False, len(current().loops)
        self.sources: list[Any] = []  # lists, which must not change their lengths meanwhile

    def use(self) -> Rows:
        if self.is_iterator and (self.is_used or len(current().loops) > self.loops):
            refuse("this iterator is used more than once; make it afresh for each loop")
        self.is_used = True
        return self

    def over(self, *inner: Rows) -> Rows:
        self.unrolls = any(rows.unrolls for rows in inner)
        self.sources = [source for rows in inner for source in rows.sources]
        return self

    def __iter__(self) -> Iterator[Any]:
        return map(self.use().at, range(self.count))


def _range(start: Int, count: Int, step: Int, low: int, high: int) -> Rows:
    def at(trip: Int) -> Int:
        value = integers.add(start, integers.multiply(trip, step))
        if isinstance(value, Scalar) and value is not trip and value is not start:
            value.low, value.high = max(value.low, low), min(value.high, high)
        return value

    return Rows(count, at, is_iterator=False)


@rule(range)
def traced_range(*args: Any) -> Rows:
    start, stop, step = map(as_int, ((0, *args, 1), (*args, 1), args)[len(args) - 1])
    if isinstance(step, int):
        if step == 0:
            raise ValueError("range() arg 3 must not be zero")
        ends = (bounds(start)[0], bounds(stop)[1] - 1) if step > 0 else (bounds(stop)[0] + 1, bounds(start)[1])
        low, high = (-integers.TAME if ends[0] == 1 - integers.TAME else ends[0]), ends[1]
        high = integers.TAME if high == integers.TAME - 1 else high
        return _range(start, integers.count(start, stop, step), step, min(low, high), max(low, high))
    require(core.not_equal(step.raw, 0), ValueError("range() arg 3 must not be zero"))
    trips = -core.floor_divide(integers.tensor(integers.subtract(start, stop)), step.raw)
    low, high = min(bounds(start)[0], bounds(stop)[0]), max(bounds(start)[1], bounds(stop)[1])
    return _range(start, integers.make(core.maximum(trips, 0), 0, high - low, start, stop, step), step, low, high)


def are_alike(items: Any) -> bool:
    """Whether they are all numbers of one type."""
    return all(map(is_number, items)) and len({(dtype_of(item), is_weak(item)) for item in items}) == 1


def pick(numbers: Any, position: Any) -> Any:
    """An element of a tuple or list of numbers of one type."""
    picked = operand(list(numbers))[position]
    spans = [bounds(number) for number in numbers] if picked.dtype.kind == "i" else None
    its_bounds = spans and (min(low for low, _ in spans), max(high for _, high in spans))
    origins = position.origins if not any(isinstance(number, Traced) for number in numbers) else None
    return Scalar(picked.raw, is_weak(numbers[0]), origins, its_bounds or None)


def rows_of(value: Any) -> Rows:
    if isinstance(value, Rows):
        return value.use()
    if type(value) is range:
        return traced_range(value.start, value.stop, value.step)
    if type(value) is Array:
        if not value.dims:
            raise TypeError("iteration over a 0-d array")
        return Rows(value.size_of(0), value.__getitem__)
    if hasattr(type(value), "as_array"):
        rows = Rows(value.length(), value.__getitem__)
    elif type(value) is Object:
        refuse("only arrays, ranges, tuples, lists and dicts can be iterated; loop over one of those")
    else:
        items = on_host(tuple, value)
        is_long = len(items) > SHORT and are_alike(items)
        source = value if isinstance(value, list) else items
        rows = Rows(len(items), lambda i: source[i] if isinstance(i, int) else pick(source, i), unrolls=not is_long)
    rows.sources = [value] if isinstance(value, list | Traced) else []
    return rows


@rule(enumerate, always=True)
def _enumerate(iterable: Any, start: Any = 0) -> Rows:
    rows, first = rows_of(iterable), as_int(start)
    return Rows(rows.count, lambda i: (integers.add(first, i, checked=True), rows.at(i))).over(rows)


@rule(zip, always=True)
def _zip(*iterables: Any, strict: bool = False) -> Rows:
    columns = [rows_of(iterable) for iterable in iterables]
    counts = [rows.count for rows in columns] or [0]
    known(strict)
    for count in counts[1:] if strict else ():
        difference, error = integers.subtract(count, counts[0]), ValueError("zip() arguments differ in length")
        if isinstance(difference, Scalar):
            require(core.equal(graph_int(difference), 0), error)
        elif difference:
            raise error
    return Rows(functools.reduce(integers.minimum, counts), lambda i: tuple(r.at(i) for r in columns)).over(*columns)


@rule(reversed, always=True)
def _reversed(sequence: Any) -> Rows:
    if isinstance(sequence, Rows) and sequence.is_iterator:
        raise TypeError("an iterator is not reversible")
    rows = rows_of(sequence)

    def at(trip: Int) -> Any:
        position = integers.subtract(integers.add(rows.count, -1), trip)
        if isinstance(position, Scalar) and position is not trip:
            position.low = max(position.low, 0)
        return rows.at(position)

    return Rows(rows.count, at).over(rows)


@rule(map, always=True)
def _map(function: Any, *iterables: Any) -> Rows:
    rows = _zip(*iterables)
    return Rows(rows.count, lambda i: call(function, *rows.at(i))).over(rows)


class Grid(Rows):
    """Every combination of items, which a loop runs over as nested loops."""

    def __init__(self, axes: list[Rows], finish: Callable[[tuple[Any, ...]], Any] = tuple) -> None:
        def at(trip: Int) -> Any:
            items = []
            for rows in reversed(axes):
                items.append(rows.at(trip % rows.count))
                trip = trip // rows.count
            return finish(tuple(reversed(items)))

        super().__init__(integers.product(rows.count for rows in axes), at)
        self.axes, self.finish = axes, finish
        self.over(*axes)


@rule(np.ndindex, always=True)
def _ndindex(*shape: Any) -> Rows:
    return Grid(
        [traced_range(size) for size in (shape[0] if len(shape) == 1 and isinstance(shape[0], tuple) else shape)]
    )


@rule(np.ndenumerate, always=True)
def _ndenumerate(array: Any) -> Rows:
    array = operand(array)
    return Grid([traced_range(size) for size in shape_of(array)], lambda index: (index, array[index]))


@rule(itertools.product, always=True)
def _product(*iterables: Any, repeat: int = 1) -> Rows:
    copies = [iterable.copy() if type(iterable) is Array else iterable for iterable in iterables]
    return Grid([rows_of(copy) for copy in copies] * repeat)
