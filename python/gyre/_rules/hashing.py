"""What sets, dicts and deques share: each is made of lists, and the first two of a hash table."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np

from .. import _native as core
from .._control.calls import converted
from .._control.choice import Choice
from .._control.lists import Frozen, integers_at
from .._control.loops import Generator
from .._control.rows import pick
from .._errors import refuse
from .._trace.containers import Composite, List, Maker, list_at
from .._trace.faults import require_compilable
from .._trace.indexing import ALL
from .._trace.integers import make, tensor
from .._trace.objects import call
from .._trace.operands import elements
from .._trace.raw import FLOAT, INT
from .._trace.state import Restart, Site, current
from .._trace.values import Scalar, dtype_of, is_number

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


def numbers_in(key: Any) -> list[Any]:
    return [number for part in key for number in numbers_in(part)] if isinstance(key, tuple) else [key]


def is_text(key: Any) -> bool:
    return all(type(option) is str for option in (key.options if type(key) is Choice else [key]))


def _checksum(text: Any) -> Any:
    if type(text) is Choice:
        return pick(list(map(_checksum, text.options)), Scalar(text.tag, True))
    return int.from_bytes(text.encode()) % (2**61 - 1)


def _hash(key: Any) -> Any:
    """A whole float hashes as the integer does."""
    total = tensor(0)
    for number in numbers_in(key):
        if is_text(number):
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


def in_one_loop(items: Any, take: Any) -> None:
    """Even for a few items, since each use of a table is much code."""
    items = call(list, items) if type(items) is Generator else items
    is_listed = isinstance(items, list | tuple) and len(items) > 1
    _loop(Frozen.of_items(items) if is_listed else items, take)


@converted
def _loop(items: Any, take: Any) -> None:
    for item in items:
        take(item)
