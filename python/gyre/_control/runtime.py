"""All that converted code calls."""

from __future__ import annotations

import builtins
import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from .._errors import refuse
from .._trace.containers import Dict, List, new_list
from .._trace.deferred import Deferred, later
from .._trace.dispatch import RULES, Traced, on_host
from .._trace.faults import Unreachable, fail
from .._trace.indexing import Subscript
from .._trace.objects import Object
from .._trace.operands import is_traced
from .._trace.state import current
from .._trace.values import Array, Scalar, is_number
from . import purity
from .branches import BREAK, CONTINUE, RETURN, Body, Exit, if_, not_, otherwise, select, then, truth
from .calls import adopted, call
from .choice import Choice
from .forms import DEAD, Returned, arrived
from .lists import RunTimeList
from .loops import each, for_, while_
from .rows import are_alike, pick

__all__ = ["BREAK", "CONTINUE", "DEAD", "RETURN", "Dict", "call", "each", "for_", "if_", "new_list", "not_"]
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
    if type(container) is Object:
        return truth(call(container.__contains__, item))
    if not is_traced(item) and (isinstance(container, dict) or not is_traced(container)):
        return on_host(operator.contains, container, item)
    if type(container) is range and container.step == 1 and type(item) is Scalar and item.dtype.kind in "iu":
        return truth((item >= container.start) & (item < container.stop))
    return or_(False, *(lambda other=other: truth(other is item or _equal(item, other)) for other in container))


def _equal(a: Any, b: Any) -> Any:
    if isinstance(a, tuple) and isinstance(b, tuple):
        return and_(len(a) == len(b), *(lambda x=x, y=y: truth(_equal(x, y)) for x, y in zip(a, b, strict=False)))
    return on_host(operator.eq, a, b)


_COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    **{name: functools.partial(on_host, getattr(operator, name)) for name in ("lt", "le", "gt", "ge")},
    "eq": _equal,
    "ne": lambda a, b: not_(_equal(a, b)) if type(a) is type(b) is tuple else on_host(operator.ne, a, b),
    "is_": _is,
    "is_not": lambda a, b: not_(_is(a, b)),
    "in_": _in,
    "not_in": lambda a, b: not_(_in(a, b)),
}


def compare(kinds: tuple[str, ...], left: Any, right: Any, *rest: Body) -> Any:
    holds = _COMPARISONS[kinds[0]](left, right)
    return and_(holds, lambda: compare(kinds[1:], right, rest[0](), *rest[1:])) if rest else holds


def item(container: Any, key: Any) -> Any:
    if type(key) is Choice:
        return key.apply(lambda option: item(container, option))
    if isinstance(container, Traced):
        return container[key]
    if isinstance(container, tuple | list | dict):
        if type(key) is Scalar and key.dtype.kind in "iu" and not isinstance(container, dict) and are_alike(container):
            return pick(container, key)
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
    container[key] = on_host(getattr(operator, operation), item(container, key), value())


def collect(generator: Callable[[Body], Any]) -> Any:
    items = new_list(())
    generator(items.append)
    return items


def consume(function: Any, generator: Callable[[Body], Any], **kwargs: Any) -> Any:
    """A call on a generator expression. Some need no list, and some stop early."""
    starts = {any: False, all: True, sum: 0}
    if kwargs or type(function) is not type(sum) or function not in starts:
        return call(function, collect(generator), **kwargs)
    state = List([starts[function]])

    def take(value: Any) -> Exit | None:
        state[0] = state[0] + value if function is sum else truth(value)
        stops = False if function is sum else state[0] if function is any else not_(state[0])
        return Exit(stops, stops, False)

    generator(take)
    return state[0]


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
    RULES[Deferred](error)
    fail(None)
    raise Unreachable


def enter(context: Any) -> None:
    settings = [getattr(context, f"_{name}", None) for name in ("all", "divide", "over", "under", "invalid")]
    if not isinstance(context, np.errstate) or not set(settings) <= {None, "ignore", "warn"}:
        refuse(
            "only an np.errstate that raises nothing can be compiled; enter this context outside the jitted function"
        )


def check_import(*modules: str | None) -> None:
    if not all(module and module.partition(".")[0] in ("numpy", "scipy", "math", "cmath") for module in modules):
        refuse("this import cannot be compiled; move it to the top of the file")
