"""All that converted code calls."""

from __future__ import annotations

import builtins
import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from .._errors import refuse
from .._trace.attempts import CAUGHT, Attempt, is_caught
from .._trace.containers import Dict, List, new_dict, new_list
from .._trace.deferred import Deferred, later
from .._trace.dispatch import RULES, Traced, on_host
from .._trace.faults import Unreachable, fail
from .._trace.indexing import Subscript
from .._trace.integers import as_int, wrapped
from .._trace.objects import Object
from .._trace.operands import is_traced
from .._trace.state import SHORT, current
from .._trace.trees import leaves_of
from .._trace.values import Array, Scalar, is_number
from . import purity
from .branches import BREAK, CONTINUE, NORMAL, RETURN, Body, Exit, if_, not_, otherwise, select, then, truth
from .calls import adopted, call
from .choice import Choice
from .forms import DEAD, Returned, arrived
from .lists import Frozen, RunTimeList
from .loops import Generator, collect, each, for_, while_
from .rows import are_alike, letter_of, pick

__all__ = [
    "BREAK",
    "CONTINUE",
    "DEAD",
    "RETURN",
    "Dict",
    "call",
    "collect",
    "each",
    "for_",
    "if_",
    "new_dict",
    "new_list",
    "not_",
]
__all__ += ["arrived", "otherwise", "refuse", "select", "then", "truth", "while_"]

AssertionError = functools.partial(later, builtins.AssertionError)


def returned(status: Exit) -> Exit:
    """For a loop that nothing but a return can end."""
    return RETURN


def returning(value: Any) -> Returned:
    return Returned((value,))


def share(variables: Any) -> None:
    current().scopes[-1].shared += variables.__closure__


def and_(first: Any, *rest: Body) -> Any:
    return select(truth(first), lambda: and_(rest[0](), *rest[1:]), lambda: _known(first, False)) if rest else first


def or_(first: Any, *rest: Body) -> Any:
    return select(truth(first), lambda: _known(first, True), lambda: or_(rest[0](), *rest[1:])) if rest else first


def _known(value: Any, its_truth: bool) -> Any:
    return value.python_type(its_truth) if type(value) is Scalar and value.dtype.kind == "b" else value


def _is(a: Any, b: Any) -> Any:
    if type(a) is Choice or type(b) is Choice:
        return a.apply(lambda option: _is(option, b)) if type(a) is Choice else _is(b, a)
    if type(a) is Array and type(b) is Array and a is not b:
        current().inputs.compares_identities = True
        if b.cell in a.cell.links:
            refuse("only the run decides whether these are one array; keep a flag that says so")
    if Scalar in (type(a), type(b)) and is_number(a) and is_number(b) and a is not b:
        if not {type(a), type(b)} & {bool}:
            refuse("numbers cannot be compared with `is` here; use ==")
        flag = a if type(a) is Scalar else b
        return a == b if flag.python_type is bool else False
    return a is b


def _in(item: Any, container: Any) -> Any:
    if type(container) is Choice or type(item) is Choice:
        if type(item) is Choice:
            return item.apply(lambda option: _in(option, container))
        return container.apply(lambda option: _in(item, option))
    if type(container) is Array or isinstance(container, RunTimeList):
        return truth((call(np.asarray, container) == item).any())
    if type(container) is Object or getattr(type(container), "is_hashed", False):
        return truth(call(container.__contains__, item))
    if not is_traced(item) and (isinstance(container, dict) or not is_traced(container)):
        return on_host(operator.contains, container, item)
    if type(container) is range and container.step == 1 and type(item) is Scalar and item.dtype.kind in "iu":
        return truth((item >= container.start) & (item < container.stop))
    return or_(False, *(lambda other=other: truth(other is item or _equal(item, other)) for other in container))


def _code_of(text: Any) -> Any:
    """A number for a letter, even one that the run chooses. None for anything else."""
    options = text.options if type(text) is Choice else [text]
    if not all(type(option) is str and len(option) == 1 for option in options):
        return None
    return pick(list(map(ord, options)), Scalar(text.tag, True)) if type(text) is Choice else ord(text)


