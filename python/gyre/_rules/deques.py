"""Deques that live at run time."""

from __future__ import annotations

import collections
from collections.abc import Iterator
from typing import Any

from .._control.calls import converted
from .._control.lists import Grown
from .._control.loops import each
from .._control.rows import item_of
from .._trace.containers import List
from .._trace.deferred import Deferred
from .._trace.dispatch import rule
from .._trace.integers import as_int
from .._trace.objects import call
from .._trace.operands import as_array
from .hashing import OfLists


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
        return as_array(self._items)

    def as_result(self) -> Deferred:
        return Deferred(collections.deque, (self._items, self.maxlen))
