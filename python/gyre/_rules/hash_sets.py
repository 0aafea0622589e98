"""Sets that live at run time."""

from __future__ import annotations

from typing import Any

from .._control.calls import converted
from .._errors import refuse
from .._trace.deferred import Deferred
from .._trace.dispatch import rule
from .hashing import Hashed, in_one_loop
from .sequences import in_any_order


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
        in_one_loop(in_any_order(items), self.add)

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
        in_one_loop(in_any_order(other), self.discard)
        return self

    def __iand__(self, other: Any) -> Any:  # type: ignore[misc]
        return self.__isub__(self.difference(other))

    def __eq__(self, other: Any) -> Any:
        return self.issubset(other) & (self.length() == other.length()) if type(other) is Set else self._refuse()

    def rows(self) -> Any:
        refuse("the order of a set cannot be compiled; loop over sorted() of it")

    def as_result(self) -> Deferred:
        return Deferred(set, (self.members(),))
