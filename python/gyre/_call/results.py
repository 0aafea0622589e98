"""Takes a traced value apart into outputs of the graph, and builds the Python value from those of a run."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import _native as core
from .._control.choice import UNBOUND, Choice
from .._control.forms import Form, Same, Tree, Union, children_of, slots_of
from .._control.lists import Frozen, RunTimeList
from .._control.rows import Rows
from .._control.widening import Number
from .._errors import refuse
from .._trace.addresses import address_of
from .._trace.cells import Cell
from .._trace.containers import Container, Dict, Maker
from .._trace.deferred import Deferred
from .._trace.dispatch import Traced, _Bound, rule
from .._trace.objects import Object, set_field
from .._trace.operands import elements
from .._trace.raw import DType, Raw, each, to_stored
from .._trace.state import current
from .._trace.values import Array, Scalar
from .sharing import Sharing, place


class Run(NamedTuple):
    """What a builder has to go on."""

    outputs: Sequence[Any]
    leaves: list[Any]
    built: dict[Any, Any]  # so that what is one object in the trace is one in the result


Builder = Any  # an Output, or any other function of a Run


class Output(NamedTuple):
    """An output of the graph, and the builder that gives it. `kind` is array, numpy or python."""

    position: int
    kind: str
    dtype: DType

    def __call__(self, run: Run) -> Any:
        return run.outputs[self.position]


class Results:
    def __init__(self, value: Any, keeps_identities: bool = True) -> None:
        self.tensors: list[core.Tensor] = []
        self.outputs: list[Output] = []
        self._inputs, self._keeps_identities = current().inputs, keeps_identities
        self._builders: dict[int, tuple[Any, Builder]] = {}
        self._cells: dict[Cell, Builder] = {}
        self._sharing = Sharing(value if keeps_identities and not self._inputs.is_saved else None)
        self.build = self._builder(value)
        # Where the outputs are the result itself, or a plain tuple of it, native code needs no builder.
        self.shape = "none" if value is None else "one" if type(self.build) is Output else ""
        if type(value) is tuple and [self._builder(item) for item in value] == self.outputs:
            self.shape = "tuple"
        del self._inputs, self._builders, self._cells, self._sharing

    def add(self, raw: Raw, kind: str = "array") -> Output:
        self.tensors.append(to_stored(raw))
        self.outputs.append(Output(len(self.outputs), kind, raw.dtype))
        return self.outputs[-1]

    def _builder(self, value: Any) -> Builder:
        if type(value) is Scalar and (value.exact is None or self._inputs.is_saved):
            if id(value) not in self._builders:
                self._builders[id(value)] = (value, self.add(value.raw, "python" if value.weak else "numpy"))
        elif id(value) not in self._builders:
            build, key = self._new_builder(value), len(self._builders)

            def once(run: Run) -> Any:
                if key not in run.built:
                    run.built[key] = build(run)
                return run.built[key]

            self._builders[id(value)] = (value, build if type(build) is Output else once)
        return self._builders[id(value)][1]

    def _new_builder(self, value: Any) -> Builder:
        kind = type(value)
        if kind is Array:
            return self._array(value)
        if kind is Scalar:
            return self._builder(value.exact)
        if hasattr(kind, "as_result"):
            trace = current()
            outer, trace.trips = trace.trips, (*trace.trips, len(self._builders))  # so that their lists differ in site
            plain, trace.trips = value.as_result(), outer
            return self._builder(plain)
        if kind is Choice:
            tag, options = self.add(value.tag, "python"), [self._builder(option) for option in value.options]
            return lambda run: options[tag(run)](run)
        if kind is Deferred:
            function, args, kwargs = value.function, self._builder(value.args), self._builder(value.kwargs)
            return lambda run: function(*args(run), **kwargs(run))
        if isinstance(value, RunTimeList):
            return self._list(value.frozen())
        if kind is Object and not value._gyre_is_own:
            leaf = value._gyre_leaf
            return lambda run: run.leaves[leaf]
        if isinstance(value, Container | tuple | list | dict):
            return self._container(value)
        if value is UNBOUND:
            return _unbound
        if isinstance(value, Traced | _Bound | Rows) or "_gyre_" in getattr(value, "__globals__", ()):
            refuse(
                "a function or an iterator that is made in a jitted function cannot leave it; return a list or array"
            )
        return lambda run: value

    def _list(self, items: Frozen) -> Builder:
        slots, sequence = slots_of(items.form), items.python_type
        columns: list[Builder] = [self.add(column.read()) for column in items.columns()]
        if self._sharing.needs_address(items.sharing):
            arrays = [at for at, slot in enumerate(slots) if type(slot) is not Number]
            for at, addresses in zip(arrays, items.fields[len(slots) :], strict=True):
                columns[at] = self._placed(columns[at], elements(addresses))
        is_weak = [type(slot) is Number and slot.weak for slot in slots]
        item = None if items.form is slots[0] else self._item(items.form)

        def build(run: Run) -> Any:
            plain = [
                column(run).tolist() if weak else column(run) for column, weak in zip(columns, is_weak, strict=True)
            ]
            return sequence([item(run, iter(row)) for row in zip(*plain, strict=True)] if item else plain[0])

        return build

    def _item(self, form: Form) -> Callable[[Run, Iterator[Any]], Any]:
        """Builds an item of a list from its leaves."""
        if type(form) is Same:
            known = self._builder(form.value)
            return lambda run, leaves: known(run)
        if type(form) is Tree and type(form.kind) is Maker:
            (cls, kind), count = form.kind, len(slots_of(form))
            rows = self._builder(current().pools[kind[0]])
            return lambda run, leaves: cls.on_host(kind, rows(run), *itertools.islice(leaves, count))
        if type(form) is Union:
            options = list(map(self._item, form.options))
            ends = list(itertools.accumulate((len(slots_of(option)) for option in form.options), initial=0))

            def chosen(run: Run, leaves: Iterator[Any]) -> Any:
                tag, *all_leaves = itertools.islice(leaves, 1 + ends[-1])
                return options[tag](run, iter(all_leaves[ends[tag] :]))

            return chosen
        if type(form) is not Tree:
            return lambda run, leaves: next(leaves)
        children, kind = list(map(self._item, form.children)), form.kind[1] if type(form.kind) is tuple else form.kind
        return lambda run, leaves: _assembled(kind, form.keys, [child(run, leaves) for child in children])

    def _container(self, value: Any) -> Builder:
        items = [self._builder(item) for item in (value if isinstance(value, list) else children_of(value))]
        kind = value._gyre_class if type(value) is Object else type(value)
        keys = None if isinstance(value, tuple | list) else tuple(value if isinstance(value, dict) else vars(value))
        return lambda run: _assembled(kind, keys, [item(run) for item in items])

    def _array(self, array: Array) -> Builder:
        cell, inputs, sharing = array.cell, self._inputs, self._sharing
        if not self._keeps_identities:
            return self.add(array.read())
        for leaf, argument in inputs.arrays.items():
            if argument is array:
                return functools.partial(_leaf, leaf)
        if cell not in inputs.cells:
            if sharing.needs_address(cell):
                return self._placed(self.add(array.read()), address_of(array))
            if not sharing.is_shared(cell):
                return self._laid_out(array.read(), array)
        base = self._whole(cell)
        if array.is_whole:
            return base
        steps, part = [(step.host[0], self._builder(step.host[1:])) for step in array.steps], array.part

        def view(run: Run) -> Any:
            whole = base(run) if part is None else (np.real, np.imag)[part](base(run))
            return functools.reduce(lambda array, step: step[0](array, *step[1](run)), steps, whole)

        return view

    def _laid_out(self, raw: Raw, like: Array | None) -> Builder:
        if like is None or like.ordered or like.layout is None or self._inputs.is_saved:
            return self.add(raw)
        output, axes = self.add(each(core.transpose, raw, like.layout)), np.argsort(like.layout).tolist()
        return lambda run: output(run).transpose(axes)

    def _whole(self, cell: Cell) -> Builder:
        """The cell's value, or the very argument that the run finds it to be."""
        inputs = self._inputs
        if cell in inputs.cells:
            parameter = inputs.parameters()[inputs.cells[cell]]
            return lambda run: parameter.memory(run.leaves)
        if cell not in self._cells:
            if self._sharing.is_remade(cell):
                cell.check_usable()
                self._cells[cell] = self._builder(Deferred(cell.made_by[0], cell.made_by[1:]))
                return self._cells[cell]
            own = self._cells[cell] = self._laid_out(cell.get(), self._sharing.whole_of(cell))
            links = [(same, other) for other, same in cell.links.items() if other in inputs.cells]
            if cases := [(self.add(s, "python"), self._whole(o)) for s, o in links if isinstance(s, core.Tensor)]:
                self._cells[cell] = lambda run: next((other for same, other in cases if same(run)), own)(run)
        return self._cells[cell]

    def _placed(self, values: Builder, address: core.Tensor) -> Builder:
        """An array, or the rows of one, moved to where the addresses say."""
        roots = {cell.serial: self._whole(cell) for cell in self._sharing.roots()}
        addresses, line = self.add(address), self._inputs.line

        def build(run: Run) -> Any:
            def placed(array: Any, its_address: Any) -> Any:
                root = int(its_address[0])
                return place(array, its_address.tolist(), roots[root](run) if root in roots else None, run.built, line)

            return (
                placed(values(run), addresses(run))
                if addresses(run).ndim == 1
                else list(map(placed, values(run), addresses(run)))
            )

        return build


