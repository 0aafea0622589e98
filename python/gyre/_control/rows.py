"""What a for loop can run over: anything that knows its length, and its item at a position."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .. import _native as core
from .._errors import refuse
from .._trace import integers
from .._trace.dispatch import RULES, Traced, on_host, rule
from .._trace.faults import require
from .._trace.integers import as_int, bounds
from .._trace.objects import Object, call
from .._trace.operands import elements, operand
from .._trace.state import SHORT, current
from .._trace.values import Array, Int, Scalar, dtype_of, is_number, is_weak
from .choice import Choice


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
        trace, count = current(), operator.index(self.use().count)
        for at in range(count):
            outer, trace.trips = trace.trips, (*trace.trips, at)  # so that what each item makes has a site of its own
            item, trace.trips = self.at(at), outer
            yield item


class Range(Rows):
    python_type = range

    def __init__(self, start: Int, count: Int, step: Int, low: int, high: int) -> None:
        def at(trip: Int) -> Int:
            value = integers.add(start, integers.multiply(trip, step))
            if isinstance(value, Scalar) and value is not trip and value is not start:
                value.low, value.high = max(value.low, low), min(value.high, high)
            return value

        super().__init__(count, at, is_iterator=False)
        self.start, self.step = start, step

    def as_array(self) -> Array:
        return self.start + self.step * call(np.arange, self.count)

    def __getitem__(self, index: Any) -> Any:
        if type(index) is slice:
            refuse("a slice of this range cannot be compiled; use np.arange, or reversed")
        at = integers.wrapped(as_int(index), self.count)
        require(elements((at >= 0) & (at < self.count)), IndexError("range object index out of range"))
        return self.at(at)

    def holds(self, number: Any) -> Any:
        trips = (number - self.start) // self.step
        return (trips >= 0) & (trips < self.count) & ((number - self.start) % self.step == 0)


@rule(range)
def traced_range(*args: Any) -> Range:
    start, stop, step = map(as_int, ((0, *args, 1), (*args, 1), args)[len(args) - 1])
    if isinstance(step, int):
        if step == 0:
            raise ValueError("range() arg 3 must not be zero")
        ends = (bounds(start)[0], bounds(stop)[1] - 1) if step > 0 else (bounds(stop)[0] + 1, bounds(start)[1])
        low, high = (-integers.TAME if ends[0] == 1 - integers.TAME else ends[0]), ends[1]
        high = integers.TAME if high == integers.TAME - 1 else high
        return Range(start, integers.count(start, stop, step), step, min(low, high), max(low, high))
    require(core.not_equal(step.raw, 0), ValueError("range() arg 3 must not be zero"))
    trips = -core.floor_divide(integers.tensor(integers.subtract(start, stop)), step.raw)
    low, high = min(bounds(start)[0], bounds(stop)[0]), max(bounds(start)[1], bounds(stop)[1])
    return Range(start, integers.make(core.maximum(trips, 0), 0, high - low, start, stop, step), step, low, high)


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


def letter_of(text: str, position: Any) -> Any:
    if isinstance(position, int) or not text:
        return on_host(operator.getitem, text, position if text else 0)
    alphabet = {letter: at for at, letter in enumerate(sorted(set(text)))}
    return Choice(operand([alphabet[letter] for letter in text])[as_int(position)].raw, list(alphabet))


def item_of(container: Any, key: Any) -> Any:
    """`container[key]`, as converted code has it."""
    return RULES[item_of](container, key)


def iterated(value: Any) -> Any:
    """What a loop over an object of the user's runs over."""
    return call(value.__iter__) if type(value) is Object and hasattr(value._gyre_class, "__iter__") else value


def _row_of(option: Any, position: Int) -> Any:
    rows = rows_of(option)
    return item_of(tuple(rows), position) if rows.unrolls else rows.at(position)


def rows_of(value: Any) -> Rows:
    if type(value := iterated(value)) is Choice:
        count = value.apply(lambda option: rows_of(option).count)
        rows = Rows(count, lambda i: value.apply(lambda option: _row_of(option, i)))
        rows.sources = [option for option in value.options if isinstance(option, list | Traced)]
        return rows
    if isinstance(value, Rows):
        return value.use()
    if type(value) is range:
        return traced_range(value.start, value.stop, value.step)
    if type(value) is str and len(value) > SHORT:
        return Rows(len(value), functools.partial(letter_of, value))
    if hasattr(type(value), "rows"):
        return rows_of(value.rows())
    if type(value) is Array:
        if not value.dims:
            raise TypeError("iteration over a 0-d array")
        return Rows(value.size_of(0), value.__getitem__)
    if hasattr(type(value), "as_array"):
        rows = Rows(value.length(), value.__getitem__)
    elif isinstance(value, Traced) and type(value) is not Scalar:
        refuse("this needs to know how many items there are; make a list of them first")
    else:
        items = on_host(tuple, value)
        is_long = len(items) > SHORT and are_alike(items)
        source = value if isinstance(value, list) else items
        rows = Rows(len(items), lambda i: source[i] if isinstance(i, int) else pick(source, i), unrolls=not is_long)
    rows.sources = [value] if isinstance(value, list | dict | Traced) else []
    return rows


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
