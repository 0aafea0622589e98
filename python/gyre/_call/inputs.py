"""The inputs of a trace: its arguments, and whatever it reads from globals, closures and attributes."""

from __future__ import annotations

import dataclasses
import itertools
import sys
from collections.abc import Iterator
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from .. import _native as core
from .._control.lists import Frozen
from .._control.ragged import Ragged
from .._convert.functions import convert
from .._errors import Line, TraceError, user_line
from .._trace.cells import Cell, LiveCell
from .._trace.containers import FOREIGN, Dict, List
from .._trace.dispatch import RULES
from .._trace.indexing import transposed
from .._trace.layouts import of_strides
from .._trace.objects import MISSING, OPTIONAL, Object, read
from .._trace.operands import from_host
from .._trace.raw import Dims, DType, from_stored
from .._trace.state import Plan, Restart
from .._trace.values import PYTHON_DTYPES, Array, Scalar, is_number
from .outline import SMALL, Held, Key, Outline, Path, follow, order_of
from .overlap import Span, view_of


def freezes(path: Path, leaves: list[Any]) -> bool:
    """The numbers in globals, closures and defaults are compiled in. Those in objects are run-time values."""
    return path[1] != "attribute" or isinstance(leaves[path[0]], FunctionType | ModuleType | type)


class Parameter(NamedTuple):
    """An input of the graph: a leaf, or a span of several."""

    source: int | Span
    dims: Dims
    dtype: DType
    order: tuple[int, ...] | None = ()

    def memory(self, leaves: list[Any]) -> Any:
        """The number, or the array that has the input's axes."""
        if isinstance(self.source, Span):
            return self.source.memory(leaves)
        return leaves[self.source].transpose(self.order) if self.order else leaves[self.source]


