"""The type of a variable where paths join.

A form says how to take a value apart into numbers and arrays, which the graph can carry, and how to put one together
again. Numbers widen, as arrays do in a loop. Values that have nothing in common, such as None and a number, make a
`Choice`.
"""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from .. import _native as core
from .._errors import refuse
from .._trace import integers
from .._trace.containers import Composite, Container, Dict, List, Maker, contents, new_dict, new_list, rebuilt
from .._trace.faults import Unreachable
from .._trace.objects import Object
from .._trace.raw import INT, UNKNOWN, Dims, DType
from .._trace.state import Origins, Site
from .._trace.values import Array, Scalar, is_number
from .choice import Choice
from .widening import Number

DEAD: Any = type("Dead", (), {})()  # the value on a path where it will never be looked at
_ALIKE = "this holds one of several containers that cannot be told apart; keep their items in variables of their own"


def identical(a: Any, b: Any) -> bool:
    if a is b or type(a) is not type(b):
        return a is b
    return repr(a) == repr(b) if isinstance(a, float | complex | np.generic) else isinstance(a, int | str) and a == b


class Same:
    """One and the same object on every path."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __eq__(self, other: object) -> bool:
        return type(other) is Same and identical(self.value, other.value)


class Returned(tuple[Any]):
    """What a function returns, on its way out of the loops and branches around the statement. Their later writes are on
    other paths, so they do not spoil it, and no later trip waits for its exact type."""


class Renumbered(NamedTuple):
    """The tag of a Choice whose options have these places in a Union. It is computed only where its path is open."""

    old: core.Tensor
    places: list[int]

    def tensor(self) -> Any:
        if self.places == list(range(len(self.places))):
            return self.old
        return sum(core.astype(core.equal(self.old, at), INT) * place for at, place in enumerate(self.places))


class Arrays(NamedTuple):
    dtype: DType
    dims: Dims


class Tree(NamedTuple):
    kind: Any  # a class or a Maker, or for an Object its leaf and class
    keys: tuple[Any, ...] | None
    children: tuple[Form, ...]


class Union(NamedTuple):
    options: tuple[Form, ...]


Form = Same | Number | Arrays | Tree | Union
Slot = Number | Arrays
TAG = Number(INT, True, (0, 127), None)


def _parts_of(value: Composite) -> tuple[Maker, tuple[Any, ...]]:
    return value._gyre_parts or value.take_apart()


def children_of(value: Any) -> tuple[Any, ...]:
    if isinstance(value, Composite):
        return _parts_of(value)[1]
    held = value if isinstance(value, tuple) or type(value) is dict else contents(value)
    return tuple(held.values()) if type(held) is dict else tuple(held)


def is_tree(value: Any, depth: int) -> bool:
    """Containers from outside the construct, which is at that depth, keep their identity instead."""
    if isinstance(value, Container):
        return value._gyre_depth > depth and (type(value) is not Object or value._gyre_is_own)
    if isinstance(value, Composite):
        return value._gyre_depth > depth or not value.has_identity
    return isinstance(value, tuple) or type(value) is dict


def opened(form: Form, depth: int) -> Form:
    """Looks one level into a value."""
    if type(form) is not Same:
        return form
    value = form.value
    if is_number(value) and not (type(value) is int and not integers.MIN <= value <= integers.MAX):
        return Number.of(value)
    if type(value) is Array:
        return Arrays(value.dtype, value.dims)
    if type(value) is Choice:
        return Union(tuple(detached(Same(option), depth) for option in value.options))
    if not is_tree(value, depth):
        return form
    if isinstance(value, Composite):
        maker, parts = _parts_of(value)
        return Tree(maker, None, tuple(map(Same, parts)))
    kind = (value._gyre_leaf, value._gyre_class) if type(value) is Object else type(value)
    keys = None if isinstance(value, tuple | list) else tuple(value if isinstance(value, dict) else vars(value))
    return Tree(kind, keys, tuple(map(Same, children_of(value))))


def detached(form: Form, depth: int) -> Form:
    """A form that does not refer to anything that only one path has computed."""
    form = opened(form, depth)
    return form._replace(children=tuple(detached(c, depth) for c in form.children)) if type(form) is Tree else form


def _fits(a: Form, b: Form, widens: bool = False) -> bool:
    if type(a) is Tree and type(b) is Tree:
        return (a.kind, a.keys, len(a.children)) == (b.kind, b.keys, len(b.children))
    if type(a) is Arrays and type(b) is Arrays:
        return len(a.dims) == len(b.dims) and (widens or a.dtype == b.dtype)
    return type(a) is type(b) and (type(a) is Number or a == b)


def _merge(a: Any, b: Any, depth: int, widens: bool) -> Form:
    if type(a) is Tree:
        pairs = zip(a.children, b.children, strict=True)
        return a._replace(children=tuple(join(x, y, depth, widens) for x, y in pairs))
    if type(a) is Arrays:
        dims = tuple(x if x == y else UNKNOWN for x, y in zip(a.dims, b.dims, strict=True))
        return Arrays(np.promote_types(a.dtype, b.dtype), dims)
    return a.join(b) if type(a) is Number else a


def _is_dead(form: Form) -> bool:
    return type(form) is Same and form.value is DEAD


def join(a: Form, b: Form, depth: int, widens: bool = False) -> Form:
    """With `widens`, arrays of two dtypes get the wider."""
    if type(a) is Same and a == b:
        return a
    if _is_dead(a) or _is_dead(b):
        return detached(b if _is_dead(a) else a, depth)
    forms = opened(a, depth), opened(b, depth)
    widens = widens and Union not in map(type, forms)
    options: list[Form] = []
    for form in forms:
        for new in form.options if type(form) is Union else [form]:
            at = next((i for i, old in enumerate(options) if _fits(old, new, widens)), None)
            if at is None:
                options.append(new)
            else:
                options[at] = _merge(options[at], new, depth, widens)
    return options[0] if len(options) == 1 else Union(tuple(detached(option, depth) for option in options))


def loosened(form: Form, origins: Origins, is_exact: bool = False) -> Form:
    """The form for any trip of a loop."""
    if type(form) is Number:
        return form.loosened(origins, is_exact)
    if type(form) is Tree:
        is_exact |= form.kind is Returned
        return form._replace(children=tuple(loosened(child, origins, is_exact) for child in form.children))
    return Union(tuple(loosened(option, origins, is_exact) for option in form.options)) if type(form) is Union else form


def merged(value: Any, depth: int, fixed: Any) -> Any:
    """Containers that kept their identities in an inner branch lose them at this depth, so those alike become one."""
    if isinstance(value, tuple):
        items = [merged(item, depth, fixed) for item in value]
        return value if all(map(operator.is_, items, value)) else rebuilt(value, items)
    if type(value) is not Choice:
        return value
    forms = [opened(Same(option), depth) for option in value.options]
    if not any(_fits(a, b) for a, b in itertools.combinations(forms, 2)):
        return value
    return value.each(lambda option: _copied(option, depth, fixed), list(enumerate(value.options)))


def _copied(value: Any, depth: int, fixed: Any) -> Any:
    form = opened(Same(value), depth)
    if type(form) is not Tree:
        return value
    return put_together(
        form._replace(children=tuple(Same(_copied(c, depth, fixed)) for c in children_of(value))), iter(()), fixed
    )


def _true_types(number: Number) -> Union:
    return Union(tuple(option if option.constant is None else Same(option.constant) for option in number.options))


def slots_of(form: Form) -> list[Slot]:
    if type(form) is Tree:
        return [slot for child in form.children for slot in slots_of(child)]
    if type(form) is Union:
        return [TAG, *(slot for option in form.options for slot in slots_of(option))]
    if type(form) is Number and form.options:
        return [form, *slots_of(_true_types(form))]
    return [] if type(form) is Same else [form]  # type: ignore[list-item]


def take_apart(form: Form, value: Any, depth: int) -> list[Any]:
    """A number, a tag, an Array or DEAD for each slot."""
    if type(form) is Same or value is DEAD:
        return [DEAD] * len(slots_of(form))
    if type(value) is Choice and type(form) is not Union:
        refuse(_ALIKE)
    if type(form) is Tree:
        pairs = zip(form.children, children_of(value), strict=True)
        return [leaf for child, item in pairs for leaf in take_apart(child, item, depth)]
    if type(form) is Union:
        return _take_options(form, value, depth, lambda at, v: _fits(form.options[at], opened(Same(v), depth)))
    if type(form) is Number and form.options:
        exact = value.exact if type(value) is Scalar and value.exact is not None else value
        return [
            value,
            *_take_options(_true_types(form), exact, depth, lambda at, v: form.options[at].is_like(Number.of(v))),
        ]
    return [value]


def _take_options(form: Union, value: Any, depth: int, belongs: Callable[[int, Any], bool]) -> list[Any]:
    values = value.options if type(value) is Choice else [value]
    places = [next(at for at in range(len(form.options)) if belongs(at, v)) for v in values]
    if len(set(places)) < len(places):
        refuse(_ALIKE)
    tag = Renumbered(value.tag, places) if type(value) is Choice else places[0]
    chosen = dict(zip(places, values, strict=True))
    return [tag, *(leaf for i, o in enumerate(form.options) for leaf in take_apart(o, chosen.get(i, DEAD), depth))]


def _leaving(leaf: Any) -> Any:
    if type(leaf) is Array:
        leaf.cell.is_leaving = True
    return leaf


def arrived(returned: Any) -> Any:
    """The value of a Returned, once its function has ended."""
    if returned is DEAD:
        raise Unreachable
    waiting, seen = [returned], set()
    for value in waiting:
        if type(value) is Array:
            value.cell.is_leaving = False
        elif (type(value) is Choice or is_tree(value, -1)) and id(value) not in seen:
            seen.add(id(value))
            waiting += value.options if type(value) is Choice else children_of(value)
    return returned[0]


def put_together(form: Form, leaves: Iterator[Any], fixed: Any = "", where: Site = ()) -> Any:
    if type(form) is Same:
        return form.value
    if type(form) is Union:
        tag = next(leaves).raw
        return Choice(
            tag, [put_together(option, leaves, fixed, (*where, at)) for at, option in enumerate(form.options)]
        )
    if type(form) is not Tree:
        leaf = next(leaves)
        if type(form) is Number and form.options:
            leaf.exact = put_together(_true_types(form), leaves)
        return leaf
    if form.kind is Returned:
        leaves = map(_leaving, leaves)
    items = [put_together(child, leaves, fixed, (*where, at)) for at, child in enumerate(form.children)]
    if type(form.kind) is Maker:
        return form.kind.cls.put_together(form.kind.options, items, fixed, where)
    if form.kind is List:
        return List(items, fixed) if fixed else new_list(items, where)
    if form.keys is None:
        return tuple.__new__(form.kind, items)
    fields = dict(zip(form.keys, items, strict=True))
    if form.kind in (dict, Dict):
        return fields if form.kind is dict else Dict(fields, fixed) if fixed else new_dict(fields, where)
    made = Object(*form.kind, is_own=True)  # type: ignore[misc]
    object.__setattr__(made, "_gyre_fixed", fixed)
    made.__dict__.update(fields)
    return made