def _equal(a: Any, b: Any) -> Any:
    if Choice in (type(a), type(b)) and (x := _code_of(a)) is not None and (y := _code_of(b)) is not None:
        return x == y
    if isinstance(a, tuple) and isinstance(b, tuple):
        return and_(len(a) == len(b), *(lambda x=x, y=y: truth(_equal(x, y)) for x, y in zip(a, b, strict=False)))
    return on_host(operator.eq, a, b)


def _is_compound(value: Any) -> bool:
    return isinstance(value, tuple) or _code_of(value) is not None


def _ordered(name: str, a: Any, b: Any) -> Any:
    """The first items that differ decide between tuples."""
    if not (isinstance(a, tuple) and isinstance(b, tuple) and is_traced((a, b))):
        return on_host(getattr(operator, name), a, b)
    if not a or not b:
        return getattr(operator, name)(len(a), len(b))
    later = functools.partial(_ordered, name, a[1:], b[1:])
    return select(truth(_equal(a[0], b[0])), later, lambda: truth(_ordered(name, a[0], b[0])))


_COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    **{name: functools.partial(_ordered, name) for name in ("lt", "le", "gt", "ge")},
    "eq": _equal,
    "ne": lambda a, b: not_(_equal(a, b)) if _is_compound(a) and _is_compound(b) else on_host(operator.ne, a, b),
    "is_": _is,
    "is_not": lambda a, b: not_(_is(a, b)),
    "in_": _in,
    "not_in": lambda a, b: not_(_in(a, b)),
}


def compare(kinds: tuple[str, ...], left: Any, right: Any, *rest: Body) -> Any:
    holds = _COMPARISONS[kinds[0]](left, right)
    return and_(holds, lambda: compare(kinds[1:], right, rest[0](), *rest[1:])) if rest else holds


def _picked(container: Any, key: Scalar) -> Any:
    """An item of a tuple, list or dict that lives on the host, by an integer that does not."""
    is_dict = isinstance(container, dict)
    if not is_dict and are_alike(container):
        return pick(container, as_int(key))
    if container:
        current().specialise(key.origins)
    if len(container) > SHORT:
        if is_dict or any(type(leaf) is Array for leaf in leaves_of(container)):
            refuse(f"only the run decides which of more than {SHORT} items this is; make them the rows of an array")
        return Frozen.of_items(container)[key]
    position = key if is_dict else wrapped(as_int(key), len(container))
    cases = list(container.items() if is_dict else enumerate(container))

    def from_case(first: int) -> Any:
        if first == len(cases):
            raise_(later(KeyError, key) if is_dict else IndexError("index out of range"))
        return select(truth(position == cases[first][0]), lambda: cases[first][1], lambda: from_case(first + 1))

    return from_case(0)


def item(container: Any, key: Any) -> Any:
    if type(key) is Choice:
        return key.apply(lambda option: item(container, option))
    if isinstance(container, Traced):
        return container[key]
    if type(container) is str and type(key) is Scalar:
        return letter_of(container, key)
    if isinstance(container, tuple | list | dict):
        if type(key) is Scalar and key.dtype.kind in "iub":
            return _picked(container, key)
        found = on_host(operator.getitem, container, key)
        return new_list(found) if type(key) is slice and type(container) is List else found
    if purity.module_of(type(container)).startswith("numpy") and not isinstance(container, np.generic):
        return RULES[item](container, key)
    return adopted(on_host(operator.getitem, container, key))


def augment(container: Any, key: Any, operation: str, value: Body) -> None:
    """`container[key] += value()`, and its kin."""
    if type(container) is Array:
        subscript = Subscript(container, key)
        if not (subscript.is_advanced or subscript.is_element):
            getattr(operator, operation)(subscript.view, value())
            return
    old = item(container, key)
    new = on_host(getattr(operator, operation), old, value())
    if new is not old or type(old) is not Array or type(container) not in (List, Dict):  # else it has changed in place
        container[key] = new


def generator(produce: Callable[[Body], Any]) -> Generator:
    return Generator(produce)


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


def raise_(error: Any) -> None:
    if type(error) is not Deferred:
        raise error
    if is_caught(error.function):
        raise error.function.__new__(error.function)  # a handler cannot look at it
    RULES[Deferred](error, is_output=False)
    fail(None)
    raise Unreachable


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
