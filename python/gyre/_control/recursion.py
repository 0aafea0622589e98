"""Runs a function that calls itself as a loop over a stack, where only the run decides how deep it goes.

The converter has cut it into parts. A frame is the variables that one part starts with: the numbers in them go on a
stack, and the rest is their *shape*, for each of which the part is traced.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator
from types import FunctionType
from typing import Any

from .._errors import TraceError, refuse
from .._trace.containers import FOREIGN, Composite, Container, list_at, rebuilt
from .._trace.dispatch import Traced
from .._trace.faults import Unreachable, require
from .._trace.objects import call
from .._trace.operands import elements
from .._trace.raw import UNKNOWN
from .._trace.state import Restart, current
from .._trace.values import Array, Int, is_number
from .._trace.views import Run, Window
from .calls import converted
from .choice import Choice
from .junction import load
from .lists import integers_at
from .rows import Range, rows_of

_INLINED = 5  # a function is traced within itself so often, if each time is in a branch
_MOST_LISTS = 8  # each list that grows in each call starts the trace again
_MOST_SHAPES = 12
_PENDING = "the call has yet to run"


def needs_stack(start: Any) -> bool:
    trace, code = current(), start.__code__
    if code in trace.plan.stacked:
        return trace.plan.stacked[code]
    frame: Any = sys._getframe(1)
    calls = frames = 0
    while frame := frame.f_back:
        calls, frames = calls + any(each is code for each in frame.f_code.co_consts), frames + 1
    is_deep = calls >= _INLINED and (trace.depth >= _INLINED or 2 * frames > sys.getrecursionlimit())
    if is_deep or (calls > 1 and len(trace.plan.grown) > _MOST_LISTS):
        trace.plan.stacked[code] = True
        raise Restart
    return False


def indexed(items: Any) -> Any:
    if type(items) is range:
        return rows_of(items)
    if not isinstance(items, Array | Range | list | tuple) and not hasattr(type(items), "frozen"):
        refuse("a loop around this call must run over a range, an array, a list or a tuple")
    return call(list, items) if getattr(type(items), "frozen", None) and items._gyre_fixed is FOREIGN else items


def _with_numbers(window: Window, numbers: Iterator[Int]) -> Window:
    picks = (
        p if p is None else Run(next(numbers), next(numbers), p.step) if type(p) is Run else next(numbers)
        for p in window.picks
    )
    return window._replace(picks=tuple(picks))


class _Stack(Traced):
    def __init__(self, parts: Any, arguments: tuple[Any, ...]) -> None:
        trace = current()
        self.parts, self.site, self.depth, self.newest_cell = parts, trace.site(), trace.depth, trace.cells_made
        self.is_descending, self.arguments = False, arguments
        trace.plan.shrunk.add((*self.site, "order"))
        self.order = integers_at((*self.site, "order"))  # which shape each frame has
        self.frames = [list_at((*self.site, at)) for at in range(trace.plan.shapes.get(self.site, 0))]
        self.shapes: list[tuple[Any, int, Any]] = []  # a key, a part, and variables that have the shape

    def _shape_of(self, value: Any, leaves: list[Any]) -> Any:
        if isinstance(value, tuple):
            return type(value), *(self._shape_of(item, leaves) for item in value)
        if self._is_leaf(value):
            leaves.append(value)
            return None
        if type(value) is Range:
            leaves += value.start, value.count, value.step
            return Range
        if not self._is_window(value):
            return id(value)
        picks, axes = value.steps[0]
        leaves += (
            number for pick in picks if pick is not None for number in (pick[:2] if type(pick) is Run else [pick])
        )
        return value.cell, value.part, axes, *(pick if pick is None else getattr(pick, "step", "") for pick in picks)

    def _is_window(self, value: Any) -> bool:
        """Whether it is a view of an array from outside that a few numbers describe."""
        if any(value is argument for argument in self.arguments):
            return False
        if type(value) is not Array or value.cell.serial > self.newest_cell or list(map(type, value.steps)) != [Window]:
            return False
        return all(isinstance(pick.step, int) for pick in value.steps[0].picks if type(pick) is Run)  # type: ignore[union-attr]

    def _is_leaf(self, value: Any) -> bool:
        if type(value) is Array and any(value is argument for argument in self.arguments):
            return False
        if type(value) is Array:
            return value.cell.serial > self.newest_cell or not (self._is_window(value) or value.is_whole)
        if isinstance(value, Container | Composite):
            return value._gyre_depth > self.depth or not getattr(type(value), "has_identity", True)
        if type(value) is FunctionType and "_gyre_part_" in value.__qualname__:
            refuse("a function that is made in a recursive one cannot outlast a call; define it outside")
        return is_number(value) or type(value) is str or (isinstance(value, Traced) and type(value) is not Range)

    def _with_leaves(self, value: Any, leaves: Iterator[Any]) -> Any:
        if isinstance(value, tuple):
            return rebuilt(value, [self._with_leaves(item, leaves) for item in value])
        if self._is_leaf(value):
            return next(leaves)
        if type(value) is Range:
            return Range(next(leaves), next(leaves), next(leaves), -(2**63), 2**63 - 1)
        if not self._is_window(value):
            return value
        window = _with_numbers(value.steps[0], leaves)
        dims = [
            UNKNOWN if axis is not None and window.picks[axis] else size
            for axis, size in zip(window.axes, value.dims, strict=True)
        ]
        return value.through((window,), tuple(dims), value.layout, False)

    def push(self, part: int, variables: tuple[Any, ...]) -> None:
        leaves: list[Any] = []
        key = part, self._shape_of(variables, leaves)
        at = next((at for at, shape in enumerate(self.shapes) if shape[0] == key), len(self.shapes))
        if at == _MOST_SHAPES:
            refuse("its arguments take too many shapes")
        if at == len(self.frames):
            current().plan.shrunk.add((*self.site, at))
            current().plan.shapes[self.site] = at + 1
            raise Restart
        self.shapes[at : at + 1] = [(key, part, variables)]
        self.frames[at].append((0, *leaves))
        self.order.append(at)
        require(
            elements(call(len, self.order) < sys.getrecursionlimit()),
            RecursionError("maximum recursion depth exceeded"),
        )

    def resume(self, at: int, value: Any) -> Any:
        """Runs the part of the top frame. One that has no shape yet waits for a later pass over the loop."""
        if at >= len(self.shapes):
            raise Unreachable
        _, part, like = self.shapes[at]
        variables = self._with_leaves(like, iter(self.frames[at].pop()[1:]))
        return self.parts[part](_arrived(value) if part else None, *variables)


def _arrived(value: Any) -> Any:
    options = value.options if type(value) is Choice else [value]
    if not (cases := [(at, option) for at, option in enumerate(options) if option is not _PENDING]):
        raise Unreachable
    return value.each(lambda option: option, cases) if type(value) is Choice else value


@converted
def _run(stack: Any) -> Any:
    value = _PENDING
    while stack.order:
        top = stack.order.pop()
        for at in tuple(range(len(stack.frames))):
            if top == at:
                value = stack.resume(at, value)
                break
    return _arrived(value)


def descend(part: int, variables: Any, calls: Any) -> Any:
    """Leaves a frame for the rest of the function, and one for the call."""
    stack = current().stacks[-1]
    stack.push(part, tuple(map(load, variables.__closure__ or ())))
    stack.is_descending = True
    if calls() is not _PENDING:
        refuse("this calls another function of the same name")
    return _PENDING


def recurse(parts: Any, arguments: tuple[Any, ...]) -> Any:
    trace, start = current(), parts[0]
    if trace.stacks and trace.stacks[-1].is_descending and trace.stacks[-1].parts[0].__code__ is start.__code__:
        trace.stacks[-1].is_descending = False
        trace.stacks[-1].push(0, arguments)
        return _PENDING
    is_inside = any(stack.parts[0].__code__ is start.__code__ for stack in trace.stacks)
    trace.stacks.append(stack := _Stack(parts, arguments))
    try:
        if is_inside:
            refuse("it also calls itself through another function")
        stack.push(0, arguments)
        return _run(stack)
    except TraceError as error:  # it may yet end by itself, once its numbers are known
        trace.plan.stacked[start.__code__], trace.plan.no_stack = False, str(error)
        raise Restart from None
    finally:
        trace.stacks.pop()
