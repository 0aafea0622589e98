"""The table of rules, and the operators that lead into it."""

from __future__ import annotations

import functools
import importlib
import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

from .._errors import refuse

Rule = Callable[..., Any]
if TYPE_CHECKING:
    _Anything = Any  # a stand-in goes wherever what it stands for would
else:
    _Anything = object

_R = TypeVar("_R", bound=Rule)


class _Rules(dict[Any, Rule]):
    waiting: Any  # modules of rules that are not imported until they are needed: for functions, and for names

    def find(self, function: Any) -> Any:
        """Its rule, or None."""
        for module in self.waiting[isinstance(function, str)]:
            if function in self:
                break
            importlib.import_module(module)
        return self.get(function)

    def load_rest(self) -> None:
        self.find(None)
        self.find("")

    def __missing__(self, function: Any) -> Rule:
        if (found := self.find(function)) is None:
            raise KeyError(function)
        return found


# What to trace in place of a function that is given traced values.
RULES = _Rules()
# The functions whose rules apply to plain arguments too.
ALWAYS: set[Any] = set()
# The builtins whose rules take any arguments as they are, since they only pass them on.
UNSEEING: set[Any] = set()
# The methods and the attributes of arrays and numbers.
METHODS: dict[str, Rule] = {}
ATTRIBUTES: dict[str, Rule] = {}


def rule(*functions: Any, method: str = "", always: bool = False) -> Callable[[_R], _R]:
    """Registers the rule for some functions, and for the methods that are named."""

    def register(implementation: _R) -> _R:
        RULES.update(dict.fromkeys(functions, implementation))
        METHODS.update(dict.fromkeys(method.split(), implementation))
        ALWAYS.update((*functions, implementation) if always else ())
        return implementation

    return register


def on_host(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Calls plain Python. What is raised straight from here is the user's error, and no gap in a rule."""
    return function(*args, **kwargs)


class Traced(_Anything):  # type: ignore[misc]
    """A value that is known only when the compiled function runs."""

    __slots__ = ()

    def _operate(self, function: Any, *args: Any) -> Any:
        return RULES[function](*args)

    def __array__(self, *args: Any, **kwargs: Any) -> NoReturn:
        refuse("this needs the contents of a traced array on the host; compute it outside the jitted function")

    def __format__(self, spec: str = "") -> NoReturn:
        refuse("a traced value has no text yet; write an f-string, which can be printed, raised or returned")

    __str__ = __format__


BINARY = ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul", "lshift", "rshift", "and", "or", "xor"]
COMPARISONS = ["lt", "le", "gt", "ge", "eq", "ne"]


def _forward(function: Any) -> Rule:
    return lambda self, *others: self._operate(function, self, *others)


def _reflect(function: Any) -> Rule:
    return lambda self, other: self._operate(function, other, self)


def add_operators(cls: type, in_place: bool) -> None:
    """Leads each of Python's operators to the `_operate` of a class."""
    for name in [*BINARY, *COMPARISONS, "neg", "pos", "abs", "invert"]:
        setattr(cls, f"__{name}__", _forward(getattr(operator, f"__{name}__")))
    for name in BINARY:
        setattr(cls, f"__r{name}__", _reflect(getattr(operator, f"__{name}__")))
        if in_place:
            setattr(cls, f"__i{name}__", _forward(getattr(operator, f"__i{name}__")))


def bound(function: Rule, *args: Any) -> Rule:
    """A function of Gyre's own with its first arguments, which traced code may call."""
    return _Bound(function, *args)


class _Bound(functools.partial[Any]):
    pass
