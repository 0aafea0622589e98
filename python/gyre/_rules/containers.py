"""Sets and dicts that live at run time, and deques, all made of lists."""

from __future__ import annotations

import collections
import copy
import functools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from .. import _native as core
from .._control.calls import converted
from .._control.choice import Choice
from .._control.lists import Frozen, Grown, integers_at
from .._control.loops import Generator, each
from .._control.rows import Rows, item_of, pick
from .._errors import refuse
from .._trace.containers import Composite, Dict, List, Maker, list_at, new_dict
from .._trace.deferred import Deferred
from .._trace.dispatch import rule
from .._trace.faults import require_compilable
from .._trace.indexing import ALL
from .._trace.integers import as_int, make, tensor
from .._trace.objects import call
from .._trace.operands import elements, is_traced
from .._trace.raw import FLOAT, INT
from .._trace.state import SHORT, Restart, Site, current, only_inputs
from .._trace.values import Scalar, dtype_of, is_number, origins_of
from .sequences import in_any_order

_SCRAMBLER = 0x5851F42D4C957F2D


class OfLists(Composite):
    def take_apart(self) -> tuple[Maker, tuple[Any, ...]]:
        return Maker(type(self), tuple(vars(self))), tuple(vars(self).values())

    @classmethod
    def put_together(cls, options: Any, parts: list[Any], fixed: Any, where: Site) -> Any:
        made = object.__new__(cls)
        Composite.__init__(made)
        made.__dict__.update(zip(options, parts, strict=True))
        return made

    def copy(self) -> Any:
        parts = [call(copy.copy, p) if isinstance(p, List | Composite | Choice) else p for p in vars(self).values()]
        return self.put_together(tuple(vars(self)), parts, "", ())

    def holds_numbers(self) -> bool:
        parts = [each for part in vars(self).values() for each in (part.options if type(part) is Choice else [part])]
        lists = [part for part in parts if isinstance(part, List | Composite)]
        return all(part.holds_numbers() if isinstance(part, Composite) else all(map(is_number, part)) for part in lists)

    def _refuse(self, *args: Any) -> Any:
        name = self.python_type.__name__
        refuse(f"this use of a {name} cannot be compiled; docs/python.md lists those that can, or use an array")

    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = __hash__ = __iter__ = __len__ = _refuse
    __or__ = __and__ = __sub__ = __xor__ = __ror__ = __rand__ = __rsub__ = __rxor__ = __add__ = _refuse

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(self.python_type, name):
            raise AttributeError(f"'{self.python_type.__name__}' object has no attribute '{name}'")
        return self._refuse()


def _numbers_in(key: Any) -> list[Any]:
    return [number for part in key for number in _numbers_in(part)] if isinstance(key, tuple) else [key]


def _is_text(key: Any) -> bool:
    return all(type(option) is str for option in (key.options if type(key) is Choice else [key]))


def _checksum(text: Any) -> Any:
    if type(text) is Choice:
        return pick(list(map(_checksum, text.options)), Scalar(text.tag, True))
    return int.from_bytes(text.encode()) % (2**61 - 1)


def _hash(key: Any) -> Any:
    """A whole float hashes as the integer does."""
    total = tensor(0)
    for number in _numbers_in(key):
        if _is_text(number):
            number = _checksum(number)
        if not is_number(number) or dtype_of(number).kind == "c":
            refuse("a set or a dict that lives at run time takes real numbers, text and tuples; number the others")
        word = core.astype(elements(number), INT)
        if dtype_of(number).kind == "f":
            x = elements(number, FLOAT)
            require_compilable(~core.isnan(x), "a NaN is a new key each time; leave it out, or use np.unique")
            word = word + core.astype((x - core.trunc(x)) * 2.0**62, INT)
        total = (total + word) * _SCRAMBLER
        total = total ^ total >> 29
    return make(total * _SCRAMBLER >> 24 & 2**39 - 1, 0, 2**39)


