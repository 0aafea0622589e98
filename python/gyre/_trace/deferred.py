"""Calls that plain Python makes with run-time values: to print them, to raise an error, or to build a result."""

from __future__ import annotations

import operator
from typing import Any

from .._errors import refuse
from .dispatch import Traced, on_host
from .operands import is_traced


class Deferred(Traced):
    __slots__ = ("function", "args", "kwargs")

    def __init__(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any] | None = None) -> None:
        self.function, self.args, self.kwargs = function, args, kwargs or {}

    def __add__(self, other: Any) -> Deferred:
        return Deferred(operator.add, (self, other))

    def __radd__(self, other: Any) -> Deferred:
        return Deferred(operator.add, (other, self))

    def _refuse(self, *args: Any) -> Any:
        refuse("text with run-time values in it can only be printed, raised or returned")

    __eq__ = __ne__ = __bool__ = __len__ = __hash__ = __getitem__ = _refuse

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "dims":
            raise AttributeError(name)
        return self._refuse()


def later(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Calls the function now if it can, and else when the program runs."""
    if not is_traced(args) and not is_traced(kwargs):
        return on_host(function, *args, **kwargs)
    return Deferred(function, tuple(map(_as_it_is_now, args)), kwargs)


def _as_it_is_now(value: Any) -> Any:
    return value.copy() if getattr(value, "dims", ()) and isinstance(value, Traced) else value
