"""All that converted code calls."""

from __future__ import annotations

import builtins
import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from .._errors import refuse
from .._trace.attempts import CAUGHT, Attempt, Failed
from .._trace.containers import Dict, new_dict, new_list
from .._trace.deferred import later, raise_
from .._trace.dispatch import RULES
from .._trace.state import current
from .branches import BREAK, CONTINUE, NORMAL, RETURN, Body, Exit, finally_, if_, not_, otherwise, select, then, truth
from .calls import call
from .comparisons import and_, compare, or_
from .forms import DEAD, Returned, arrived
from .loops import Generator, collect, each, for_, while_
from .recursion import descend, indexed, needs_stack, recurse
from .subscripts import augment, item, unpacked, unzipped

__all__ = ["BREAK", "CONTINUE", "DEAD", "Dict", "RETURN", "and_", "arrived", "augment", "call", "collect"]
__all__ += ["compare", "descend", "each", "finally_", "for_", "if_", "indexed", "item", "needs_stack", "new_dict"]
__all__ += ["new_list", "not_", "or_", "otherwise", "raise_", "recurse", "refuse", "select", "then", "truth"]
__all__ += ["unpacked", "unzipped", "while_"]

AssertionError = functools.partial(later, builtins.AssertionError)


def returned(status: Exit) -> Exit:
    """For a loop that nothing but a return can end."""
    return RETURN


def returning(value: Any) -> Returned:
    return Returned((value,))


def share(variables: Any) -> None:
    current().scopes[-1].shared += variables.__closure__


def bind(variable: Any, value: Any) -> Any:
    """`name := value`, for the one variable that a lambda reads."""
    variable.__closure__[0].cell_contents = value
    return value


def generator(produce: Callable[..., Any], *first: Any) -> Generator:
    return Generator(functools.partial(produce, *first))


def rebind(consumer: Any, targets: Any) -> None:
    """Each trip of a comprehension has variables of its own, but the closures of all must see the latest."""
    earlier = current().closures.setdefault((id(consumer), targets.__code__), [consumer])
    for cells in earlier[1:]:
        for cell, latest in zip(cells, targets.__closure__, strict=True):
            cell.cell_contents = latest.cell_contents
    earlier.append(targets.__closure__)


def is_last(take: Body, item: Any) -> Any:
    """Yields an item, and says whether the consumer has stopped."""
    return (take(item) or NORMAL).stops


def collect_dict(produce: Callable[[Body], Any]) -> Any:
    made = new_dict(())
    produce(lambda pair: made.__setitem__(*pair))
    return made


def new_set(items: Any) -> Any:
    return RULES[set](items)


def attempt(*classes: Any) -> Attempt:
    return Attempt(classes)


def caught_classes() -> list[type]:
    return current().attempt.all_classes()


def failed(number: Any) -> Any:
    """For a guarded function that has reached its end."""
    return select(truth(number), lambda: Failed(number), lambda: None)


def length(items: Any) -> Any:
    return call(len, items)


def handler() -> int:
    """Of the attempt that has just failed."""
    return current().handler


def caught_error() -> Any:
    return CAUGHT


def _format(value: Any, conversion: int, spec: str) -> str:
    return format({-1: lambda same: same, ord("s"): str, ord("r"): repr, ord("a"): ascii}[conversion](value), spec)  # type: ignore[operator]


def formatted(value: Any, conversion: int, spec: Any) -> Any:
    return later(_format, value, conversion, spec)


def text(*pieces: Any) -> Any:
    return later("".join, pieces)


def percent(template: str, values: Any) -> Any:
    return later(operator.mod, template, values)


def enter(context: Any) -> None:
    settings = [getattr(context, f"_{name}", None) for name in ("all", "divide", "over", "under", "invalid")]
    if not isinstance(context, np.errstate) or not set(settings) <= {None, "ignore", "warn"}:
        refuse(
            "only an np.errstate that raises nothing can be compiled; enter this context outside the jitted function"
        )


def check_import(*modules: str | None) -> None:
    if not all(
        module and module.partition(".")[0] in ("numpy", "scipy", "math", "cmath", "heapq", "bisect", "itertools")
        for module in modules
    ):
        refuse("this import cannot be compiled; move it to the top of the file")