class Hashed(OfLists):
    """Each bucket is a chain of positions among the keys, the newest first. A key that is removed gets the hash -1."""

    is_hashed = True

    def __init__(self) -> None:
        super().__init__()
        trace = current()
        sites = [trace.new_site() for _ in range(4)]
        trace.plan.shrunk.update(sites[:3] if trace.plan.deletes else ())
        self._keys, self._count = list_at(sites[0]), call(list, (0,))
        self._hashes, self._next, self._buckets = (
            integers_at(sites[1]),
            integers_at(sites[2]),
            integers_at(sites[3], [-1]),
        )

    @converted
    def _position(self, key: Any) -> Any:
        """Among the keys, or -1."""
        at = self._buckets[_hash(key) & len(self._buckets) - 1]
        while at >= 0 and self._keys[at] != key:
            at = self._next[at]
        return -1 if current().plan.deletes and at >= 0 and self._hashes[at] < 0 else at

    def __contains__(self, key: Any) -> Any:
        return self._position(key) >= 0

    @converted
    def _enter(self, key: Any) -> None:
        """Adds a key that is not there, after all others."""
        self._keys.append(key)
        self._hashes.append(_hash(key))
        self._next.append(-1)
        self._count[0] += 1
        first = len(self._hashes) - 1
        if first >= len(self._buckets):
            first = 0
            self._empty_buckets(len(self._buckets) * (1 + (2 * self._count[0] > len(self._buckets))))
        self._link(first)

    @converted
    def _empty_buckets(self, count: Any) -> None:
        """Also closes the gaps between the keys."""
        for at in range(count):
            if at < len(self._buckets):
                self._buckets[at] = -1
            else:
                self._buckets.append(-1)
        if current().plan.deletes:
            kept = 0
            for at in range(len(self._hashes)):
                if self._hashes[at] >= 0:
                    for column in self._columns():
                        column[kept] = column[at]
                    kept += 1
            while len(self._hashes) > kept:
                for column in (*self._columns(), self._next):
                    column.pop()

    @converted
    def _link(self, first: Any) -> None:
        for at in range(first, len(self._hashes)):
            bucket = self._hashes[at] & len(self._buckets) - 1
            self._next[at], self._buckets[bucket] = self._buckets[bucket], at

    def _columns(self) -> tuple[Any, ...]:
        return self._keys, self._hashes

    def _drop(self, at: Any) -> None:
        if not current().plan.deletes:
            current().plan.deletes = True
            raise Restart
        self._hashes[at] = -1
        self._count[0] -= 1

    @converted
    def clear(self) -> None:
        for at in range(len(self._hashes)):
            if self._hashes[at] >= 0:
                self._drop(at)

    def length(self) -> Any:
        return self._count[0]

    def _kept(self, column: Any) -> Any:
        """A copy of it, without the items of removed keys."""
        if type(column) is Choice:
            return column.apply(self._kept)
        if type(column) is List:
            return column.copy()
        return column.frozen().picked(np.flatnonzero(self._hashes.as_array() >= 0) if current().plan.deletes else ALL)


@rule(set, always=True)
class Set(Hashed):
    python_type = set

    def __init__(self, items: Any = ()) -> None:
        super().__init__()
        self.update(items)

    def members(self) -> Any:
        return self._kept(self._keys)

    @converted
    def add(self, key: Any) -> None:
        if key not in self:
            self._enter(key)

    @converted
    def discard(self, key: Any) -> None:
        if (at := self._position(key)) >= 0:
            self._drop(at)

    @converted
    def remove(self, key: Any) -> None:
        if key not in self:
            raise KeyError(key)
        self.discard(key)

    def update(self, items: Any) -> None:
        _in_one_loop(in_any_order(items), self.add)

    @converted
    def intersection(self, other: Any) -> Any:
        keys = other if type(other) is set else set(other)
        return {key for key in self.members() if key in keys}

    @converted
    def difference(self, other: Any) -> Any:
        keys = other if type(other) is set else set(other)
        return {key for key in self.members() if key not in keys}

    def union(self, other: Any) -> Any:
        return self.copy().__ior__(other)

    def issubset(self, other: Any) -> Any:
        return self.difference(other).length() == 0

    __or__: Any = union
    __and__: Any = intersection
    __sub__: Any = difference
    __le__ = issubset

    def __ior__(self, other: Any) -> Any:  # type: ignore[misc]
        self.update(other)
        return self

    def __isub__(self, other: Any) -> Any:  # type: ignore[misc]
        _in_one_loop(in_any_order(other), self.discard)
        return self

    def __iand__(self, other: Any) -> Any:  # type: ignore[misc]
        return self.__isub__(self.difference(other))

    def __eq__(self, other: Any) -> Any:
        return self.issubset(other) & (self.length() == other.length()) if type(other) is Set else self._refuse()

    def rows(self) -> Any:
        refuse("the order of a set cannot be compiled; loop over sorted() of it")

    def as_result(self) -> Deferred:
        return Deferred(set, (self.members(),))


