"""Subscripts and unpacking, of any container."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from .._errors import refuse
from .._trace.containers import FOREIGN, Dict, List, new_list
from .._trace.deferred import later, raise_
from .._trace.dispatch import RULES, Traced, bound, on_host, rule
from .._trace.faults import require, require_compilable
from .._trace.indexing import Subscript
from .._trace.integers import as_int, wrapped
from .._trace.operands import elements, is_traced
from .._trace.state import SHORT, current
from .._trace.trees import leaves_of
from .._trace.values import Array, Scalar, origins_of
from . import purity
from .branches import Body, select, truth
from .calls import adopted, call
from .choice import Choice
from .comparisons import matches
from .lists import Frozen, RunTimeList
from .loops import Generator
from .ragged import Ragged
from .rows import are_alike, item_of, iterated, letter_of, pick, rows_of

_FEW_ROWS = 8  # a branch picks one of so many lists; more of them move to a pool


def _looked_up(table: dict[Any, Any], key: Any) -> Any:
    """An item of a dict that lives on the host, by a key that does not."""
    if table:
        current().specialise(origins_of(*key) if type(key) is tuple else key.origins)
    if len(table) <= SHORT:
        return _first_match([(lambda k=k: matches(key, k), item) for k, item in table.items()], later(KeyError, key))
    if type(key) is tuple or not are_alike(list(table)):
        refuse(f"only the run decides which of more than {SHORT} keys this is; make the values the rows of an array")
    keys = sorted(table)
    at = call(min, call(int, call(np.searchsorted, keys, key)), len(keys) - 1)
    return _first_match([(lambda: pick(keys, at) == key, _picked([table[k] for k in keys], at))], later(KeyError, key))


def _first_match(cases: list[tuple[Body, Any]], error: Any) -> Any:
    if not cases:
        raise_(error)
    return select(truth(cases[0][0]()), lambda: cases[0][1], lambda: _first_match(cases[1:], error))


def _picked(items: Any, key: Scalar) -> Any:
    """An item of a tuple or list that lives on the host, by an integer that does not."""
    if are_alike(items):
        return pick(items, as_int(key))
    if type(items) is List and len(items) > _FEW_ROWS and all(isinstance(row, List | RunTimeList) for row in items):
        RULES[List](items, ())
    if items:
        current().specialise(key.origins)
    if len(items) > SHORT:
        if any(type(leaf) is Array for leaf in leaves_of(items)):
            refuse(f"only the run decides which of more than {SHORT} items this is; make them the rows of an array")
        if type(items) is List:
            RULES[List](items, ())
        if all(type(row) is List and row._gyre_fixed is FOREIGN for row in items):
            return Ragged.of_rows(items)[key]
        return Frozen.of_items(items)[key]
    position = wrapped(as_int(key), len(items))
    cases = [(lambda at=at: position == at, item) for at, item in enumerate(items)]
    return _first_match(cases, IndexError("index out of range"))  # type: ignore[arg-type]


@rule(item_of)
def item(container: Any, key: Any) -> Any:
    if type(key) is Choice:
        return key.apply(lambda option: item(container, option))
    if type(container) is Choice:
        return container.apply(lambda option: item(option, key))
    if isinstance(container, Traced):
        return container[key]
    if type(container) is str and type(key) is Scalar:
        return letter_of(container, key)
    if type(container) is range and type(key) is Scalar:
        return rows_of(container)[key]
    if isinstance(container, dict) and type(key) in (Scalar, tuple) and is_traced(key):
        return _looked_up(container, key)
    if isinstance(container, tuple | list | dict):
        if type(key) is Scalar and key.dtype.kind in "iub":
            return _picked(container, key)
        if type(key) is slice and type(container) is List and is_traced(key):
            current().specialise(origins_of(key.start, key.stop, key.step))
            return Frozen.of_items(container)[key] if container else new_list(())
        found = on_host(operator.getitem, container, key)
        return new_list(found) if type(key) is slice and type(container) is List else found
    if purity.module_of(type(container)).startswith("numpy") and not isinstance(container, np.generic):
        return RULES[item](container, key)
    return adopted(on_host(operator.getitem, container, key))


def unpacked(items: Any, count: int) -> Any:
    """For an assignment to so many targets."""
    if type(items) is Choice:
        return items.apply(lambda option: tuple(unpacked(option, count)))
    items = call(list, items) if type(items := iterated(items)) is Generator else items
    if (type(items) is Array and items.dims) or isinstance(items, RunTimeList):
        length = call(len, items)
        if type(length) is Scalar:
            require(elements(length == count), ValueError(f"expected {count} values to unpack"))
            return [items[at] for at in range(count)]
    return items


def unzipped(function: Any, rows: Any) -> Any:
    """`function(*rows)`, which may be `zip`."""
    rows = call(list, rows) if type(rows) is Generator else rows
    if function is not zip or not isinstance(rows, RunTimeList) or type(call(len, rows)) is int:
        return call(function, *rows)
    require_compilable(elements(rows.length() > 0), "zip(*rows) of no rows has no columns; test for that first")
    return iter([call(tuple, call(map, bound(lambda at, row: row[at], at), rows)) for at in range(len(rows[0]))])


def augment(container: Any, key: Any, operation: str, value: Body) -> None:
    """`container[key] += value()`, and its kin."""
    if type(key) is Choice and isinstance(container, dict):
        return key.apply(lambda option: augment(container, option, operation, value))
    if type(container) is Array:
        subscript = Subscript(container, key)
        if not (subscript.is_advanced or subscript.is_element):
            getattr(operator, operation)(subscript.view, value())
            return
    old = item(container, key)
    new = on_host(getattr(operator, operation), old, value())
    if new is not old or type(old) is not Array or type(container) not in (List, Dict):  # else it has changed in place
        container[key] = new