def _leaf(leaf: int, run: Run) -> Any:
    return run.leaves[leaf]


def _unbound(run: Run) -> Any:
    raise UnboundLocalError("a local variable is returned with no value")


def _assembled(kind: Any, keys: Any, items: list[Any]) -> Any:
    if keys is None:
        return items if issubclass(kind, list) else tuple.__new__(kind, items)
    if kind in (dict, Dict):
        return dict(zip(keys, items, strict=True))
    made = object.__new__(kind)
    for name, item in zip(keys, items, strict=True):
        set_field(made, name, item)
    return made


@rule(Deferred)
def emit(message: Deferred, is_output: bool = True) -> None:
    """Has plain Python make the call when the program gets here. A replay gives no output again."""
    trace, results = current(), Results(message, keeps_identities=False)
    trace.messages.append((results.outputs, results.build, is_output))
    core.emit(len(trace.messages) - 1, results.tensors)


@rule(object.__setattr__)
def _assign_now(owner: Object, name: str, value: Any) -> None:
    emit(Deferred(setattr, (owner, name, value)), is_output=False)


def with_assignments(value: Any, objects: list[Object]) -> Any:
    """The result, whose builder also sets the attributes of objects from outside."""
    changes = tuple((owner, *field) for owner in objects for field in vars(owner).items())
    return Deferred(_assign, (value, changes)) if changes else value


def _assign(value: Any, changes: Any) -> Any:
    for change in changes:
        set_field(*change)
    return value
