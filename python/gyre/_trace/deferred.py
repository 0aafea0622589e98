"""Calls that plain Python makes with run-time values: to print them, to raise an error, or to build a result."""

from __future__ import annotations

import operator
from typing import Any

from .._errors import refuse
from .attempts import is_caught
from .containers import Composite, List, Maker, rebuilt
from .dispatch import RULES, on_host
from .faults import Unreachable, fail
from .objects import Object
from .operands import is_traced
from .state import Site
from .values import Array


class Deferred(Composite):
    has_identity = False
    __slots__ = ("function", "args", "kwargs")

    def __init__(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any] | None = None) -> None:
        super().__init__()
        self.function, self.args, self.kwargs = function, args, kwargs or {}

    @property
    def python_type(self) -> type:  # type: ignore[override]
        return self.function if isinstance(self.function, type) else str

    def take_apart(self) -> tuple[Maker, tuple[Any, ...]]:
        return Maker(Deferred, (self.function,)), (self.args, self.kwargs)

    @classmethod
    def put_together(cls, options: Any, parts: list[Any], fixed: Any, where: Site) -> Any:
        return cls(*options, *parts)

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
    return Deferred(function, _as_it_is_now(args), _as_it_is_now(kwargs))


def _as_it_is_now(value: Any) -> Any:
    if type(value) is Deferred:
        return Deferred(value.function, _as_it_is_now(value.args), value.kwargs)
    if isinstance(value, Composite):
        return value.as_it_is_now() if hasattr(type(value), "frozen") else _as_it_is_now(value.as_result())
    if isinstance(value, tuple | list):
        items = map(_as_it_is_now, value)
        return rebuilt(value, items) if isinstance(value, tuple) else List(items)
    if isinstance(value, dict):
        return {key: _as_it_is_now(item) for key, item in value.items()}
    if type(value) is Object and value._gyre_is_own:
        made = Object(value._gyre_leaf, value._gyre_class, is_own=True)
        made.__dict__.update(_as_it_is_now(vars(value)))
        return made
    return value.copy() if type(value) is Array else value


def raise_(error: Any) -> None:
    if type(error) is not Deferred:
        raise error
    if is_caught(error.function):
        raise error.function.__new__(error.function)  # a handler cannot look at it
    RULES[Deferred](error, is_output=False)
    fail(None)
    raise Unreachable
