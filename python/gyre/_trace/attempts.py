"""A statement under `try`. A check whose error a handler would catch becomes a branch around the whole statement.

The statement is traced as far as that check, and then once for each outcome. That needs it to have changed nothing yet,
and the check to lie in no inner branch or loop. A function that has one there is *guarded*: each of its statements is
an attempt in turn, and it returns its error, for its caller to check. Any other such error is a refusal, if it happens.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from .._errors import TraceError, refuse
from .._native import Tensor
from .dispatch import Traced
from .state import Restart, current

UNFINISHED = "an error here would skip the finally when compiled; put the try around the call of the jitted function"
UNCAUGHT = "an error here cannot be caught when compiled; test for it with if, or put the try where it is raised"


class Split(BaseException):
    """The statement must be traced for both outcomes of this check."""

    def __init__(self, holds: Tensor) -> None:
        self.holds = holds


class Failed(NamedTuple):
    """What a guarded function returns for an error: which of the caught classes it is, counted from 1."""

    number: Any


class Attempt:
    def __init__(self, classes: tuple[Any, ...]) -> None:
        self.classes, self.outer = classes, current().attempt
        self.callees: list[Any] = []  # the code of the functions that the statement is in the middle of
        self._returned: list[tuple[Any, int]] = []
        current().caught.update(classes)

    def begin(self, outcomes: tuple[bool, ...], has_assigned: Callable[[], bool]) -> None:
        trace = current()
        self._outcomes, self._has_assigned, self._checks, self._calls = outcomes, has_assigned, 0, 0
        self._state = (trace.depth, len(trace.messages), trace.live_writes)
        self.newest_cell, self.has_changed = trace.cells_made, False

    def handler_of(self, kind: type) -> int:
        """Counted from 1, or 0 for none."""
        return next((at for at, classes in enumerate(self.classes, 1) if issubclass(kind, classes)), 0)

    def catches(self, kind: type) -> bool:
        return bool(self.handler_of(kind) or (self.outer and self.outer.catches(kind)))

    def outcome_of(self, holds: Tensor) -> bool | None:
        """Whether the check passes on this path. None if no path can be made for it."""
        trace = current()
        if self._state != (trace.depth, len(trace.messages), trace.live_writes):
            return None
        if self.has_changed or self._has_assigned():
            return None
        if self._checks == len(self._outcomes):
            raise Split(holds)
        self._checks += 1
        return self._outcomes[self._checks - 1]

    def once(self, calls: Callable[[], Any]) -> Any:
        """What a guarded function returns. It does not run again when the statement is traced again."""
        if self._state[0] != current().depth:
            return calls()
        if self._calls == len(self._returned):
            value = calls()
            self._returned.append((value, self._checks))
        value, self._checks = self._returned[self._calls]
        self._calls += 1
        return value

    def note_change(self, serial: int = 0) -> None:
        """To a container, or to the cell of this serial number."""
        self.has_changed |= serial <= self.newest_cell
        if self.outer:
            self.outer.note_change(serial)

    def all_classes(self) -> list[type]:
        """In the order in which they are tried."""
        own = [kind for classes in self.classes for kind in (classes if isinstance(classes, tuple) else [classes])]
        return list(dict.fromkeys(own + (self.outer.all_classes() if self.outer else [])))

    def guard_callees(self) -> None:
        """Starts again, unless they are guarded already."""
        guarded = current().plan.guarded
        if not guarded.issuperset(self.callees):
            guarded.update(self.callees)
            raise Restart


class _Caught(Traced):
    def _refuse(self, *args: Any) -> Any:
        refuse("a caught error cannot be looked at when compiled; use its class alone")

    __getattr__ = __bool__ = __format__ = __str__ = __repr__ = _refuse  # type: ignore[assignment]


CAUGHT = _Caught()


def is_caught(kind: type) -> bool:
    """Whether an error of this class would be caught here."""
    attempt = current().attempt
    return attempt is not None and kind is not TraceError and attempt.catches(kind)
