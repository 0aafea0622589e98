"""Sets and dicts that live at run time, and deques, all made of lists."""

from __future__ import annotations

import collections
import math
from collections.abc import Iterator
from typing import Any

from .._control.calls import converted
from .._control.loops import each
from .._errors import refuse
from .._trace.containers import Dict, new_dict
from .._trace.deferred import Deferred
from .._trace.dispatch import Traced, rule
from .._trace.integers import as_int, is_integer, make, tensor
from .._trace.objects import call
from .._trace.operands import is_traced, operand
from .._trace.state import SHORT, Restart, current, only_inputs
from .._trace.values import origins_of

_SCRAMBLER = 0x5851F42D4C957F2D


class OfLists(Traced):
    python_type: type

    def _refuse(self, *args: Any) -> Any:
        name = self.python_type.__name__
        refuse(f"this use of a {name} cannot be compiled; docs/python.md lists those that can, or use an array")

    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = __hash__ = __iter__ = __len__ = _refuse
    __or__ = __and__ = __sub__ = __xor__ = __ror__ = __rand__ = __rsub__ = __rxor__ = __add__ = _refuse

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(self.python_type, name):
            raise AttributeError(f"'{self.python_type.__name__}' object has no attribute '{name}'")
        return self._refuse()


def _hash(key: Any) -> Any:
    total = tensor(0)
    for number in key if type(key) is tuple else (key,):
        if not is_integer(number):
            refuse("a set or a dict that lives at run time takes integers, or tuples of them; use np.unique or np.isin")
        total = (total + tensor(as_int(number))) * _SCRAMBLER
    return make(total >> 24 & 2**39 - 1, 0, 2**39)


@rule(set, always=True)
class Set(OfLists):
    """The table holds the position of a key, or -1, and is probed in order. A key that is removed keeps its place."""

    python_type, is_hashed = set, True

    @converted
    def __init__(self, items: Any = ()) -> None:
        self._keys: Any = []
        self._is_member: Any = []
        self._table, self._count = [-1] * 8, [0]
        self.update(items)

    @converted
    def _place_of(self, key: Any) -> Any:
        mask = len(self._table) - 1
        at = _hash(key) & mask
        while len(self._keys) and self._table[at] >= 0 and self._keys[self._table[at]] != key:
            at = (at + 1) & mask
        return at

    @converted
    def position(self, key: Any) -> Any:
        """Among the keys that have ever been added, or -1."""
        return self._table[self._place_of(key)]

    @converted
    def _mark(self, at: Any, is_member: bool) -> None:
        if len(self._keys) and self._is_member[at] != is_member:
            self._is_member[at] = is_member
            self._count[0] += 1 if is_member else -1

    @converted
    def __contains__(self, key: Any) -> Any:
        at = self.position(key)
        return len(self._keys) > 0 and at >= 0 and self._is_member[at]

    @converted
    def add(self, key: Any) -> None:
        place = self._place_of(key)
        if self._table[place] < 0:
            self._table[place] = len(self._keys)
            self._keys.append(key)
            self._is_member.append(False)
        self._mark(self._table[place], True)
        if 2 * len(self._keys) > len(self._table):
            for at in range(len(self._table)):
                self._table[at] = -1
                self._table.append(-1)
            for at in range(len(self._keys)):
                self._table[self._place_of(self._keys[at])] = at

    @converted
    def discard(self, key: Any) -> None:
        if (at := self.position(key)) >= 0:
            self._mark(at, False)

    @converted
    def remove(self, key: Any) -> None:
        if key not in self:
            raise KeyError(key)
        self.discard(key)

    def update(self, items: Any) -> None:
        each(items.members() if type(items) is Set else items, self.add)

    def length(self) -> Any:
        return self._count[0]

    @converted
    def members(self) -> Any:
        return [key for at, key in enumerate(self._keys) if self._is_member[at]]

    def rows(self) -> Any:
        refuse("the order of a set cannot be compiled; loop over sorted() of it")

    def as_result(self) -> Deferred:
        return Deferred(set, (self.members(),))


