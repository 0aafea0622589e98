"""Takes a traced value apart into outputs of the graph, and builds the Python value from those of a run."""

from __future__ import annotations

import collections
import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import _native as core
from .._control.choice import UNBOUND, Choice
from .._control.forms import Number, children_of, put_together
from .._control.lists import RunTimeList
from .._control.rows import Rows
from .._errors import refuse
from .._trace.cells import Cell
from .._trace.containers import Container
from .._trace.deferred import Deferred
from .._trace.dispatch import Traced, _Bound, rule
from .._trace.objects import Object
from .._trace.operands import is_traced
from .._trace.raw import DType, Raw, to_stored
from .._trace.state import current
from .._trace.values import Array, Scalar


class Run(NamedTuple):
    """What a builder has to go on."""

    outputs: Sequence[Any]
    leaves: list[Any]
    built: dict[int, Any]  # so that what is one object in the trace is one in the result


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
        self._cells: dict[Cell, Output] = {}
        self._views = collections.Counter(array.cell for array in {id(a): a for a in _arrays_in(value)}.values())
        self.build = self._builder(value)
        # Where the outputs are the result itself, or a plain tuple of it, native code needs no builder.
        self.shape = "none" if value is None else "one" if type(self.build) is Output else ""
        if type(value) is tuple and [self._builder(item) for item in value] == self.outputs:
            self.shape = "tuple"
        del self._inputs, self._builders, self._cells, self._views

    def add(self, raw: Raw, kind: str = "array") -> Output:
        self.tensors.append(to_stored(raw))
        self.outputs.append(Output(len(self.outputs), kind, raw.dtype))
        return self.outputs[-1]

    def _builder(self, value: Any) -> Builder:
        if type(value) is Scalar:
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
        if kind is Choice:
            tag, options = self.add(value.tag, "python"), [self._builder(option) for option in value.options]
            return lambda run: options[tag(run)](run)
        if kind is Deferred:
            function, args, kwargs = value.function, self._builder(value.args), self._builder(value.kwargs)
            return lambda run: function(*args(run), **kwargs(run))
        if isinstance(value, RunTimeList):
            form, slots, sequence = value.form, value.slots, value.python_type
            columns = [self.add(column.read()) for column in value.columns()]
            return lambda run: sequence(_rows(form, slots, [column(run) for column in columns]))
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

    def _container(self, value: Any) -> Builder:
        items = [self._builder(item) for item in (value if isinstance(value, list) else children_of(value))]
        if isinstance(value, tuple):
            kind = type(value)
            return lambda run: tuple.__new__(kind, [item(run) for item in items])
        if isinstance(value, list):
            return lambda run: [item(run) for item in items]
        fields = dict(zip(value if isinstance(value, dict) else vars(value), items, strict=True))
        if isinstance(value, dict):
            return lambda run: {name: item(run) for name, item in fields.items()}
        cls = value._gyre_class

        def build(run: Run) -> Any:
            made = object.__new__(cls)
            for name, item in fields.items():
                object.__setattr__(made, name, item(run))
            return made

        return build

    def _array(self, array: Array) -> Builder:
        cell, inputs = array.cell, self._inputs
        if not self._keeps_identities:
            return self.add(array.read())
        for leaf, argument in inputs.arrays.items():
            if argument is array:
                return functools.partial(_leaf, leaf)
        if cell in inputs.cells:
            parameter = inputs.parameters()[inputs.cells[cell]]
            base: Builder = lambda run: parameter.memory(run.leaves)  # noqa: E731
        elif self._views[cell] > 1 or any(same is not None and c in inputs.cells for c, same in cell.links.items()):
            base = self._whole(cell)
        else:
            return self.add(array.read())
        if array.is_whole:
            return base
        steps, part = [(step.host[0], self._builder(step.host[1:])) for step in array.steps], array.part

        def view(run: Run) -> Any:
            whole = base(run) if part is None else (np.real, np.imag)[part](base(run))
            return functools.reduce(lambda array, step: step[0](array, *step[1](run)), steps, whole)

        return view

    def _whole(self, cell: Cell) -> Builder:
        """The cell's value, or the very argument that the run finds it to be."""
        if cell not in self._cells:
            self._cells[cell] = self.add(cell.get())
        output, inputs = self._cells[cell], self._inputs
        links = [(same, inputs.cells[other]) for other, same in cell.links.items() if other in inputs.cells]
        cases = [
            (self.add(same, "python"), inputs.parameters()[at]) for same, at in links if isinstance(same, core.Tensor)
        ]
        if not cases:
            return output
        return lambda run: next((parameter.memory(run.leaves) for same, parameter in cases if same(run)), output(run))


def _leaf(leaf: int, run: Run) -> Any:
    return run.leaves[leaf]


def _unbound(run: Run) -> Any:
    raise UnboundLocalError("a local variable is returned with no value")


def _arrays_in(value: Any) -> list[Array]:
    if isinstance(value, tuple | dict | Container) and is_traced(value):
        return [array for child in children_of(value) for array in _arrays_in(child)]
    return [value] if type(value) is Array else []


def _rows(form: Any, slots: list[Any], columns: list[Any]) -> list[Any]:
    plain = [c.tolist() if type(slot) is Number and slot.weak else c for slot, c in zip(slots, columns, strict=True)]
    return list(plain[0]) if form is slots[0] else [put_together(form, iter(row)) for row in zip(*plain, strict=True)]


@rule(Deferred)
def emit(message: Deferred) -> None:
    """Has plain Python make the call when the program gets here."""
    trace, results = current(), Results(message, keeps_identities=False)
    trace.messages.append((results.outputs, results.build, message.function is print))
    core.emit(len(trace.messages) - 1, results.tensors)
