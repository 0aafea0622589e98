"""The items of a list that lives at run time: which form they take, and how each becomes a few values of the graph."""

from __future__ import annotations

import enum
from collections.abc import Iterable, Iterator
from typing import Any

from .. import _native as core
from .._trace.addresses import address_of, type_of_address
from .._trace.cells import Cell
from .._trace.containers import Container, Dict, List, Maker, contents, maker_of, rebuilt
from .._trace.dispatch import RULES, rule
from .._trace.objects import Object
from .._trace.operands import elements
from .._trace.raw import BOOL, UNKNOWN, Raw, constant, made
from .._trace.state import Restart, Site, current
from .._trace.values import Array, Scalar, new_array
from .choice import Choice
from .forms import (
    DEAD,
    Arrays,
    Form,
    Renumbered,
    Same,
    Slot,
    Tree,
    Union,
    join,
    loosened,
    put_together,
    slots_of,
    take_apart,
)
from .widening import Number

_CONSTANTS = (type(None), str, enum.Enum)  # which are the same in every attempt at a trace
_LONGEST_ROW = 16  # a list of up to so many items is stored by value, as long as it does not change


def _forms_in(form: Form) -> Iterator[Form]:
    yield form
    for inner in form.children if type(form) is Tree else form.options if type(form) is Union else ():
        yield from _forms_in(inner)


def pool_of(form: Form) -> Any:
    """The name of the pool, if this is the form of a list that lives in one."""
    is_row = type(form) is Tree and type(form.kind) is Maker and hasattr(form.kind.cls, "pool")
    return form.kind.options[0] if is_row else None  # type: ignore[union-attr]


def _is_record(form: Form) -> bool:
    return type(form) is Tree and form.keys is not None


def has_pools(form: Form) -> bool:
    return any(map(pool_of, _forms_in(form)))


def has_lists(form: Form) -> bool:
    return has_pools(form) or any(type(part) is Tree and part.kind is List for part in _forms_in(form))


def _is_storable(part: Form) -> bool:
    if type(part) is Same:
        return isinstance(part.value, _CONSTANTS)
    if type(part) is Union:
        return not any(type(option) is Tree and option.kind is List for option in part.options)
    if type(part) is not Tree:
        return UNKNOWN not in getattr(part, "dims", ())
    if type(part.kind) is Maker:
        return hasattr(part.kind.cls, "on_host")
    return part.kind is not List or 0 < len(part.children) <= _LONGEST_ROW


def can_store(form: Form) -> bool:
    return all(map(_is_storable, _forms_in(form)))


def is_numeric(form: Form) -> bool:
    """Whether it is a number, an array, or a tuple or short list of them."""
    parts = form.children if type(form) is Tree and form.keys is None and type(form.kind) is not Maker else [form]
    return all(type(part) in (Number, Arrays) for part in parts)


def containers_in(item: Any) -> Iterator[Any]:
    """The lists, dicts and objects that an item is or holds."""
    if type(item) is Choice or isinstance(item, tuple):
        children = item.options if type(item) is Choice else item
    elif type(item) in (List, Dict) or (type(item) is Object and item._gyre_is_own):
        yield item
        held = contents(item)
        children = held if type(held) is tuple else held.values()
    else:
        yield from [item] if hasattr(type(item), "frozen") else []
        return
    for child in children:
        yield from containers_in(child)


def _outer_lists_in(item: Any) -> Iterator[Any]:
    inner: set[int] = set()
    for container in containers_in(item):
        if id(container) not in inner and (type(container) is List or not isinstance(container, Container)):
            yield container
            inner.update(map(id, containers_in(container)))


def nest(site: Site) -> None:
    """Starts again with the lists in this one living in a pool. Returns only if they already do."""
    if site[1:] not in current().plan.nested:
        current().plan.nested.add(site[1:])
        current().forget_forms()


def _pool(items: list[Any]) -> None:
    rows = [row for item in items for row in _outer_lists_in(item)]
    current().pool([row.site for row in rows if row.site])
    for row in rows:
        if callable(row._gyre_fixed):  # it is a copy, and this will have its original pooled
            row._gyre_fixed()


def _share_pools(form: Form) -> None:
    """Lists that may take each other's place live in one pool."""
    plan = current().plan
    for union in _forms_in(form):
        names = list(filter(None, map(pool_of, union.options))) if type(union) is Union else []
        if len(names) > 1:
            outermost = min(names, key=lambda name: len(name[0]))
            plan.pools = {site: outermost if name in names else name for site, name in plan.pools.items()}
            current().forget_forms()


def is_uneven(form: Form) -> bool:
    return any(type(part) is Arrays and UNKNOWN in part.dims for part in _forms_in(form))


