"""A value whose very kind only the run decides."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any

from .. import _native as core
from .._errors import refuse
from .._native import Tensor
from .._trace.dispatch import METHODS, RULES, Traced, add_operators, bound, on_host
from .._trace.faults import require
from .._trace.objects import Object, call
from .._trace.values import Numeric, Scalar

UNBOUND: Any = type("Unbound", (), {})()


class Choice(Traced):
    """One of several options, such as None or an array. Whatever is done to it is done in a branch for each."""

    __slots__ = ("tag", "options")
    __array_ufunc__ = None

    def __init__(self, tag: Tensor, options: list[Any]) -> None:
        object.__setattr__(self, "tag", tag)
        object.__setattr__(self, "options", options)

    def apply(self, function: Callable[[Any], Any], *variables: Any) -> Any:
        cases = [(at, option) for at, option in enumerate(self.options) if option is not UNBOUND]
        if len(cases) < len(self.options):
            unbound = next(at for at, option in enumerate(self.options) if option is UNBOUND)
            require(core.not_equal(self.tag, unbound), UnboundLocalError("a local variable is used with no value"))
        return self.each(function, cases, *variables)

    def each(self, function: Callable[[Any], Any], cases: list[tuple[int, Any]], *variables: Any) -> Any:
        """Of the numbered options, one of which it must be."""
        if len(cases) == 1:
            return function(cases[0][1])
        halves = cases[: len(cases) // 2], cases[len(cases) // 2 :]
        is_low = Scalar(self.tag < halves[1][0][0], True)
        return RULES[Choice](
            is_low, *(functools.partial(self.each, function, h, *variables) for h in halves), *variables
        )

    def _operate(self, function: Any, *args: Any) -> Any:
        return self.apply(lambda option: on_host(function, *(option if arg is self else arg for arg in args)))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name in ("dims", "origins", "python_type"):  # which Gyre itself probes for
            raise AttributeError(name)
        options = [option for option in self.options if option is not None and option is not UNBOUND]
        kinds = [option._gyre_class if type(option) is Object else type(option) for option in options]
        if (name in METHODS and any(isinstance(option, Numeric) for option in options)) or any(
            callable(getattr(kind, name, None)) for kind in kinds
        ):
            return bound(lambda *a, **k: self.apply(lambda option: call(on_host(getattr, option, name), *a, **k)))
        return self.apply(lambda option: on_host(getattr, option, name))

    def __setattr__(self, name: str, value: Any) -> None:
        self._operate(setattr, self, name, value)

    def __getitem__(self, key: Any) -> Any:
        return self._operate(operator.getitem, self, key)

    def __setitem__(self, key: Any, value: Any) -> None:
        self._operate(operator.setitem, self, key, value)

    def __delitem__(self, key: Any) -> None:
        self._operate(operator.delitem, self, key)

    def __iter__(self) -> Any:
        items = self._operate(tuple, self)
        return self._refuse() if type(items) is Choice else iter(items)

    def _refuse(self) -> Any:
        refuse("this value has different types or lengths on the paths that lead here; give it one on all of them")

    __bool__ = __index__ = __float__ = __len__ = __hash__ = _refuse


add_operators(Choice, in_place=True)
