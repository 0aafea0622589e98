"""Lists that live at run time: those that grow in a compiled loop, and long lists of numbers from outside."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from .. import _native as core
from .._errors import refuse
from .._trace import integers
from .._trace.addresses import address_of, type_of_address
from .._trace.attempts import is_caught
from .._trace.cells import Cell
from .._trace.containers import List, new_list
from .._trace.dispatch import RULES, Traced, bound, rule
from .._trace.faults import require
from .._trace.objects import call
from .._trace.operands import elements, stack
from .._trace.raw import BOOL, FLOAT, INT, UNKNOWN, assemble, constant, parts, real_dtype
from .._trace.state import SHORT, Restart, Site, current
from .._trace.values import Array, Int, Scalar, limits, new_array
from .branches import branch
from .forms import DEAD, Arrays, Form, Same, Tree, join, loosened, put_together, slots_of, take_apart
from .loops import collect, each
from .rows import are_alike
from .widening import Number

_LONGEST_ROW = 16  # a list of up to so many items can be an element, as long as it does not change


class RunTimeList(Traced):
    __array_ufunc__ = None
    python_type: type = list
    form: Form  # of an element
    slots: list[Any]

    def length(self) -> Int:
        raise NotImplementedError

    def __getitem__(self, index: Any) -> Any:
        raise NotImplementedError

    def columns(self) -> list[Array]:
        """An array for each slot of the form."""
        raise NotImplementedError

    def as_array(self) -> Array:
        columns = self.columns()
        if type(self.form) is not Tree:
            return columns[0]
        if any(type(child) is Tree for child in self.form.children):
            self._refuse()
        dtype = np.result_type(FLOAT if not columns else BOOL, *(column.dtype for column in columns))
        return new_array(stack([elements(column, dtype) for column in columns], 1))

    def copy(self) -> Any:
        return call(list, self)

    def __add__(self, other: Any) -> Any:
        return _joined(self, other)

    def __radd__(self, other: Any) -> Any:
        return _joined(other, self)

    def __len__(self) -> int:
        return operator.index(self.length())

    def __iter__(self) -> Iterator[Any]:
        return (self[i] for i in range(len(self)))

    def _refuse(self, *args: Any) -> Any:
        refuse("this cannot be compiled for a list that grows at run time; use np.array on it")

    __eq__ = __ne__ = __mul__ = __rmul__ = __hash__ = __delitem__ = _refuse

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(self.python_type, name):
            raise AttributeError(f"'list' object has no attribute '{name}'")
        method = getattr(list, name, None)
        return bound(RULES[method], self) if method in RULES else self._refuse()


class Frozen(RunTimeList):
    """A list that cannot change: numbers from outside, which arrive as an array, or a slice of one that has grown."""

    def __init__(self, form: Form, columns: list[Array], python_type: type = list) -> None:
        self.form, self.slots, self._columns, self.python_type = form, slots_of(form), columns, python_type

    @classmethod
    def of_numbers(cls, array: Array, weak: bool, python_type: type = list) -> Frozen:
        dtype = INT if python_type is bytes else array.dtype
        return cls(Number(dtype, weak, limits(array.dtype), None), [array], python_type)

    @classmethod
    def of_items(cls, items: list[Any]) -> Frozen:
        form = _widened(Same(DEAD), items)
        if not _can_store(form):
            refuse("this needs a list of numbers, of arrays of one shape, or of tuples of them")
        columns = zip(slots_of(form), *(take_apart(form, item, -1) for item in items), strict=True)
        return cls(form, [new_array(stack([elements(x, slot.dtype) for x in xs], 0)) for slot, *xs in columns])

    def length(self) -> Int:
        return self._columns[0].size_of(0)

    def columns(self) -> list[Array]:
        return [new_array(elements(c, slot.dtype)) for c, slot in zip(self._columns, self.slots, strict=True)]

    def __getitem__(self, index: Any) -> Any:
        if type(index) is slice:
            return Frozen(self.form, [column[index] for column in self._columns], self.python_type)
        pairs = zip(self._columns, self.slots, strict=True)
        picked = ((column[integers.as_int(index)], slot) for column, slot in pairs)
        leaves = (x if x.dims else Scalar(elements(x, s.dtype), s.weak, None, s.bounds) for x, s in picked)
        return put_together(self.form, leaves, self._refuse)

    def _refuse(self, *args: Any) -> Any:
        refuse("this list comes from outside, or is a slice, and cannot change; use np.array or list on it")

    __setitem__ = _refuse


def _joined(first: Any, second: Any) -> Any:
    if not all(getattr(items, "python_type", type(items)) in (list, List) for items in (first, second)):
        return NotImplemented
    return collect(lambda add: (each(first, add), each(second, add)))


def _can_store(form: Form) -> bool:
    if type(form) is Tree:
        is_row = form.kind is List and 0 < len(form.children) <= _LONGEST_ROW
        return (is_row or (type(form.kind) is type and issubclass(form.kind, tuple))) and all(
            map(_can_store, form.children)
        )
    return type(form) is Number or (type(form) is Arrays and UNKNOWN not in form.dims)


def _fix_rows(item: Any, on_change: Callable[[], None]) -> None:
    if isinstance(item, tuple | List):
        for child in item:
            _fix_rows(child, on_change)
    if type(item) is List:
        item._gyre_fixed = item._gyre_fixed or on_change


def _widened(form: Form, items: Iterable[Any]) -> Form:
    for item in items:
        form = loosened(join(form, Same(item), -1, widens=True), None)
    return form


@rule(List)
def grow(short: List, added: Iterable[Any]) -> None:
    """Starts again with the list living at run time. Returns only if its elements do not allow that."""
    form = _widened(Same(DEAD), [*short, *added])
    if short.site and short.site not in current().plan.ungrown and _can_store(form):
        current().plan.grown[short.site] = form
        raise Restart


@rule(new_list)
class Grown(RunTimeList):
    """Each number or array of an element goes to a TensorArray of its own."""

    def __init__(self, site: Site, items: Iterable[Any]) -> None:
        self.site, self.form, self.resizes = site, current().plan.grown[site], 0
        self.slots = slots_of(self.form)
        self.stores = [
            [
                core.TensorArray(getattr(slot, "dims", ()), real_dtype(slot.dtype))
                for _ in range(1 + (slot.dtype.kind == "c"))
            ]
            for slot in self.slots
        ]
        for slot, stores in zip(self.slots, self.stores, strict=True):
            if type(slot) is Arrays and current().plan.locates:
                stores.append(core.TensorArray(*type_of_address(slot.dims)))
        # Only a list that shrinks needs a size apart from that of its stores.
        self.size = Cell(constant(0, INT)) if site in current().plan.shrunk else None
        self.head = Cell(constant(0, INT)) if self.size else None  # how many have been popped from the front
        # The stores hold copies, so this is spoilt by a write to an array that the list should share.
        self.sharing = Cell(constant(False, BOOL))
        self.sharing.site = site
        self.extend(items if isinstance(items, Traced) else list(items))

    def length(self) -> Int:
        size: Any = self.size.get() if self.size else self.stores[0][0].size()
        return Scalar(size - self.head.get() if self.head else size, True, None, (0, 2**48))

    def _tensors(self, item: Any) -> Iterator[tuple[core.TensorArray, core.Tensor]]:
        trace, form = current(), _widened(self.form, [item])
        if form != self.form:
            if not _can_store(form):
                del trace.plan.grown[self.site]
                trace.specialise(frozenset(scope.site for scope in trace.loops))
                refuse(
                    "the elements of a list that grows at run time must all have one shape; pad them, or use two lists"
                )
            trace.plan.grown[self.site] = form
            raise Restart
        _fix_rows(item, self._row_changes)
        for slot, stores, leaf in zip(self.slots, self.stores, take_apart(form, item, -1), strict=True):
            if type(leaf) is Array:
                self.sharing.may_overlap(leaf.cell)
                if any(cell in scope.written for scope in trace.scopes for cell in self.sharing.links if trace.loops):
                    refuse(
                        "this array is written in the loop, so all that the list holds of it change; append a .copy()"
                    )
            address = [address_of(leaf)] if type(leaf) is Array and trace.plan.locates else []
            yield from zip(stores, [*parts(elements(leaf, slot.dtype)), *address], strict=True)

    def _row_changes(self) -> None:
        """Starts again with the list on the host, where its rows are lists of their own."""
        plan = current().plan
        del plan.grown[self.site]
        plan.ungrown.add(self.site)
        raise Restart

    def append(self, item: Any) -> None:
        self.resizes += 1
        pairs = list(self._tensors(item))
        current().live_writes = object()

        def push() -> None:
            for store, tensor in pairs:
                store.push(tensor)

        def overwrite() -> None:
            for store, tensor in pairs:
                store.write(size, tensor)

        if self.size is None:
            return push()
        size: Any = self.size.get()
        branch(Scalar(size < self.stores[0][0].size(), True), overwrite, push)
        self.size.set(size + 1)

    def extend(self, items: Any) -> None:
        if type(items) is list and (len(items) <= SHORT or not are_alike(items)):
            for item in items:
                self.append(item)
        else:
            each(items, self.append)

    def __iadd__(self, items: Any) -> Any:  # type: ignore[misc]
        self.extend(items)
        return self

    def _shrinks(self) -> Cell:
        self.resizes += 1
        if self.size is None:
            current().plan.shrunk.add(self.site)
            raise Restart
        return self.size

    def pop(self, index: Any = -1) -> Any:
        if type(index) is not int or index not in (0, -1):
            return RULES[list.pop](self, index)
        size, item = self._shrinks(), self[index]
        end: Any = size if index else self.head
        end.set(end.get() + (index or 1))
        return item

    def reverse(self) -> None:
        each(call(enumerate, self[::-1]), lambda pair: self.__setitem__(*pair))

    def clear(self) -> None:
        for end in (self._shrinks(), self.head):
            end.set(constant(0, INT))  # type: ignore[union-attr]

    def _position(self, index: Any) -> Any:
        position = integers.as_int(index)
        if self.size is None and not is_caught(IndexError):
            return integers.tensor(position)
        at = integers.tensor(integers.wrapped(position, self.length()))
        require((at >= 0) & (at < integers.tensor(self.length())), IndexError("list index out of range"))
        return at + self.head.get() if self.head else at

    def __getitem__(self, index: Any) -> Any:
        if type(index) is slice:
            has_arrays = any(type(slot) is Arrays for slot in self.slots)
            return self._refuse() if has_arrays else Frozen(self.form, self.columns())[index]
        at, leaves = self._position(index), []
        for slot, stores in zip(self.slots, self.stores, strict=True):
            raw = assemble(slot.dtype, (store.read(at) for store in stores))
            leaves.append(Scalar(raw, slot.weak, None, slot.bounds) if type(slot) is Number else new_array(raw))
            if type(slot) is Arrays:
                self.sharing.check_usable()
                leaves[-1].cell.may_overlap(self.sharing)
                leaves[-1].cell.site = self.site
                leaves[-1].cell.address = stores[-1].read(at) if current().plan.locates else None
        return put_together(self.form, iter(leaves), self._row_changes)

    def __delitem__(self, index: Any) -> None:  # type: ignore[override]
        self._refuse() if type(index) is slice else self.pop(index)

    def __setitem__(self, index: Any, item: Any) -> None:
        if type(index) is slice:
            return RULES[list.__setitem__](self, index, call(list, item))
        at = self._position(index)
        current().live_writes = object()
        for store, tensor in list(self._tensors(item)):
            store.write(at, tensor)

    def columns(self) -> list[Array]:
        self.sharing.check_usable()
        whole = [
            new_array(assemble(s.dtype, (t.stack() for t in ts))) for s, ts in zip(self.slots, self.stores, strict=True)
        ]
        return list(map(self._in_use, whole))

    def _in_use(self, column: Array) -> Array:
        ends = [Scalar(end.get(), True, None, (0, 2**48)) for end in (self.head, self.size) if end]
        return column[slice(*ends)] if ends else column

    def addresses(self) -> list[core.Tensor | None]:
        """For each slot of arrays."""
        pairs = zip(self.slots, self.stores, strict=True)
        return [elements(self._in_use(new_array(ts[-1].stack()))) if type(s) is Arrays else None for s, ts in pairs]