def _in_one_loop(items: Any, take: Any) -> None:
    """Even for a few items, since each use of a table is much code."""
    items = call(list, items) if type(items) is Generator else items
    is_listed = isinstance(items, list | tuple) and len(items) > 1
    _loop(Frozen.of_items(items) if is_listed else items, take)


@converted
def _loop(items: Any, take: Any) -> None:
    for item in items:
        take(item)


@rule(new_dict)
class Table(Hashed):
    """A dict whose keys only the run knows. Each value has the position of its key."""

    python_type: type = dict

    def __init__(self, items: Any) -> None:
        super().__init__()
        site = current().new_site()
        current().plan.shrunk.update([site] if current().plan.deletes else ())
        self._values = list_at(site)
        self.update(items)

    def update(self, items: Any) -> None:
        pairs = list(items.items()) if isinstance(items, dict) else items.items() if isinstance(items, Table) else items
        _in_one_loop(pairs, lambda pair: self.__setitem__(*pair))

    def _columns(self) -> tuple[Any, ...]:
        return *super()._columns(), self._values

    @converted
    def _found(self, key: Any) -> Any:
        at = self._position(key)
        if at < 0:
            raise KeyError(key)
        return at

    def __getitem__(self, key: Any) -> Any:
        return item_of(self._values, self._found(key))

    @converted
    def __setitem__(self, key: Any, value: Any) -> None:
        at = self._position(key)
        if at < 0:
            self._values.append(value)
            self._enter(key)
        else:
            self._values[at] = value

    def __delitem__(self, key: Any) -> None:
        self._drop(self._found(key))

    @converted
    def pop(self, key: Any, *default: Any) -> Any:
        if default and key not in self:
            return default[0]
        at = self._found(key)
        self._drop(at)
        return self._values[at]

    @converted
    def get(self, key: Any, default: Any = None) -> Any:
        return self._values[at] if (at := self._position(key)) >= 0 else default

    @converted
    def setdefault(self, key: Any, default: Any = None) -> Any:
        if key not in self:
            self[key] = default
        return self._values[self._position(key)]

    def keys(self) -> Any:
        return View(self, "keys")

    def values(self) -> Any:
        return View(self, "values")

    def items(self) -> Any:
        return View(self, "items")

    @converted
    def _close_gaps(self) -> None:
        if current().plan.deletes and self._count[0] < len(self._keys):
            self._empty_buckets(len(self._buckets))
            self._link(0)

    def rows(self, kind: str = "keys") -> Any:
        self._close_gaps()
        keys, values = (functools.partial(item_of, column) for column in (self._keys, self._values))
        item: Any = {"keys": keys, "values": values, "items": lambda at: (keys(at), values(at))}[kind]
        rows = Rows(call(len, self._keys), item, is_iterator=False)
        rows.sources = [self]
        return rows

    def changes(self) -> Any:
        return (call(len, self._keys) << 30) - self._count[0]

    def _pairs(self) -> Any:
        return call(list, call(zip, self._kept(self._keys), self._kept(self._values)))

    def as_result(self) -> Deferred:
        return Deferred(dict, (self._pairs(),))


class View(OfLists):
    """The keys, values or items of a Table, as they are when they are used."""

    has_identity, is_hashed = False, True

    def __init__(self, table: Table, kind: str) -> None:
        super().__init__()
        self._table, self._kind = table, kind

    @property
    def python_type(self) -> type:  # type: ignore[override]
        return type(getattr({}, self._kind)())

    def __contains__(self, item: Any) -> Any:
        return self._table.__contains__(item) if self._kind == "keys" else call(list, self).count(item) > 0

    def length(self) -> Any:
        return call(len, self._table)

    def rows(self) -> Any:
        if type(table := self._table) is Choice:
            return Choice(table.tag, [View(option, self._kind) for option in table.options])
        return table.rows(self._kind)

    def changes(self) -> Any:
        return self._table.changes()

    def as_result(self) -> Deferred:
        return Deferred(lambda table, kind: getattr(table, kind)(), (self._table, self._kind))


