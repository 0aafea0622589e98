"""Iterators. Those whose length is known are Rows, and the others are Generators."""

from __future__ import annotations

import functools
import itertools
import math
import operator
from typing import Any

import numpy as np

from .. import _native as core
from .._control.branches import NORMAL, Body, Exit, select, truth
from .._control.calls import converted
from .._control.loops import Generator, each
from .._control.rows import Grid, Rows, iterated, rows_of, traced_range
from .._control.subscripts import item as pick
from .._errors import refuse
from .._trace import integers
from .._trace.containers import Composite
from .._trace.dispatch import bound, rule
from .._trace.faults import require
from .._trace.integers import as_int
from .._trace.objects import call
from .._trace.operands import known, operand, shape_of
from .._trace.values import Array, Int, Scalar
from .._trace.views import graph_int

_ENDLESS = 2**62
_MOST_LISTED = 10**6


@converted
def _numbered(items: Any, number: Any) -> Any:
    for item in items:
        yield number, item
        number += 1


@converted
def _beside(items: Any, before: Any, after: Any) -> Any:
    """A zip of one generator and of Rows."""
    if min(before.count, after.count) > 0:
        for at, item in enumerate(items):
            if at == after.count:
                break
            yield (*before.at(at), item, *after.at(at))
            if at + 1 == before.count:
                break


@rule(enumerate, always=True)
def _enumerate(iterable: Any, start: Any = 0) -> Any:
    if type(iterable := iterated(iterable)) is Generator:
        return _numbered(iterable, as_int(start))
    rows, first = rows_of(iterable), as_int(start)
    return Rows(rows.count, lambda i: (integers.add(first, i, checked=True), rows.at(i))).over(rows)


@rule(zip, always=True)
def _zip(*iterables: Any, strict: bool = False) -> Any:
    iterables = tuple(map(iterated, iterables))
    at = next((at for at, iterable in enumerate(iterables) if type(iterable) is Generator), None)
    if at is not None and not strict and Generator not in map(type, iterables[at + 1 :]):
        sides = (
            _zip(*side) if side else Rows(_ENDLESS, lambda i: ()) for side in (iterables[:at], iterables[at + 1 :])
        )
        return _beside(iterables[at], *sides)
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
def _map(function: Any, *iterables: Any) -> Any:
    rows = _zip(*iterables)
    if type(rows) is Generator:
        return Generator(lambda take: each(rows, lambda items: take(call(function, *items))))
    return Rows(rows.count, lambda i: call(function, *rows.at(i))).over(rows)


@rule(np.ndindex, always=True)
def _ndindex(*shape: Any) -> Rows:
    return Grid(
        [traced_range(size) for size in (shape[0] if len(shape) == 1 and isinstance(shape[0], tuple) else shape)]
    )


@rule(np.ndenumerate, always=True)
def _ndenumerate(array: Any) -> Rows:
    array = operand(array)
    return Grid([traced_range(size) for size in shape_of(array)], lambda index: (index, array[index]))


def _listed(iterable: Any) -> Rows:
    """The items as they are now. The rows of a matrix stay views of it."""
    if type(iterable) is Array:
        return rows_of(iterable.copy() if len(iterable.dims) == 1 else iterable)
    return rows_of(call(list, iterable) if isinstance(iterable, list | Composite | Generator) else iterable)


@rule(itertools.product, always=True)
def _product(*iterables: Any, repeat: int = 1) -> Rows:
    return Grid(list(map(_listed, iterables)) * repeat)


@rule(filter, always=True)
def _filter(function: Any, iterable: Any) -> Generator:
    def produce(take: Body) -> Exit:
        def offer(item: Any) -> Exit:
            is_kept = truth(item if function is None else call(function, item))
            return select(is_kept, lambda: take(item) or NORMAL, lambda: NORMAL)

        return each(iterable, offer)

    return Generator(produce)


rule(iter, always=True)(lambda iterable: Generator(lambda take: each(iterable, take)))


