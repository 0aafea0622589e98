"""Carries variables across the end of a path: as tensors of the graph, and as links between cells."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from types import CellType
from typing import Any, NamedTuple

from .. import _native as core
from .._errors import refuse
from .._native import Tensor
from .._trace.addresses import address_of, type_of_address
from .._trace.cells import Cell, Link
from .._trace.containers import Composite, Container, Dict, List, contents, refill, will_change
from .._trace.faults import require_compilable
from .._trace.layouts import Layout, row_major
from .._trace.objects import Object
from .._trace.operands import elements
from .._trace.raw import BOOL, INT, UNKNOWN, Dims, DType, Raw, assemble, cast, constant, made, parts, real_dtype
from .._trace.state import Origins, Restart, Site, current, either
from .._trace.values import Array, Scalar, is_number, limits
from .choice import UNBOUND, Choice
from .forms import DEAD, Arrays, Form, Renumbered, children_of, is_tree, merged, put_together, slots_of, take_apart
from .widening import WHOLE_FLOATS, Number

_TWICE = "two variables may hold this container, after a branch or a loop; change it through one only, or copy it"
# A slot, and an outer cell or an earlier slot that may be the same memory. True if a flag says whether it is.
Links = dict[tuple[int, Cell | int], bool]


def load(place: Any) -> Any:
    """The value of a variable, or the contents of a container."""
    if type(place) is not CellType:
        return contents(place)
    try:
        return place.cell_contents
    except ValueError:
        return UNBOUND


def _tell_apart(site: Site) -> None:
    """In a pool, a list is one and the same whichever variable holds it."""
    current().pool([site] if site else [])
    refuse(_TWICE)


def _make_optional(place: Any, options: list[dict[Any, Any]]) -> None:
    names = {name for option in options for name in option if not all(name in other for other in options)}
    if type(place) is Object and not names <= (
        optional := current().plan.optional.setdefault(place._gyre_class, set())
    ):
        optional |= names
        raise Restart
    if type(place) is Dict and place.site and all(is_number(key) or type(key) is tuple for key in names):
        current().plan.tables.add(place.site)
        raise Restart


def store(place: Any, value: Any) -> None:
    if type(place) is not CellType:
        if type(value) is Choice:
            _make_optional(place, value.options)
            refuse("a dict gains or loses a key in this branch or loop; give it all of them before")
        will_change(place)
        refill(place, value)
    elif value is UNBOUND:
        place.cell_contents = None
        del place.cell_contents
    else:
        place.cell_contents = value


class _Held(NamedTuple):
    array: Array
    value: Raw
    same: dict[Cell, Link]
    address: Tensor | None


class Outcome:
    """What a path leaves. It is taken while that path is current, since cells change afterwards."""

    def __init__(self, values: Sequence[Any], depth: int) -> None:
        self.values, self.depth = list(values), depth
        self.arrays: dict[int, _Held] = {}
        self._containers: dict[int, Any] = {}
        self._repeated: dict[int, Any] = {}
        for value in values:
            self.hold(value)
        trace = current()
        outer = trace.merging
        for at, value in enumerate(values):
            trace.merging = (*outer, at)
            try:
                joined = merged(value, depth, self.fixed(value))
            finally:
                trace.merging = outer
            if joined is not value:
                self.values[at] = joined
                self.hold(joined, again=True)

    def hold(self, value: Any, again: bool = False) -> None:
        """With `again`, a container that is held already is not taken to be in two places."""
        if type(value) is Array and id(value) not in self.arrays:
            same: dict[Cell, Link] = {value.cell: True, **value.cell.links}
            address = address_of(value) if current().plan.locates else None
            self.arrays[id(value)] = _Held(
                value, value.read(), same if value.is_whole else dict.fromkeys(same), address
            )
        elif type(value) is Choice or is_tree(value, self.depth):
            if isinstance(value, Container | Composite) and id(value) in self._containers:
                if not again and getattr(type(value), "has_identity", True):
                    self._repeated[id(value)] = value
                return
            if isinstance(value, Container | Composite):
                self._containers[id(value)] = value
            if isinstance(value, Composite):
                value._gyre_parts = value.take_apart()
            for child in value.options if type(value) is Choice else children_of(value):
                self.hold(child, again)

    def fixed(self, value: Any) -> Any:
        """Why the copy of a value that comes out of the junction must not change, if there is a reason."""
        if not self._containers or not (type(value) is Choice or is_tree(value, self.depth)):
            return ""
        if id(value) in self._repeated:
            is_list = type(value) is List or hasattr(type(value), "frozen")
            return functools.partial(_tell_apart, value.site if is_list else ())
        own = value._gyre_fixed if isinstance(value, Container | Composite) else ""
        children = value.options if type(value) is Choice else children_of(value)
        return own or next(filter(None, map(self.fixed, children)), "")

    def settle(self, cells: list[Cell]) -> None:
        """Lets go of the linked cells that the path made. One that leads hands back, unless a variable passes it on."""
        passed = {held.array.cell for held in self.arrays.values() if held.array.is_whole}
        for cell in sorted(cells, key=lambda cell: cell.serial):
            if cell.leads and cell not in passed:
                cell.hand_back()


def _number(value: Any, slot: Number) -> Raw:
    """Widening must not change an integer."""
    if type(value) is Renumbered:
        return value.tensor()
    is_python = type(value) is Scalar and (value.weak or value.exact is not None)
    if type(value) is Scalar and value.dtype == INT != slot.dtype and (is_python or slot.dtype.kind == "f"):
        low, high = limits(slot.dtype) if slot.dtype.kind in "iu" else (-WHOLE_FLOATS, WHOLE_FLOATS)
        if (value.low < low or value.high > high) and not slot.options:
            problem = f"a variable of a loop is {slot.dtype} on one path, and on another an integer too large for that"
            fits = (value.raw >= low) & (value.raw <= min(high, limits(INT)[1]))
            require_compilable(fits, f"{problem}; give it one type")
        return cast(value.raw, slot.dtype)
    return cast(elements(value), slot.dtype) if slot.options else elements(value, slot.dtype)


def _common_layout(arrays: list[Array]) -> Layout:
    if all(array.ordered for array in arrays):
        return row_major(len(arrays[0].dims)) if arrays else None
    return arrays[0].layout if all(array.layout == arrays[0].layout for array in arrays) else None


class Junction:
    """Where paths meet with values of the given forms."""

    def __init__(self, forms: Sequence[Form], outcomes: Sequence[Outcome], links: Links | None = None) -> None:
        self.forms, self.depth = list(forms), outcomes[0].depth
        self.slots = [slot for form in forms for slot in slots_of(form)]
        self.links: Links = dict(links or {})
        self._sources: list[list[_Held]] = [[] for _ in self.slots]
        self.fixed = [next(filter(None, (o.fixed(o.values[at]) for o in outcomes)), "") for at in range(len(forms))]
        self.has_arrays = any(type(slot) is Arrays for slot in self.slots)
        for outcome in outcomes if self.has_arrays else ():
            for at, leaf in enumerate(self._leaves(outcome)):
                self._sources[at] += [outcome.arrays[id(leaf)]] if type(leaf) is Array else []
            for key, same in self._links_on(outcome).items():
                self.links[key] = same is not None and self.links.get(key, True)

    def _leaves(self, outcome: Outcome) -> list[Any]:
        pairs = zip(self.forms, outcome.values, strict=True)
        return [leaf for form, value in pairs for leaf in take_apart(form, value, self.depth)]

    def _links_on(self, outcome: Outcome) -> dict[tuple[int, Cell | int], Link]:
        held = {at: outcome.arrays[id(leaf)] for at, leaf in enumerate(self._leaves(outcome)) if type(leaf) is Array}
        found: dict[tuple[int, Cell | int], Link] = {}
        for at, (_, _, same, _) in held.items():
            slot = self.slots[at]
            is_fixed = UNKNOWN not in slot.dims  # type: ignore[union-attr]
            for cell, link in same.items():
                if cell.depth <= self.depth:
                    found[at, cell] = link if is_fixed and slot == (cell.dtype, cell.dims) else None
            for before, (other, *_) in held.items():
                if before < at and other.cell in same:
                    is_exact = is_fixed and other.is_whole and slot == self.slots[before]
                    found[at, before] = same[other.cell] if is_exact else None
        return found

    def layouts(self) -> list[tuple[Layout, bool, bool]]:
        """For each slot, its layout, and whether it is surely dense, and perhaps writeable."""
        return [
            (_common_layout(arrays), all(a.dense for a in arrays), any(a.writeable for a in arrays))
            for arrays in ([held.array for held in sources] for sources in self._sources)
        ]

    def _located(self) -> list[int]:
        """The slots whose addresses are carried."""
        return [at for at, slot in enumerate(self.slots) if type(slot) is Arrays] if current().plan.locates else []

    def types(self) -> list[tuple[Dims, DType]]:
        types: list[tuple[Dims, DType]] = []
        for slot in self.slots:
            types += [(getattr(slot, "dims", ()), real_dtype(slot.dtype))] * (2 if slot.dtype.kind == "c" else 1)
        types += [((), BOOL)] * sum(self.links.values())
        return types + [type_of_address(self.slots[at].dims) for at in self._located()]  # type: ignore[union-attr]

    def tensors(self, outcome: Outcome) -> list[Tensor]:
        raws: list[Raw] = []
        leaves = self._leaves(outcome)
        for slot, leaf in zip(self.slots, leaves, strict=True):
            if leaf is DEAD:
                raws.append(made(core.unspecified, tuple(max(n, 0) for n in getattr(slot, "dims", ())), slot.dtype))
            else:
                raws.append(
                    _number(leaf, slot) if type(slot) is Number else cast(outcome.arrays[id(leaf)].value, slot.dtype)
                )
        if any(self.links.values()):
            links = self._links_on(outcome)
            flags = [links.get(key, False) for key, has_flag in self.links.items() if has_flag]
            raws += [constant(flag, BOOL) if isinstance(flag, bool) else flag for flag in flags]  # type: ignore[misc]
        for at in self._located():
            address = None if leaves[at] is DEAD else outcome.arrays[id(leaves[at])].address
            raws.append(address or core.unspecified(*type_of_address(self.slots[at].dims)))  # type: ignore[union-attr]
        return [tensor for raw in raws for tensor in parts(raw)]

    def values(self, tensors: Iterator[Tensor], site: Site, origins: Origins) -> list[Any]:
        """The variables after the junction. Leaves their new cells in `cells`, by slot."""
        leaves: list[Any] = []
        self.cells: dict[int, Cell] = {}
        layouts = self.layouts() if self.has_arrays else []
        for at, slot in enumerate(self.slots):
            raw = assemble(slot.dtype, tensors)
            if type(slot) is Number:
                leaves.append(Scalar(raw, slot.weak, either(slot.origins, origins), slot.bounds))
                continue
            cell = self.cells[at] = Cell(raw)
            cell.site = (*site, at)
            cell.leads = cell.site in current().plan.leaders
            leaves.append(array := Array(cell))
            array.layout, array.dense, array.writeable = layouts[at]
        for (at, other), has_flag in self.links.items():
            self.cells[at].link(
                self.cells[other] if isinstance(other, int) else other, next(tensors) if has_flag else None
            )
        for at in self._located():
            self.cells[at].address = next(tensors)
        self.inherit_leads()
        remaining = iter(leaves)
        return [put_together(form, remaining, self.fixed[at], (at,)) for at, form in enumerate(self.forms)]

    def inherit_leads(self) -> None:
        """A cell that takes over from one that leads must lead too, since that one has not handed back."""
        for _ in self.cells:  # in a loop they take over from one another
            for at, cell in self.cells.items():
                for leader, _, linked, _ in self._sources[at]:
                    if not (leader.is_whole and leader.cell.leads and leader.cell.depth > self.depth):
                        continue
                    cell.lead()
                    for other, same in cell.links.items():  # those that it led, and that can no longer consult it
                        if same is None and other in linked and other.depth <= self.depth:
                            other.spoil()
