"""Comparisons, `in`, `is`, `and` and `or`, of any values."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any

from .._errors import refuse
from .._trace.containers import FOREIGN, Composite, Container, check_free
from .._trace.dispatch import Traced, on_host
from .._trace.faults import require_compilable
from .._trace.objects import Object
from .._trace.operands import is_traced
from .._trace.state import current
from .._trace.values import Array, Scalar, dtype_of, is_number
from .branches import Body, not_, select, truth
from .calls import call
from .choice import Choice
from .lists import Frozen, RunTimeList
from .loops import Generator, each
from .pools import Row
from .rows import Range, Rows, pick


def and_(first: Any, *rest: Body) -> Any:
    return select(truth(first), lambda: and_(rest[0](), *rest[1:]), lambda: _known(first, False)) if rest else first


def or_(first: Any, *rest: Body) -> Any:
    return select(truth(first), lambda: _known(first, True), lambda: or_(rest[0](), *rest[1:])) if rest else first


def _known(value: Any, its_truth: bool) -> Any:
    return value.python_type(its_truth) if type(value) is Scalar and value.dtype.kind == "b" else value


def _keep_identities(a: Any, b: Any) -> None:
    """A container that is stored by value, or that two variables may hold, cannot be told from its like."""
    if a is not b and all(isinstance(x, Container | Composite) for x in (a, b)):
        for container in (a, b):
            if container._gyre_fixed is not FOREIGN or type(a) is type(b) is Frozen:
                check_free(container)


def _is(a: Any, b: Any) -> Any:
    if type(a) is Choice or type(b) is Choice:
        return a.apply(lambda option: _is(option, b)) if type(a) is Choice else _is(b, a)
    if type(a) is Array and type(b) is Array and a is not b:
        current().inputs.compares_identities = True
        if b.cell in a.cell.links:
            refuse("only the run decides whether these are one array; keep a flag that says so")
    if type(a) is Row and type(b) is Row and a.pool is b.pool:
        return a.number == b.number
    _keep_identities(a, b)
    if Scalar in (type(a), type(b)) and is_number(a) and is_number(b) and a is not b:
        if not {type(a), type(b)} & {bool}:
            refuse("numbers cannot be compared with `is` here; use ==")
        flag = a if type(a) is Scalar else b
        return a == b if flag.python_type is bool else False
    return a is b


def _may_be_nan(value: Any) -> bool:
    return is_number(value) and dtype_of(value).kind in "fc" and (type(value) is Scalar or value != value)


def matches(a: Any, b: Any) -> Any:
    """How a container compares items: `a is b or a == b`. Numbers lose their identity at run time."""
    if a is b:
        return True
    if Scalar in (type(a), type(b)) and _may_be_nan(a) and _may_be_nan(b):
        both = (a != a) & (b != b)
        require_compilable(~both.raw, "a NaN matches another only if they are one object; test for it with math.isnan")
    return truth(equal(a, b))


def _in(item: Any, container: Any) -> Any:
    if type(container) is Choice or type(item) is Choice:
        if type(item) is Choice:
            return item.apply(lambda option: _in(option, container))
        return container.apply(lambda option: _in(item, option))
    if type(container) is Array:
        return truth((container == item).any())
    if type(container) is Range and is_number(item):
        return truth(container.holds(item))
    if isinstance(container, RunTimeList | Generator | Rows) or hasattr(type(container), "as_array"):
        return call(any, Generator(lambda take: each(container, lambda other: take(matches(item, other)))))
    if type(container) is Object or getattr(type(container), "is_hashed", False):
        return truth(call(container.__contains__, item))
    if not is_traced(item) and (isinstance(container, dict) or not is_traced(container)):
        return on_host(operator.contains, container, item)
    if type(container) is range and container.step == 1 and type(item) is Scalar and item.dtype.kind in "iu":
        return truth((item >= container.start) & (item < container.stop))
    return or_(False, *(lambda other=other: matches(item, other) for other in container))


def _code_of(text: Any) -> Any:
    """A number for a letter, even one that the run chooses. None for anything else."""
    options = text.options if type(text) is Choice else [text]
    if not all(type(option) is str and len(option) == 1 for option in options):
        return None
    return pick(list(map(ord, options)), Scalar(text.tag, True)) if type(text) is Choice else ord(text)


def _are_sequences(a: Any, b: Any) -> bool:
    """Whether both are tuples, or both are lists."""
    kinds = [x.python_type if isinstance(x, RunTimeList) else type(x) for x in (a, b)]
    return any(issubclass(kinds[0], kind) and issubclass(kinds[1], kind) for kind in (tuple, list))


def equal(a: Any, b: Any) -> Any:
    if Choice in (type(a), type(b)) and (x := _code_of(a)) is not None and (y := _code_of(b)) is not None:
        return x == y
    if Choice in (type(a), type(b)):
        return a.apply(lambda option: equal(option, b)) if type(a) is Choice else b.apply(lambda o: equal(a, o))
    if type(a) is Object and a._gyre_class.__eq__ is object.__eq__:  # type: ignore[comparison-overlap]
        _keep_identities(a, b)
    if _are_sequences(a, b) and RunTimeList in (*type(a).__mro__, *type(b).__mro__):
        pairs = Generator(lambda take: each(call(zip, a, b), lambda pair: take(matches(*pair))))
        return and_(call(len, a) == call(len, b), lambda: call(all, pairs))
    if _are_sequences(a, b):
        return and_(len(a) == len(b), *(lambda x=x, y=y: matches(x, y) for x, y in zip(a, b, strict=False)))
    return on_host(operator.eq, a, b)


def _is_compound(value: Any) -> bool:
    return isinstance(value, tuple | list | RunTimeList) or _code_of(value) is not None


def _ordered(name: str, a: Any, b: Any) -> Any:
    """The first items that differ decide between tuples."""
    if not (_are_sequences(a, b) and is_traced((a, b))) or isinstance(a, Traced) or isinstance(b, Traced):
        return on_host(getattr(operator, name), a, b)
    if not a or not b:
        return getattr(operator, name)(len(a), len(b))
    later = functools.partial(_ordered, name, tuple(a)[1:], tuple(b)[1:])
    return select(matches(a[0], b[0]), later, lambda: _ordered(name, a[0], b[0]))


_COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    **{name: functools.partial(_ordered, name) for name in ("lt", "le", "gt", "ge")},
    "eq": equal,
    "ne": lambda a, b: not_(equal(a, b)) if _is_compound(a) and _is_compound(b) else on_host(operator.ne, a, b),
    "is_": _is,
    "is_not": lambda a, b: not_(_is(a, b)),
    "in_": _in,
    "not_in": lambda a, b: not_(_in(a, b)),
}


def compare(kinds: tuple[str, ...], left: Any, right: Any, *rest: Body) -> Any:
    holds = _COMPARISONS[kinds[0]](left, right)
    return and_(holds, lambda: compare(kinds[1:], right, rest[0](), *rest[1:])) if rest else holds
