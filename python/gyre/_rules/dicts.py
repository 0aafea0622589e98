"""Dicts that live at run time, with their views, `defaultdict` and `Counter`."""

from __future__ import annotations

import collections
import functools
import math
from typing import Any

from .._control.calls import converted
from .._control.choice import Choice
from .._control.rows import Rows, item_of
from .._errors import refuse
from .._trace.containers import Dict, list_at, new_dict
from .._trace.deferred import Deferred
from .._trace.dispatch import rule
from .._trace.objects import call
from .._trace.operands import is_traced
from .._trace.state import SHORT, Restart, current, only_inputs
from .._trace.values import is_number, origins_of
from .hashing import Hashed, OfLists, in_one_loop, is_text, numbers_in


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
        in_one_loop(pairs, lambda pair: self.__setitem__(*pair))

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
        if self._factory is list and is_text(key):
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
        in_one_loop(items, lambda key: self.__setitem__(key, self[key] + 1))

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
    numbers = numbers_in(key)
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
