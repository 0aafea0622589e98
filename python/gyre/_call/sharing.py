"""Which results may share memory, with each other or with an argument."""

from __future__ import annotations

import collections
from typing import Any

import numpy as np

from .._control.choice import Choice
from .._control.forms import children_of
from .._control.lists import Frozen, Grown
from .._errors import Line
from .._trace.addresses import LOST, view_at
from .._trace.cells import Cell
from .._trace.containers import Container
from .._trace.deferred import Deferred
from .._trace.objects import Object
from .._trace.state import Restart, current
from .._trace.values import Array


def _holders_in(value: Any) -> list[Any]:
    """The arrays, and the lists that live at run time."""
    if type(value) is Deferred:
        return _holders_in(value.args)
    if type(value) is Choice:
        return [holder for option in value.options for holder in _holders_in(option)]
    if isinstance(value, tuple | dict | Container) and (type(value) is not Object or value._gyre_is_own):
        return [holder for child in children_of(value) for holder in _holders_in(child)]
    return [value] if type(value) in (Array, Grown, Frozen) else []


def _is_root(cell: Cell) -> bool:
    return not (cell.site or cell.made_by)


class Sharing:
    def __init__(self, result: Any) -> None:
        self._inputs = current().inputs.cells if result is not None else {}
        holders = list({id(holder): holder for holder in _holders_in(result)}.values())
        self._arrays = [holder for holder in holders if type(holder) is Array]
        self._views = collections.Counter(h.cell if type(h) is Array else h.sharing for h in holders)
        self._remade = {cell for cell in self._views if cell.made_by and self._shows(cell.made_by[1].cell)}
        self._views.update(cell.made_by[1].cell for cell in self._remade)

    def _shows(self, cell: Cell) -> bool:
        return cell in self._inputs or cell in self._views

    def is_remade(self, cell: Cell) -> bool:
        """Whether NumPy's own function must make it, since that may give a view of what the caller sees."""
        return cell in self._remade

    def is_shared(self, cell: Cell) -> bool:
        return self._views[cell] > 1 or self.is_remade(cell) or any(map(self._shows, cell.links))

    def roots(self) -> list[Cell]:
        """The cells that an address may name, and whose memory the caller gets."""
        return [*self._inputs, *(array.cell for array in self._arrays if _is_root(array.cell) and array.cell.links)]

    def whole_of(self, cell: Cell) -> Array | None:
        return next((array for array in self._arrays if array.cell is cell and array.is_whole), None)

    def needs_address(self, cell: Cell) -> bool:
        """Whether only the run decides what it shares. A flag says so for all of an argument, and no more."""
        if (
            _is_root(cell)
            or self.is_remade(cell)
            or not any(
                self._shows(other) and not self.is_remade(other) and (same is None or other not in self._inputs)
                for other, same in cell.links.items()
            )
        ):
            return False
        if not current().plan.locates:
            current().plan.locates = True
            raise Restart
        return True


def place(array: Any, address: list[int], whole: Any, built: dict[Any, Any], line: Line) -> Any:
    """The array as a view of its root: of `whole` if that is at hand, or else of memory that the results share."""
    root, size, offset, *strides = address
    if root == LOST:
        raise line.refusal("only the run decides whether a result is a view of another array; return a .copy()")
    if array.size == 0 or (whole is not None and whole.dtype != array.dtype):
        return array
    if whole is not None:
        return view_at(whole, offset, array.shape, strides)
    memory = (root, array.dtype)
    key = (*memory, offset, array.shape, *strides)
    if key not in built:
        if memory not in built:
            built[memory] = np.empty(size, array.dtype)
        built[key] = view_at(built[memory], offset, array.shape, strides)
        built[key][...] = array
    return built[key]