class Inputs:
    def __init__(
        self, key: Key, outline: Outline, plan: Plan, reads: dict[Path, tuple[Key, int]] | None = None
    ) -> None:
        self.key, self.outline, self.leaves, self.plan = key, outline, outline.leaves, plan
        self.reads = dict(reads or {})  # each with its first leaf
        self.spans: tuple[Span, ...] = ()
        self.compares_identities = False
        self.first_frozen = sys.maxsize  # the leaves from here on are constants, as in a saved model
        for leaf in itertools.takewhile(lambda leaf: leaf < len(self.leaves), itertools.count()):
            self._foresee(leaf)

    @property
    def is_saved(self) -> bool:
        return self.first_frozen != sys.maxsize

    @property
    def line(self) -> Line:
        """Where the function starts."""
        code = getattr(self.leaves[0], "__code__", None)
        return Line(code.co_filename, code.co_firstlineno) if code else user_line()

    def _foresee(self, leaf: int) -> None:
        """Reads what the trace will surely need, since a new input would make it start again."""
        value = self.leaves[leaf]
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            self._follow([(leaf, "attribute", (field.name, None)) for field in dataclasses.fields(value)])
        elif leaf == 0 and type(value) is FunctionType:
            self._follow(self.paths_of(leaf))

    def paths_of(self, leaf: int) -> list[Path]:
        """To all that a function captures."""
        function = self.leaves[leaf]
        paths: list[Path] = [(leaf, "global", name) for name in convert(function).global_names]
        paths += [(leaf, "cell", at) for at in range(len(function.__closure__ or ()))]
        defaults = [name for name in ("__defaults__", "__kwdefaults__") if getattr(function, name)]
        return paths + [(leaf, "attribute", (name, None)) for name in defaults]

    def _follow(self, paths: list[Path]) -> None:
        for path in paths:
            if path not in self.reads:
                first = len(self.leaves)
                self.reads[path] = (
                    self.outline.key_of(follow(path, self.leaves, []), freezes(path, self.leaves)),
                    first,
                )

    def read(self, paths: list[Path]) -> list[Any]:
        first = len(self.leaves)
        self._follow(paths)
        if any(isinstance(leaf, np.ndarray | np.generic | int | float | complex) for leaf in self.leaves[first:]):
            raise Restart
        for path in paths:
            if path not in self._values:
                key, leaf = self.reads[path]
                self._values[path] = self._build(key, itertools.count(leaf))
        return [self._values[path] for path in paths]

    def root(self, value: Any) -> Any:
        """The stand-in for an object that the trace has come upon by no path."""
        return self.read([(0, "root", (id(value), Held(value)))])[0]

    def parameters(self) -> list[Parameter]:
        spanned = {member.leaf for span in self.spans for member in span.members}
        found = []
        for at, leaf in enumerate(self.leaves[: self.first_frozen]):
            if type(leaf) is np.ndarray and at not in spanned:
                order = order_of(leaf)
                if order == tuple(range(leaf.ndim)):
                    order = ()
                found.append(Parameter(at, leaf.transpose(order).shape if order else leaf.shape, leaf.dtype, order))
            elif (type(leaf) in PYTHON_DTYPES or isinstance(leaf, np.generic)) and at not in self.plan.pinned:
                found.append(Parameter(at, (), np.dtype(type(leaf))))
        return found + [Parameter(span, (span.size,), self.leaves[span.members[0].leaf].dtype) for span in self.spans]

    def begin(
        self, parameters: list[Parameter], tensors: list[core.Tensor], live: dict[int, list[core.Variable]]
    ) -> Any:
        """Gives the stand-in for the call: its function, arguments and keywords."""
        self.functions: dict[tuple[int, bool], FunctionType] = {}
        self.cells: dict[Cell, int] = {}  # by parameter
        self.arrays: dict[int, Array] = {}  # by leaf
        self._values: dict[Path, Any] = {}
        self._stand_ins: dict[int, Any] = {at: self.leaves[at] for at in self.plan.pinned}
        for at, leaf in enumerate(self.leaves[self.first_frozen :], self.first_frozen):
            if type(leaf) is np.ndarray or is_number(leaf):
                self._stand_ins[at] = from_host(leaf) if type(leaf) is np.ndarray else leaf
        for at, ((source, _, dtype, order), tensor) in enumerate(zip(parameters, tensors, strict=True)):
            raw = from_stored(tensor, dtype)
            if isinstance(source, int) and type(leaf := self.leaves[source]) is not np.ndarray:
                bounds = (-SMALL, SMALL - 1) if type(leaf) is int and -SMALL <= leaf < SMALL else None
                self._stand_ins[source] = Scalar(raw, type(leaf) in PYTHON_DTYPES, frozenset([source]), bounds)
                continue
            array = Array(LiveCell(raw, live[at]) if at in live else Cell(raw))
            self.cells[array.cell] = at
            if isinstance(source, Span):
                self.arrays |= {
                    member.leaf: view_of(array, member, self.leaves[member.leaf]) for member in source.members
                }
                continue
            array.writeable = leaf.flags.writeable
            if order is None:
                array.layout, array.dense = of_strides(leaf), False
            self.arrays[source] = transposed(array, np.argsort(order).tolist()) if order else array
        self._stand_ins |= self.arrays
        return self._build(self.key, itertools.count())

    def assigned_objects(self) -> list[Object]:
        return [self._stand_ins[leaf] for leaf in self.plan.assigned if leaf in self._stand_ins]

    def _build(self, key: Key, leaves: Iterator[int]) -> Any:
        match key:
            case ("constant", _, _, held):
                return held.value
            case ("sequence", kind, items):
                built = [self._build(item, leaves) for item in items]
                return List(built, FOREIGN) if kind is list else tuple.__new__(kind, built)
            case ("dict", names, items):
                return Dict({n: self._build(item, leaves) for (_, n), item in zip(names, items, strict=True)}, FOREIGN)
            case ("generator", kind, _):
                leaf = next(leaves)
                if type(self._stand_ins[leaf]) is Array:
                    self._stand_ins[leaf] = RULES["generator"](kind, self._stand_ins[leaf])
                return self._stand_ins[leaf]
            case ("slice", ends):
                return slice(*(self._build(end, leaves) for end in ends))
            case ("numbers", keys, kind, row):
                columns = [Frozen.of_numbers(self._stand_ins[next(leaves)], weak, kind) for _, _, weak in keys]
                return Frozen.of_tuples(row, columns) if row else columns[0]
            case ("ragged", (_, _, weak), _, width):
                numbers = Frozen.of_numbers(self._stand_ins[next(leaves)], weak)
                return Ragged(numbers, self._stand_ins[next(leaves)], width)
            case ("array", *_) | ("number", *_) | ("object", *_) | ("same", _):
                leaf = key[1] if key[0] == "same" else next(leaves)
                if leaf not in self._stand_ins:
                    made = self._stand_ins[leaf] = Object(leaf, type(self.leaves[leaf]))
                    fields = {name: read(made, name) for name in self.plan.assigned.get(leaf, ())}
                    made.__dict__.update({(OPTIONAL if v is MISSING else "") + name: v for name, v in fields.items()})
                return self._stand_ins[leaf]
        raise TraceError(f"unknown key {key}")
