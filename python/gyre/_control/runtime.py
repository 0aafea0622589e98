"""All that converted code calls."""

from __future__ import annotations

import builtins
import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from .._errors import refuse
from .._trace.attempts import CAUGHT, Attempt, Failed, is_caught
from .._trace.containers import FOREIGN, Composite, Container, Dict, List, check_free, new_dict, new_list
from .._trace.deferred import Deferred, later
from .._trace.dispatch import RULES, Traced, bound, on_host, rule
from .._trace.faults import Unreachable, fail, require, require_compilable
from .._trace.indexing import Subscript
from .._trace.integers import as_int, wrapped
from .._trace.objects import Object
from .._trace.operands import elements, is_traced
from .._trace.state import SHORT, current
from .._trace.trees import leaves_of
from .._trace.values import Array, Scalar, is_number, origins_of
from . import purity
from .branches import BREAK, CONTINUE, NORMAL, RETURN, Body, Exit, finally_, if_, not_, otherwise, select, then, truth
from .calls import adopted, call
from .choice import Choice
from .forms import DEAD, Returned, arrived
from .lists import Frozen, RunTimeList
from .loops import Generator, collect, each, for_, while_
from .pools import Row
from .ragged import Ragged
from .recursion import descend, indexed, needs_stack, recurse
from .rows import Range, Rows, are_alike, item_of, iterated, letter_of, pick, rows_of

__all__ = ["BREAK", "CONTINUE", "DEAD", "RETURN", "Dict", "arrived", "call", "collect", "descend", "each", "finally_"]
__all__ += ["for_", "if_", "indexed", "needs_stack", "new_dict", "new_list", "not_", "otherwise", "recurse", "refuse"]
__all__ += ["select", "then", "truth", "while_"]

_FEW_ROWS = 8  # a branch picks one of so many lists; more of them move to a pool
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
            if container._gyre_fixed is not FOREIGN:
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
        return call(any, Generator(lambda take: each(container, lambda other: take(_equal(item, other)))))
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


def _are_sequences(a: Any, b: Any) -> bool:
    """Whether both are tuples, or both are lists."""
    kinds = [x.python_type if isinstance(x, RunTimeList) else type(x) for x in (a, b)]
    return any(issubclass(kinds[0], kind) and issubclass(kinds[1], kind) for kind in (tuple, list))


def _equal(a: Any, b: Any) -> Any:
    if Choice in (type(a), type(b)) and (x := _code_of(a)) is not None and (y := _code_of(b)) is not None:
        return x == y
    if Choice in (type(a), type(b)):
        return a.apply(lambda option: _equal(option, b)) if type(a) is Choice else b.apply(lambda o: _equal(a, o))
    if type(a) is Object and a._gyre_class.__eq__ is object.__eq__:  # type: ignore[comparison-overlap]
        _keep_identities(a, b)
    if _are_sequences(a, b) and RunTimeList in (*type(a).__mro__, *type(b).__mro__):
        pairs = Generator(lambda take: each(call(zip, a, b), lambda pair: take(_equal(*pair))))
        return and_(call(len, a) == call(len, b), lambda: call(all, pairs))
    if _are_sequences(a, b):
        return and_(len(a) == len(b), *(lambda x=x, y=y: truth(_equal(x, y)) for x, y in zip(a, b, strict=False)))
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
    return select(truth(_equal(a[0], b[0])), later, lambda: _ordered(name, a[0], b[0]))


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


def _looked_up(table: dict[Any, Any], key: Any) -> Any:
    """An item of a dict that lives on the host, by a key that does not."""
    if table:
        current().specialise(origins_of(*key) if type(key) is tuple else key.origins)
    if len(table) <= SHORT:
        return _first_match([(lambda k=k: _equal(key, k), item) for k, item in table.items()], later(KeyError, key))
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