@rule(next, always=True)
@converted
def _next(iterator: Any, *default: Any) -> Any:
    for item in iterator:
        return item
    if not default:
        raise StopIteration
    return default[0]


rule(itertools.count, always=True)(lambda start=0, step=1: Rows(_ENDLESS, lambda i: start + i * step))
rule(itertools.repeat, always=True)(
    lambda item, times=_ENDLESS: Rows(integers.maximum(as_int(times), 0), lambda i: item)
)


@rule(itertools.islice, always=True)
@converted
def _islice(iterable: Any, *ends: Any) -> Any:
    start, stop, step = (0, ends[0], 1) if len(ends) == 1 else (ends[0] or 0, ends[1], ends[2] if len(ends) > 2 else 1)
    for at, item in zip(range(_ENDLESS if stop is None else stop), iterable):  # noqa: B905
        if at >= start and (at - start) % (step or 1) == 0:
            yield item


@rule(itertools.pairwise, always=True)
@converted
def _pairwise(iterable: Any) -> Any:
    """The first of a pair is kept from the pair before."""
    before = None
    for item in iterable:
        if before is not None:
            yield before[0], item
        before = (item,)


@converted
def _choices(rows: Any, first: Any, count: int) -> Any:
    for at in range(first, rows.count):
        if count == 1:
            yield (rows.at(at),)
        else:
            for others in _choices(rows, at + 1, count - 1):
                yield (rows.at(at), *others)


@rule(itertools.combinations, always=True)
def _combinations(iterable: Any, r: int) -> Any:
    known(r)
    rows = _listed(iterable)
    if rows.unrolls or r < 1:
        return rows_of(list(itertools.combinations(map(rows.at, range(rows.count)), r)))
    return _choices(rows, 0, r)


@rule(itertools.accumulate, always=True)
@converted
def _accumulate(iterable: Any, func: Any = operator.add, *, initial: Any = None) -> Any:
    total = initial
    if initial is not None:
        yield initial
    for item in iterable:
        total = item if total is None else func(total, item)
        yield total


@rule(itertools.permutations, always=True)
def _permutations(iterable: Any, r: Any = None) -> Rows:
    rows = _listed(iterable)
    known(r, rows.count)
    if math.perm(rows.count, r) > _MOST_LISTED:
        refuse("these are too many permutations to list while compiling; write a loop that makes the next one")
    orders = np.array(list(itertools.permutations(range(rows.count), r)), np.int64)
    table, items = operand(orders), tuple(map(rows.at, range(rows.count)))
    return Rows(len(orders), lambda i: tuple(pick(items, table[i, at].item()) for at in range(orders.shape[1])))


@rule(operator.itemgetter, always=True)
def _itemgetter(*keys: Any) -> Any:
    return bound(lambda items: pick(items, keys[0]) if len(keys) == 1 else tuple(pick(items, key) for key in keys))


@rule(itertools.chain.from_iterable, always=True)
@converted
def _flattened(iterables: Any) -> Any:
    for iterable in iterables:
        yield from iterable


rule(itertools.chain, always=True)(lambda *iterables: _flattened(iterables))


@rule(itertools.takewhile, always=True)
@converted
def _takewhile(predicate: Any, iterable: Any) -> Any:
    for item in iterable:
        if not predicate(item):
            break
        yield item


@rule(itertools.cycle, always=True)
def _cycle(iterable: Any) -> Rows:
    items = call(list, iterable)
    count = call(len, items)
    return Rows(integers.multiply(integers.minimum(count, 1), _ENDLESS), lambda i: pick(items, i % count))


@rule(itertools.groupby, always=True)
@converted
def _groupby(iterable: Any, key: Any = None) -> Any:
    """A group is whole before it is handed over."""
    items = list(iterable)
    ranks, first = items if key is None else [key(item) for item in items], 0
    for end in range(1, len(items) + 1):
        if end == len(items) or ranks[end] != ranks[first]:
            yield ranks[first], iter(items[first:end])
            first = end


rule(itertools.starmap, always=True)(lambda function, rows: _map(bound(lambda row: call(function, *row)), rows))
