"""A statement under `try`. A check whose error a handler would catch becomes a branch around the whole statement.

The statement is traced as far as that check, and then once for each outcome. That needs it to have changed nothing yet,
and the check to lie in no inner branch or loop. Any other such error is a refusal, if it ever happens.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .._errors import TraceError, refuse
from .._native import Tensor
from .dispatch import Traced
from .state import current

UNCAUGHT = "an error here cannot be caught when compiled; test for it with if, or put the try where it is raised"


class Split(BaseException):
    """The statement must be traced for both outcomes of this check."""

    def __init__(self, holds: Tensor) -> None:
        self.holds = holds


class Attempt:
    def __init__(self, classes: tuple[Any, ...]) -> None:
        self.classes, self.outer = classes, current().attempt
        current().caught.update(classes)

    def begin(self, outcomes: tuple[bool, ...], has_assigned: Callable[[], bool]) -> None:
        trace = current()
        self._outcomes, self._has_assigned = list(outcomes), has_assigned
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
        if not self._outcomes:
            raise Split(holds)
        return self._outcomes.pop(0)


class _Caught(Traced):
    def _refuse(self, *args: Any) -> Any:
        refuse("a caught error cannot be looked at when compiled; use its class alone")

    __getattr__ = __bool__ = __format__ = __str__ = __repr__ = _refuse  # type: ignore[assignment]


CAUGHT = _Caught()


def is_caught(kind: type) -> bool:
    """Whether an error of this class would be caught here."""
    attempt = current().attempt
    return attempt is not None and kind is not TraceError and attempt.catches(kind)