def allow_uneven(site: Site, form: Form) -> None:
    """Starts again with the arrays of this list that differ in shape kept in a pool. Returns if that is no help."""
    plan = current().plan
    if is_uneven(form) and plan.uneven.get(site) != form:
        plan.uneven[site] = form
        plan.grown.pop(site, None)
        raise Restart


def with_pieces(item: Any, uneven: Form | None) -> Any:
    if (
        type(uneven) is Tree
        and type(item) is uneven.kind
        and isinstance(item, tuple)
        and len(item) == len(uneven.children)
    ):
        return rebuilt(item, map(with_pieces, item, uneven.children))
    is_piece = (
        type(item) is Array and type(uneven) is Arrays and UNKNOWN in uneven.dims and len(item.dims) == len(uneven.dims)
    )
    return RULES[with_pieces](item, uneven.dims) if is_piece else item  # type: ignore[union-attr]


def widened(form: Form, items: Iterable[Any], site: Site = ()) -> Form:
    """The form that holds these items too. With the site of their list, the lists among them may move to a pool."""
    items = list(items)
    if site and site[1:] in current().plan.nested:
        _pool(items)
    for item in items:
        form = loosened(join(form, Same(item), -1, widens=True), None)
        if type(form) is Union and len(form.options) > _LONGEST_ROW * 8:
            return Same(DEAD)
    _share_pools(form)
    if site and not can_store(form) and any(True for item in items for _ in _outer_lists_in(item)):
        nest(site)
    if has_lists(form):
        current().plan.of_lists.add(site)
    return form if slots_of(form) or not can_store(form) else Union((form,))  # the tags are there to be counted


@rule(List)
def grow(short: List, added: Iterable[Any], is_last_resort: bool = False) -> None:
    """Starts again with the list living at run time. Returns only if its items do not allow that.

    The arrays of a stored dict or object cannot be written, so a list of those had better stay on the host.
    """
    plan = current().plan
    if short.site and short.site not in plan.ungrown:
        items = [with_pieces(item, plan.uneven.get(short.site)) for item in (*short, *added)]
        form = widened(Same(DEAD), items, short.site)
        if is_last_resort and short.site not in plan.uneven:
            allow_uneven(short.site, form)
        records = filter(_is_record, _forms_in(form))
        if can_store(form) and (
            is_last_resort or short.site in plan.uneven or not any(Arrays in map(type, slots_of(r)) for r in records)
        ):
            plan.grown[short.site] = form
            if not has_lists(form) and short.site not in plan.guessed:
                plan.habits.setdefault(maker_of(short.site), []).append(form)
            plan.guessed[short.site] = False
            raise Restart


def fields_of(form: Form) -> list[Slot]:
    """The slots of an item, and then the addresses of its arrays."""
    slots = slots_of(form)
    located = [slot for slot in slots if type(slot) is Arrays and current().plan.locates]
    return slots + [Arrays(*type_of_address(slot.dims)[::-1]) for slot in located]  # type: ignore[arg-type]


def new_sharing(site: Site) -> Cell:
    """A list holds copies, so it has this cell, which is spoilt by a write to an array that it should share."""
    sharing = Cell(constant(False, BOOL))
    sharing.site = site
    return sharing


def packed(form: Form, item: Any, sharing: Cell) -> list[Raw]:
    """A value for each field."""
    raws: list[Raw] = []
    addresses: list[Raw] = []
    for slot, leaf in zip(slots_of(form), take_apart(form, item, -1), strict=True):
        if leaf is DEAD:
            raws.append(made(core.unspecified, getattr(slot, "dims", ()), slot.dtype))
        else:
            raws.append(leaf.tensor() if type(leaf) is Renumbered else elements(leaf, slot.dtype))
        if type(leaf) is Array:
            sharing.may_overlap(leaf.cell)
        if type(slot) is Arrays and current().plan.locates:
            addresses.append(core.unspecified(*type_of_address(slot.dims)) if leaf is DEAD else address_of(leaf))
    return raws + addresses


def unpacked(form: Form, raws: list[Any], sharing: Cell, fixed: Any) -> Any:
    slots, leaves = slots_of(form), list[Any]()
    addresses = iter(raws[len(slots) :])
    for slot, raw in zip(slots, raws, strict=False):
        leaves.append(Scalar(raw, slot.weak, None, slot.bounds) if type(slot) is Number else new_array(raw))
        if type(slot) is Arrays:
            sharing.check_usable()
            cell = leaves[-1].cell
            cell.may_overlap(sharing)
            cell.site, cell.address = sharing.site, next(addresses, None)
    return put_together(form, iter(leaves), fixed)