@rule(new_dict)
class Table(OfLists):
    """A dict whose keys only the run knows. Each value has the position of its key."""

    python_type: type = dict
    is_hashed = True

    def __init__(self, items: Any) -> None:
        self._keys, self._values = Set(), call(list, ())
        for key, value in dict(items).items():
            self[key] = value

    def __contains__(self, key: Any) -> Any:
        return self._keys.__contains__(key)

    @converted
    def __getitem__(self, key: Any) -> Any:
        at = self._keys.position(key)
        if at < 0:
            raise KeyError(key)
        return self._values[at]

    @converted
    def __setitem__(self, key: Any, value: Any) -> None:
        at = self._keys.position(key)
        if at < 0:
            self._keys.add(key)
            self._values.append(value)
        else:
            self._values[at] = value

    @converted
    def get(self, key: Any, default: Any = None) -> Any:
        return self._values[at] if (at := self._keys.position(key)) >= 0 else default

    @converted
    def setdefault(self, key: Any, default: Any) -> Any:
        if key not in self:
            self[key] = default
        return self._values[self._keys.position(key)]

    def keys(self) -> Any:
        return self._keys.members()

    def values(self) -> Any:
        return call(list, self._values)

    def items(self) -> Any:
        return call(list, call(zip, self.keys(), self._values))

    rows = keys

    def length(self) -> Any:
        return self._keys.length()

    def as_result(self) -> Deferred:
        return Deferred(dict, (self.items(),))


@rule(collections.defaultdict, always=True)
class DefaultTable(Table):
    python_type = collections.defaultdict

    def __init__(self, factory: Any) -> None:
        super().__init__(())
        if factory not in (int, float):
            refuse("only a defaultdict of int or of float can be compiled; use an array")
        self._factory = factory

    def __getitem__(self, key: Any) -> Any:
        return self.setdefault(key, self._factory())

    def as_result(self) -> Deferred:
        return Deferred(collections.defaultdict, (self._factory, self.items()))


@rule(collections.Counter, always=True)
class Tally(Table):
    python_type = collections.Counter

    def __init__(self, items: Any = ()) -> None:
        super().__init__(())
        if isinstance(items, dict | Table):
            refuse("a Counter can be compiled from a sequence of keys only; fill it in a loop")
        each(items, lambda key: self.__setitem__(key, self[key] + 1))

    def __getitem__(self, key: Any) -> Any:
        return self.get(key, 0)

    def as_result(self) -> Deferred:
        return Deferred(collections.Counter, (super().as_result(),))


@rule(Dict)
def _will_store(table: Dict, key: Any) -> None:
    """Starts again with the dict living at run time, if the key needs that."""
    numbers = key if type(key) is tuple else (key,)
    if table.site and is_traced(key) and all(map(is_integer, numbers)) and not only_inputs(origins_of(*numbers)):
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
        self._items, self.maxlen = call(list, ()), maxlen
        self.extend(iterable)

    @converted
    def append(self, item: Any) -> None:
        self._items.append(item)
        if self.maxlen is not None and len(self._items) > self.maxlen:
            self._items.pop(0)

    def extend(self, items: Any) -> None:
        each(items, self.append)

    def pop(self) -> Any:
        return self._items.pop()

    def popleft(self) -> Any:
        return self._items.pop(0)

    def length(self) -> Any:
        return call(len, self._items)

    def __getitem__(self, index: Any) -> Any:
        return _item(self._items, as_int(index))

    def __iter__(self) -> Iterator[Any]:
        return iter(self._items)

    def as_array(self) -> Any:
        return operand(self._items)

    def as_result(self) -> Deferred:
        return Deferred(collections.deque, (self._items, self.maxlen))


@converted
def _item(items: Any, at: Any) -> Any:
    return items[at]
