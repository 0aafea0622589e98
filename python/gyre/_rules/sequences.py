"""The builtins that run over a sequence."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _native as core
from .._control.branches import Exit, not_, select, truth
from .._control.choice import Choice
from .._control.comparisons import compare
from .._control.items import containers_in, is_numeric
from .._control.lists import Frozen, RunTimeList
from .._control.loops import collect, each
from .._control.rows import Rows
from .._errors import refuse
from .._trace import integers
from .._trace.containers import List, new_list
from .._trace.dispatch import RULES, Traced, on_host, rule
from .._trace.faults import require_compilable
from .._trace.objects import call
from .._trace.operands import elements, is_traced, known
from .._trace.raw import INT
from .._trace.raw import each as each_part
from .._trace.state import SHORT, current
from .._trace.values import Array, Scalar, dtype_of, is_number, is_weak, origins_of
from .builtins import builtin


@builtin(list)
def _list(items: Any = ()) -> Any:
    return collect(lambda add: each(items, add)) if isinstance(items, Traced) else new_list(items)


@builtin(tuple)
def _tuple(items: Any = ()) -> Any:
    count = items.count if isinstance(items, Rows) else call(len, items) if type(items) is Array else None
    if isinstance(count, Scalar):
        current().specialise(count.origins)
    if isinstance(items, Frozen) and isinstance(items.length(), int) or isinstance(count, int):
        return tuple(items)
    items = _list(items) if isinstance(items, Traced) else items
    return items.frozen().picked(slice(None), tuple) if isinstance(items, RunTimeList) else on_host(tuple, items)


def in_any_order(items: Any) -> Any:
    return items.members() if hasattr(type(items), "members") else items


def _sum(items: Any, start: Any = 0) -> Any:
    state = List([start])
    each(in_any_order(items), lambda item: state.__setitem__(0, state[0] + item))
    return state[0]


builtin(sum)(_sum)


def _search(wanted: bool, items: Any) -> Any:
    """Whether an item has this truth, or for False whether none has."""
    state = List([not wanted])

    def take(item: Any) -> Exit:
        state[0] = truth(item)
        stops = state[0] if wanted else not_(state[0])
        return Exit(stops, stops, False)

    each(items, take)
    return state[0]


builtin(any)(functools.partial(_search, True))
builtin(all)(functools.partial(_search, False))


def _better(is_better: Callable[[Any, Any], Any], best: Any, other: Any) -> Any:
    """The first stays unless the second beats it, which a NaN never does."""

    def chosen() -> Any:
        return select(truth(compare((is_better.__name__,), other, best)), lambda: other, lambda: best)

    if not (is_number(best) and is_number(other) and is_traced((best, other))):
        return chosen()
    if dtype_of(best) != dtype_of(other) or is_weak(best) != is_weak(other):
        return chosen()
    is_mixed = [type(x) is Scalar and x.exact is not None for x in (best, other)]
    first, second = (x.wide() if its else x for x, its in zip((best, other), is_mixed, strict=True))
    if is_weak(best) and dtype_of(best) == INT and not any(is_mixed):
        return (integers.minimum if is_better is operator.lt else integers.maximum)(best, other)
    a, b = elements(first), elements(second)
    if dtype_of(best).kind in "iu":
        raw = (core.minimum if is_better is operator.lt else core.maximum)(a, b)
    else:
        wins = elements(truth(is_better(second, first)))
        raw = each_part(lambda x, y: core.where(wins, y, x), a, b)  # type: ignore[assignment]
    value = Scalar(raw, is_weak(best), origins_of(best, other))
    if any(is_mixed):
        value.exact = getattr(chosen(), "exact", None)
    return value


def _extreme(is_better: Callable[[Any, Any], Any], *args: Any, key: Any = None, **options: Any) -> Any:
    items = in_any_order(args[0]) if len(args) == 1 and key is None else args[0] if len(args) == 1 else args
    if isinstance(items, tuple | list) and 0 < len(items) <= SHORT and key is None:
        return functools.reduce(functools.partial(_better, is_better), items)
    state = List([None])

    def take(item: Any) -> None:
        rank = item if key is None else call(key, item)

        def with_best(best: Any) -> Any:
            if best is None:
                return rank, item
            return select(truth(compare((is_better.__name__,), rank, best[0])), lambda: (rank, item), lambda: best)

        state[0] = state[0].apply(with_best) if type(state[0]) is Choice else with_best(state[0])

    def found(best: Any) -> Any:
        if best is None and "default" not in options:
            raise ValueError("min() or max() of an empty sequence")
        return options["default"] if best is None else best[1]

    each(items, take)
    return state[0].apply(found) if type(state[0]) is Choice else found(state[0])


builtin(min)(functools.partial(_extreme, operator.lt))
builtin(max)(functools.partial(_extreme, operator.gt))


@builtin(sorted)
def _sorted(items: Any, *, key: Any = None, reverse: bool = False) -> Any:
    known(reverse)
    items = _list(in_any_order(items))
    ranks = items if key is None else collect(lambda add: each(items, lambda item: add(call(key, item))))
    if not is_traced(ranks):
        return new_list(items[at] for at in on_host(sorted, range(len(items)), key=ranks.__getitem__, reverse=reverse))
    if type(items) is List and any(True for item in items for _ in containers_in(item)):
        RULES[List](items, ())
    items, ranks = (x.frozen() if isinstance(x, RunTimeList) else Frozen.of_items(x) for x in (items, ranks))
    columns = ranks.columns()
    if not is_numeric(ranks.form) or any(len(column.dims) != 1 for column in columns):
        refuse("sorted() can be compiled for keys that are numbers or tuples of them; use np.argsort")
    for column in columns:
        require_compilable(elements(column == column), "sorted() puts a NaN anywhere; use np.sort")
    # Equal items keep their order, in reverse too.
    order = np.lexsort(tuple(column[:: -1 if reverse else 1] for column in reversed(columns)))
    order = (items.length() - 1 - order)[::-1] if reverse else order
    return _list(items.picked(order))


@rule(list.sort)
def _sort(items: Any, **options: Any) -> None:
    each(call(enumerate, _sorted(items, **options)), lambda pair: items.__setitem__(*pair))


@rule(functools.reduce, always=True)
def _reduce(function: Any, items: Any, *initial: Any) -> Any:
    if not initial:
        items = items if isinstance(items, Array | list | tuple) else _list(items)
        initial, items = (items[0],), items[1:]
    state = List(initial)
    each(items, lambda item: state.__setitem__(0, call(function, state[0], item)))
    return state[0]
