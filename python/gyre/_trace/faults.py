"""Exceptions that the compiled program raises. Each is a numbered check in the graph."""

from __future__ import annotations

import dis
import re
import sys
from types import TracebackType
from typing import Any, NamedTuple

import numpy as np

from .. import _native as core
from .._errors import PACKAGE, Line, TraceError, line_of, user_line
from .._native import Tensor
from .attempts import UNCAUGHT, UNFINISHED, is_caught
from .state import current

_RAISE = dis.opmap["RAISE_VARARGS"]


class Unreachable(BaseException):
    """Every path to here has already raised."""


class Fault(NamedTuple):
    error: BaseException | None  # None if the program's last message makes it
    lines: tuple[Line, ...]


def _frames(error: BaseException) -> list[TracebackType]:
    entries, entry = [], error.__traceback__
    while entry:
        entries.append(entry)
        entry = entry.tb_next
    return entries


def _lines(error: BaseException | None) -> tuple[Line, ...]:
    """How the trace got here, and from here to the error."""
    frames: list[tuple[Any, int]] = []
    frame: Any = sys._getframe()
    while (code := frame.f_code).co_name != "_run_traced":
        if not code.co_filename.startswith(PACKAGE):
            frames.append((frame, frame.f_lineno))
        frame = frame.f_back
    frames.reverse()
    return _user_lines(frames + [(entry.tb_frame, entry.tb_lineno) for entry in (_frames(error) if error else ())])


def _user_lines(frames: list[tuple[Any, int]]) -> tuple[Line, ...]:
    """Outermost first, less the calls that stand for loops and branches."""
    lines: list[Line] = []
    for frame, number in frames:
        line = line_of(frame, number)
        if line.function.startswith("_gyre_") and lines and not line.file.startswith(PACKAGE):
            lines[-1] = lines[-1]._replace(number=number)
        elif "_gyre_" in frame.f_globals and not line.file.startswith(PACKAGE):
            lines.append(line)
    return tuple(lines)


def require(holds: Tensor, error: BaseException | None) -> None:
    """Makes the program raise the error unless the condition holds everywhere. A saved model cannot, and goes on."""
    if error and is_caught(type(error)) and (passes := current().attempt.outcome_of(holds)) is not None:
        if not passes:
            raise error
    elif not current().inputs.is_saved:
        _check(holds, error)


def fail(error: BaseException | None) -> None:
    """Makes the program raise the error if it gets here."""
    _check(core.constant(np.False_), error)


def _check(holds: Tensor, error: BaseException | None) -> None:
    trace, lines = current(), _lines(error)
    if error and is_caught(type(error)):
        trace.attempt.guard_callees()
        error = (lines or [user_line()])[-1].refusal(UNCAUGHT)
    elif trace.cleanups and not isinstance(error, TraceError):
        error = (lines or [user_line()])[-1].refusal(UNFINISHED)
    trace.faults.append(Fault(error, lines))
    core.check(holds, f"[{len(trace.faults) - 1}] {type(error).__name__ if error else 'raise'}")
    if error:
        error.__traceback__ = None


def require_compilable(holds: Tensor, problem: str) -> None:
    """A refusal that depends on run-time values."""
    require(holds, user_line().refusal(problem))


def defer(error: BaseException) -> None:
    """Turns what was raised while tracing a path into what the program raises if it takes that path."""
    if not isinstance(error, Unreachable):
        fail(as_users(error))


def as_users(error: BaseException) -> BaseException:
    """What plain Python would have raised. Raises a refusal if the error is Gyre's own."""
    last = _frames(error)[-1]
    code = last.tb_frame.f_code
    is_gap = (
        code.co_filename.startswith(PACKAGE) and code.co_name != "on_host" and code.co_code[last.tb_lasti] != _RAISE
    )
    is_gap &= isinstance(error, TypeError | AttributeError | KeyError | NameError | AssertionError)
    if is_gap or isinstance(error, core.Unsupported | RecursionError | MemoryError):
        problem = re.sub(r"^[\w.<>]+\(\) got an unexpected keyword argument", "it cannot honour", str(error))
        remedy = "Leave that out, or compute it outside the jitted function"
        raise (_lines(error) or [user_line()])[-1].refusal(f"Gyre cannot compile this: {problem}. {remedy}") from error
    if isinstance(error, TraceError):
        raise error
    if type(error) is NameError and "free variable" in str(error):  # locals are free in the bodies of loops
        local = UnboundLocalError(f"cannot access local variable '{error.name}' where it has no value")
        error = local.with_traceback(error.__traceback__)
    return error


def _with_lines(error: BaseException, lines: tuple[Line, ...]) -> BaseException:
    entry = None
    for line in reversed(lines):
        code = (lambda: sys._getframe()).__code__.replace(
            co_filename=line.file, co_name=line.function, co_firstlineno=line.number
        )
        entry = TracebackType(entry, eval(code, {"sys": sys}), -1, line.number)
    return error.with_traceback(entry)


def without_own_frames(error: BaseException) -> BaseException:
    return _with_lines(error, _user_lines([(entry.tb_frame, entry.tb_lineno) for entry in _frames(error)]))


def number_of(error: Exception) -> int | None:
    """Which of the trace's faults an error of the compiled program is. The core has others of its own."""
    numbered = re.match(r"check failed: \[(\d+)\]", str(error)) if isinstance(error, core.CheckError) else None
    return int(numbered[1]) if numbered else None


def explain(error: Exception, faults: list[Fault], caught: set[Any], last_message: Any) -> BaseException:
    """The Python exception for an error of the compiled program, with the user's line in its traceback."""
    text = str(error)
    if (number := number_of(error)) is not None:
        original, lines = faults[number]
        if original is None:
            return _with_lines(last_message, lines)
        fresh = type(original).__new__(type(original), *original.args)
        fresh.args = original.args
        vars(fresh).update(vars(original))
        return _with_lines(fresh, lines)
    place = re.search(r" \((?:in loop '.*', )?at (.+):(\d+)\)$", text)
    if not place:
        return error
    kind = np.linalg.LinAlgError if isinstance(error, core.CheckError) else type(error)  # the core checks no more
    message = text[: place.start()].partition(": ")[2]
    if kind is ZeroDivisionError:
        message = "integer division or modulo by zero"
    line = Line(place[1], int(place[2]))
    return _with_lines(line.refusal(UNCAUGHT) if issubclass(kind, tuple(caught)) else kind(message), (line,))