@rule(collections.defaultdict, always=True)
class DefaultTable(Table):
    python_type = collections.defaultdict

    def __init__(self, factory: Any) -> None:
        super().__init__(())
        self._factory = factory

    @converted
    def __getitem__(self, key: Any) -> Any:
        if self._factory is list and _is_text(key):
            refuse("these lists would share one type of item; make a dict that has each name from the start")
        if key not in self:
            self[key] = self._factory()
        return self._values[self._position(key)]

    def as_result(self) -> Deferred:
        return Deferred(collections.defaultdict, (self._factory, self._pairs()))


@rule(collections.Counter, always=True)
class Tally(Table):
    python_type = collections.Counter

    def __init__(self, items: Any = ()) -> None:
        super().__init__(items)

    def update(self, items: Any) -> None:
        if isinstance(items, dict | Table):
            refuse("a Counter can be compiled from a sequence of keys only; fill it in a loop")
        _in_one_loop(items, lambda key: self.__setitem__(key, self[key] + 1))

    def __getitem__(self, key: Any) -> Any:
        return self.get(key, 0)

    def __delitem__(self, key: Any) -> None:
        self.pop(key, 0)

    @converted
    def most_common(self, n: Any = None) -> Any:
        return sorted(self._pairs(), key=lambda pair: pair[1], reverse=True)[: n if n is None else max(n, 0)]

    def as_result(self) -> Deferred:
        return Deferred(collections.Counter, (super().as_result(),))


@rule(Dict)
def _will_store(table: Dict, key: Any) -> None:
    """Starts again with the dict living at run time, if the key needs that."""
    numbers = _numbers_in(key)
    if table.site and is_traced(key) and all(map(is_number, numbers)) and not only_inputs(origins_of(*numbers)):
        trace = current()
        if math.prod(scope.trips or math.inf for scope in trace.loops) <= SHORT:
            trace.specialise(origins_of(*numbers))
        trace.plan.tables.add(table.site)
        raise Restart


@rule(dict.get)
@converted
def _get(table: Any, key: Any, default: Any) -> Any:
    return table[key] if key in table else default  # noqa: SIM401


@rule(collections.deque, always=True)
class Deque(OfLists):
    python_type = collections.deque

    def __init__(self, iterable: Any = (), maxlen: Any = None) -> None:
        super().__init__()
        self._items, self.maxlen = call(list, ()), maxlen
        self.extend(iterable)

    @converted
    def append(self, item: Any) -> None:
        self._items.append(item)
        if self.maxlen is not None and len(self._items) > self.maxlen:
            self._items.pop(0)

    @converted
    def appendleft(self, item: Any) -> None:
        self._items.insert(0, item)
        if self.maxlen is not None and len(self._items) > self.maxlen:
            self._items.pop()

    def extend(self, items: Any) -> None:
        each(self._items.copy() if items is self else items, self.append)

    def pop(self) -> Any:
        return self._items.pop()

    def popleft(self) -> Any:
        return self._items.pop(0)

    def clear(self) -> None:
        self._items.clear()

    @converted
    def rotate(self, n: Any = 1) -> None:
        for _ in range(n % len(self._items) if self._items else 0):
            self._items.insert(0, self._items.pop())

    def length(self) -> Any:
        return call(len, self._items)

    def changes(self) -> Any:
        return (
            self._items.changes()
            if type(self._items) is Grown
            else len(self._items)
            if type(self._items) is List
            else self.length()
        )

    def __getitem__(self, index: Any) -> Any:
        return item_of(self._items, as_int(index))

    def __setitem__(self, index: Any, item: Any) -> None:
        self._items[as_int(index)] = item

    def __iter__(self) -> Iterator[Any]:
        return iter(self._items)

    def as_array(self) -> Any:
        return call(np.array, self._items)

    def as_result(self) -> Deferred:
        return Deferred(collections.deque, (self._items, self.maxlen))
