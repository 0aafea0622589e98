"""Lists that live at run time: those that grow in a compiled loop, and long lists of numbers from outside."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from .. import _native as core
from .._errors import refuse
from .._trace import integers
from .._trace.attempts import is_caught
from .._trace.cells import Cell
from .._trace.containers import FOREIGN, Composite, Container, List, Maker, check_free, new_list
from .._trace.dispatch import RULES, Traced, bound, rule
from .._trace.faults import require
from .._trace.indexing import ALL, run_of
from .._trace.objects import call
from .._trace.operands import elements, from_host, stack
from .._trace.raw import BOOL, FLOAT, INT, Raw, assemble, constant, parts, real_dtype
from .._trace.raw import each as each_part
from .._trace.state import SHORT, Restart, Scope, Site, current
from .._trace.values import Array, Int, Scalar, limits, new_array
from .branches import branch
from .forms import DEAD, Arrays, Form, Same, Tree, merged, slots_of
from .items import (
    allow_uneven,
    can_store,
    containers_in,
    fields_of,
    has_lists,
    has_pools,
    is_numeric,
    nest,
    new_sharing,
    packed,
    pool_of,
    unpacked,
    widened,
    with_pieces,
)
from .loops import collect, each
from .rows import Range, are_alike
from .widening import Number

_RECORD = "a list, dict or object in this list cannot change, or be told from its like; put a new one in its place"


class RunTimeList(Composite):
    __array_ufunc__ = None
    python_type: type = list
    site: Site = ()

    def length(self) -> Int:
        raise NotImplementedError

    def __getitem__(self, index: Any) -> Any:
        raise NotImplementedError

    def frozen(self) -> Frozen:
        """Its items as they are now."""
        raise NotImplementedError

    def has_pieces(self) -> bool:
        """Whether its items are arrays that differ in shape."""
        form = self.frozen().form
        return type(form) is Tree and type(form.kind) is Maker and not pool_of(form)

    def as_array(self) -> Array:
        frozen = self.frozen()
        if pool_of(frozen.form):
            return RULES[RunTimeList.as_array](frozen)
        if not is_numeric(frozen.form):
            refuse("an array cannot be made of these items; pick the numbers out with a comprehension")
        columns = frozen.columns()
        if type(frozen.form) is not Tree:
            return columns[0]
        dtype = np.result_type(FLOAT if not columns else BOOL, *(column.dtype for column in columns))
        return new_array(stack([elements(column, dtype) for column in columns], 1))

    def _read_out(self, where: slice) -> Any:
        """A slice, item by item. In a loop that is quicker than making arrays of all that the stores hold."""
        start, count, step = run_of(where, self.length())
        rows = Range(start, count, step, 0, 2**48)
        return collect(lambda add: each(rows, lambda at: add(self[at])))

    def _frozen_by_items(self) -> Frozen:
        items = self._read_out(ALL)
        return items.frozen() if isinstance(items, RunTimeList) else Frozen.of_items(items)

    def as_it_is_now(self) -> Any:
        """For text that is made later. The lists within it are not copied, so they must not change meanwhile."""
        frozen = self.frozen()
        return _Unchanged(frozen) if has_pools(frozen.form) else frozen

    def holds_numbers(self) -> bool:
        form = self.frozen().form
        return is_numeric(form) and not has_lists(form) and Arrays not in map(type, slots_of(form))

    def copy(self) -> Any:
        return self[:] if self.python_type is list else self

    def extend(self, items: Any) -> None:
        if isinstance(items, list | tuple) and (len(items) <= SHORT or not are_alike(items)):
            for item in items:
                self.append(item)
        else:
            each(items.frozen() if items is self else items, self.append)

    def reverse(self) -> None:
        each(call(enumerate, self.frozen()[::-1]), lambda pair: self.__setitem__(*pair))

    def __delitem__(self, index: Any) -> None:
        RULES[list.__delitem__](self, index) if type(index) is slice else self.pop(index)

    def __iadd__(self, items: Any) -> Any:
        if self.python_type is not list:
            return NotImplemented
        self.extend(items)
        return self

    def __add__(self, other: Any) -> Any:
        return _joined(self, other)

    def __radd__(self, other: Any) -> Any:
        return _joined(other, self)

    def __mul__(self, count: Any) -> Any:
        is_count = self.python_type is list and integers.is_integer(count)
        return RULES[list.__mul__](self, count) if is_count else NotImplemented

    __rmul__ = __mul__

    def __len__(self) -> int:
        return operator.index(self.length())

    def __iter__(self) -> Iterator[Any]:
        return (self[i] for i in range(len(self)))

    def _refuse(self, *args: Any) -> Any:
        refuse("this cannot be compiled for a list that lives at run time; use np.array on it")

    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = __hash__ = __imul__ = _refuse

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(self.python_type, name):
            raise AttributeError(f"'{self.python_type.__name__}' object has no attribute '{name}'")
        method = getattr(list, name, None)
        return bound(RULES[method], self) if RULES.find(method) else self._refuse()


class Frozen(RunTimeList):
    """A list as an array for each field of its items. If it has a site and changes, it grows there next time."""

    def __init__(self, form: Form, fields: list[Array], sharing: Cell, python_type: type = list) -> None:
        super().__init__()
        self.form, self.fields, self.sharing, self.python_type = form, fields, sharing, python_type

    @classmethod
    def of_numbers(cls, array: Array, weak: bool, python_type: type = list) -> Frozen:
        dtype = INT if python_type is bytes else array.dtype
        return cls(Number(dtype, weak, limits(array.dtype), None), [array], new_sharing(()), python_type)

    @classmethod
    def of_tuples(cls, kind: type, columns: list[Frozen]) -> Frozen:
        form = Tree(kind, None, tuple(column.form for column in columns))
        return cls(form, [column.fields[0] for column in columns], columns[0].sharing, columns[0].python_type)

    @classmethod
    def of_items(cls, items: Any) -> Frozen:
        if not items:
            return cls.of_numbers(from_host(np.zeros(0)), True)
        form, sharing = widened(Same(DEAD), items), new_sharing(current().site())
        if not can_store(form):
            refuse("this needs a list of numbers, of arrays of one shape, or of tuples of them")
        if are_alike(items):
            return cls(form, [new_array(elements(list(items)))], sharing)
        _fix(items, lambda: refuse(_RECORD))
        fields = zip(*(packed(form, item, sharing) for item in items), strict=True)
        return cls(form, [new_array(stack(field, 0)) for field in fields], sharing, list)

    def take_apart(self) -> tuple[Maker, tuple[Any, ...]]:
        sharing = [Array(self.sharing)] if Arrays in map(type, slots_of(self.form)) else []
        return Maker(Frozen, (self.form, self.python_type)), (*self.fields, *sharing)

    @classmethod
    def put_together(cls, options: Any, parts: list[Any], fixed: Any, where: Site) -> Any:
        sharing = parts.pop().cell if len(parts) > len(fields_of(options[0])) else new_sharing(())
        made = cls(options[0], parts, sharing, options[1])
        made._gyre_fixed = fixed
        return made if fixed or made.python_type is not list else new_list(made, where)

    def frozen(self) -> Frozen:
        return self

    def length(self) -> Int:
        return self.fields[0].size_of(0)

    def columns(self) -> list[Array]:
        """A new array for each slot of the form."""
        self.sharing.check_usable()
        return [new_array(elements(c, slot.dtype)) for c, slot in zip(self.fields, slots_of(self.form), strict=False)]

    def picked(self, key: Any, python_type: type = list) -> Frozen:
        """The items at a slice, or at an array of positions."""
        self.sharing.check_usable()
        sharing = new_sharing(self.sharing.site)
        if self.sharing.links:
            sharing.may_overlap(self.sharing)
        return Frozen(self.form, [field[key] for field in self.fields], sharing, python_type)

    def __getitem__(self, index: Any) -> Any:
        if type(index) is slice:
            picked = self.picked(index, self.python_type)
            return new_list(picked) if self.python_type is list else picked
        at, slots = integers.as_int(index), fields_of(self.form)
        raws = [elements(field[at], slot.dtype) for field, slot in zip(self.fields, slots, strict=True)]
        return unpacked(self.form, raws, self.sharing, self._item_changes)

    def _item_changes(self) -> None:
        refuse(_RECORD)

    def _change(self, *args: Any) -> Any:
        if self.python_type is not list:
            raise TypeError(f"'{self.python_type.__name__}' object does not support item assignment")
        if not self.site:
            self._gyre_fixed = self._gyre_fixed or FOREIGN
            check_free(self)
        if self.site in current().plan.ungrown:
            refuse("the items of this list must all have one shape; use two lists")
        current().plan.of_lists.update([self.site] if has_lists(self.form) else ())
        current().plan.grown[self.site] = self.form
        raise Restart

    append = pop = clear = __setitem__ = _change


class _Unchanged(Traced):
    def __init__(self, items: Frozen) -> None:
        self._items, self._writes = items, current().live_writes

    def as_result(self) -> Frozen:
        if self._writes is not current().live_writes:
            refuse("a list of lists may change between being made text and being printed; print it at once")
        return self._items


def _joined(first: Any, second: Any) -> Any:
    if not all(getattr(items, "python_type", type(items)) in (list, List) for items in (first, second)):
        return NotImplemented
    return collect(lambda add: (each(first, add), each(second, add)))


def _fix(items: Iterable[Any], on_change: Any) -> None:
    """What is stored by value must not change afterwards."""
    for container in containers_in(tuple(items)):
        if isinstance(container, Container) and not container._gyre_fixed:
            object.__setattr__(container, "_gyre_fixed", on_change)


@rule(new_list)
class Grown(RunTimeList):
    """Each field of an item goes to a TensorArray of its own."""

    def __init__(self, site: Site, items: Iterable[Any]) -> None:
        super().__init__()
        trace = current()
        self.site, self.form, self.resizes, trace.live_writes = site, trace.plan.grown[site], 0, object()
        self._fields = fields_of(self.form)
        self._stores = [
            core.TensorArray(getattr(field, "dims", ()), real_dtype(field.dtype))
            for field in self._fields
            for _ in range(1 + (field.dtype.kind == "c"))
        ]
        # Only a list that shrinks needs a size apart from that of its stores.
        self.size = Cell(constant(0, INT)) if site in trace.plan.shrunk else None
        self.head = Cell(constant(0, INT)) if self.size else None  # how many places at the front are free
        self.sharing = new_sharing(site)
        self._read_in: set[Scope] = set()  # the loops that take its length to be fixed
        self.extend(items if isinstance(items, Traced) else list(items))

    def _fixed_length(self) -> int | None:
        """As after a loop that appends on each of a fixed number of trips."""
        trace = current()
        scopes = trace.scopes[self._gyre_depth :]
        counts, loops = [scope.appended.get(self.sharing, 0) for scope in scopes], [s for s in scopes[1:] if s.loop]
        if self.size or None in counts or (loops and self.site in trace.plan.varying):
            return None
        if loops and any(counts[scopes.index(loops[0]) :]):
            return None
        self._read_in.update(loops)
        return sum(counts)  # type: ignore[arg-type]

    def length(self) -> Int:
        if not current().loops and (count := self._fixed_length()) is not None:
            return count
        size: Any = self.size.get() if self.size else self._stores[0].size()
        return Scalar(size - self.head.get() if self.head else size, True, None, (0, 2**48))

    def changes(self) -> int:
        return self.resizes

    def _tensors(self, item: Any) -> list[tuple[core.TensorArray, core.Tensor]]:
        trace = current()
        item = with_pieces(item, trace.plan.uneven.get(self.site))
        if trace.plan.guessed.get(self.site):
            trace.plan.guessed[self.site] = False
            if widened(Same(DEAD), [item]) != self.form:
                del trace.plan.grown[self.site]
                raise Restart
        form = widened(self.form, [item], self.site)
        if form != self.form:
            if not can_store(form):
                del trace.plan.grown[self.site]
                trace.specialise(frozenset(scope.site for scope in trace.loops))
                if self.site not in trace.plan.uneven:
                    allow_uneven(self.site, form)
                self._stay_on_host()
            trace.plan.grown[self.site] = form
            raise Restart
        _fix([item], self._item_changes)
        raws, links = packed(form, merged(item, -1, ""), self.sharing), self.sharing.links
        if trace.loops and any(cell in scope.written for scope in trace.scopes for cell in links):
            refuse("this array is written in the loop, so all that the list holds of it change; append a .copy()")
        trace.live_writes = object()
        return list(zip(self._stores, (part for raw in raws for part in parts(raw)), strict=True))

    def _stay_on_host(self) -> None:
        plan = current().plan
        plan.grown.pop(self.site, None)
        plan.ungrown.add(self.site)
        raise Restart

    def _item_changes(self) -> None:
        if has_lists(self.form):
            nest(self.site)
        self._stay_on_host()

    def append(self, item: Any) -> None:
        self.resizes += 1
        trace, pairs = current(), self._tensors(item)
        if not self._read_in.isdisjoint(trace.loops):
            trace.plan.varying.add(self.site)
            raise Restart
        count = trace.scopes[-1].appended.get(self.sharing, 0)
        trace.scopes[-1].appended[self.sharing] = None if count is None else count + 1

        def push() -> None:
            for store, tensor in pairs:
                store.push(tensor)

        def overwrite() -> None:
            for store, tensor in pairs:
                store.write(size, tensor)

        if self.size is None:
            return push()
        size: Any = self.size.get()
        branch(Scalar(size < self._stores[0].size(), True), overwrite, push)
        self.size.set(size + 1)

    def prepend(self, item: Any) -> None:
        """Where the front is full, it gets as many free places as there are items."""
        self._shrinks()
        head: Any = self.head

        def make_room() -> None:
            count = self.length()
            self.append(item)
            each(call(range, count), lambda at: self.append(self[at]))
            head.set(integers.tensor(count + 1))

        branch(Scalar(core.equal(head.get(), 0), True), make_room, lambda: None)
        head.set(head.get() - 1)
        self[0] = item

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

    def clear(self) -> None:
        for end in (self._shrinks(), self.head):
            end.set(constant(0, INT))  # type: ignore[union-attr]

    def _position(self, index: Any) -> Any:
        if self.size is None and not is_caught(IndexError):
            return integers.tensor(integers.as_int(index))
        at = integers.tensor(position_in(self, index))
        return at + self.head.get() if self.head else at

    def _gathered(self, tensors: Iterator[core.Tensor]) -> list[Raw]:
        return [assemble(field.dtype, tensors) for field in self._fields]

    def __getitem__(self, index: Any) -> Any:
        if type(index) is slice:
            return self._read_out(index) if current().loops else self.frozen()[index]
        at = self._position(index)
        raws = self._gathered(store.read(at) for store in self._stores)
        return unpacked(self.form, raws, self.sharing, self._item_changes)

    def __setitem__(self, index: Any, item: Any) -> None:
        if type(index) is slice:
            return RULES[list.__setitem__](self, index, call(list, item))
        at = self._position(index)
        for store, tensor in self._tensors(item):
            store.write(at, tensor)

    def take_apart(self) -> tuple[Maker, tuple[Any, ...]]:
        return self._stacked().take_apart()

    def frozen(self) -> Frozen:
        is_slack = self.size and len(current().loops) > self.size.loops_at_birth  # as a queue is, after many pops
        return self._frozen_by_items() if is_slack else self._stacked()

    def _stacked(self) -> Frozen:
        self.sharing.check_usable()
        fields = list(map(new_array, self._gathered(store.stack() for store in self._stores)))
        if (count := self._fixed_length()) is not None:
            fields = [new_array(each_part(core.reshape, f.read(), [count, *f.dims[1:]])) for f in fields]
        if ends := [Scalar(end.get(), True, None, (0, 2**48)) for end in (self.head, self.size) if end]:
            fields = [field[slice(*ends)] for field in fields]
        return Frozen(self.form, fields, self.sharing)


def integers_at(site: Site, items: Any = ()) -> Any:
    """A list of Python's integers that lives at run time from the start, which spares the trace a restart."""
    current().plan.grown.setdefault(site, widened(Same(DEAD), [integers.MIN]))
    return Grown(site, items)


def position_in(items: RunTimeList, index: Any) -> Int:
    """Counted from the start, and checked."""
    length = items.length()
    position = integers.wrapped(integers.as_int(index), length)
    at = integers.tensor(position)
    require((at >= 0) & (at < integers.tensor(length)), IndexError("list index out of range"))
    return position
