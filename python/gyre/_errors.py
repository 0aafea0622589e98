"""Refusals, and the user's lines that they name."""

import linecache
import os
import sys
from types import FrameType
from typing import NamedTuple, NoReturn

PACKAGE = os.path.dirname(__file__) + os.sep


class TraceError(Exception):
    """Code that Gyre cannot compile faithfully. The message names the line, and says what to write instead."""

    __module__ = "gyre"


class Line(NamedTuple):
    """A line of the user's code."""

    file: str
    number: int
    function: str = "<compiled>"

    def refusal(self, problem: str) -> TraceError:
        text = linecache.getline(self.file, self.number).strip()
        return TraceError(f"{self.file}:{self.number}: {problem}" + (f"\n    {text}" if text else ""))


def line_of(frame: FrameType, number: int | None = None) -> Line:
    return Line(frame.f_code.co_filename, number or frame.f_lineno, frame.f_code.co_name)


def user_line() -> Line:
    """The innermost line on the stack that is not Gyre's own."""
    frame = sys._getframe()
    while frame.f_back and frame.f_code.co_filename.startswith(PACKAGE):
        frame = frame.f_back
    return line_of(frame)


def refuse(problem: str) -> NoReturn:
    raise user_line().refusal(problem)
