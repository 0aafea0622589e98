"""The trace that a thread is recording.

A trace is optimistic: numbers are run-time values, loops are graph loops, and lists keep their length. Where that
turns out not to hold, the reason goes into the `Plan`, and the function is traced again.
"""

from __future__ import annotations

import sys
import threading
from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

from .._errors import PACKAGE, TraceError

if TYPE_CHECKING:
    from .._native import Loop
    from .cells import Cell
    from .raw import Raw

# Names a construct from one attempt to the next: the calls that led to it, and the unrolled trips that it is in.
Site = tuple[Hashable, ...]
# What a number is computed from: inputs (by position) and loops (by site). None if the contents of arrays count too.
Origins = frozenset[int | Site] | None

MAX_UNROLLED_TRIPS = 1000
SHORT = 32  # so many trips are unrolled, and so many numbers of a list passed one by one, without more ado
_RULES = PACKAGE + "_rules"  # one rule may make several lists and loops


class Restart(BaseException):
    """The plan has changed."""


class Plan:
    """What earlier attempts at a trace have learnt."""

    def __init__(self, pins_bounds: bool) -> None:
        self.pinned: set[int] = set()  # inputs whose values are compiled in
        self.pins_bounds = pins_bounds  # whether the bounds of a slice are reason enough for that
        self.pinned_bounds: set[int] = set()
        self.unrolled: set[Site] = set()
        self.rolled: set[Site] = set()  # loops that cannot be unrolled
        self.carried: dict[Site, dict[str, Any]] = {}  # a head start on the forms of each loop's variables
        self.leaders: set[Site] = set()  # see Cell
        self.grown: dict[Site, Any] = {}  # the form of the elements of each list that lives at run time
        self.ungrown: set[Site] = set()  # lists that cannot
        self.tables: set[Site] = set()  # dicts that live at run time
        self.shrunk: set[Site] = set()
        self.assigned: dict[int, dict[str, None]] = {}  # the attributes that are set on each object from outside
        self.locates = False  # whether arrays carry their addresses


class Scope:
    """The function's body, an arm of a branch, or a trip of a loop."""

    def __init__(self, loop: Loop | None = None, site: Site = (), trips: int | None = None) -> None:
        self.loop, self.site, self.trips = loop, site, trips
        self.stand_ins: dict[Cell, tuple[Raw, Raw]] = {}  # of a loop: an outer cell's value before it, and within it
        self.written: dict[Cell, Raw] = {}  # outer cells, with their values before
        self.changed: dict[int, tuple[Any, Any]] = {}  # outer containers by id, with their contents before
        self.linked: list[Cell] = []  # cells made here that may be the same memory as others
        self.shared: list[Any] = []  # variables made here that inner functions assign


class Trace:
    def __init__(self, plan: Plan, inputs: Any, is_ordered: bool) -> None:
        self.plan, self.inputs, self.is_ordered = plan, inputs, is_ordered
        self.scopes = [Scope()]
        self.loops: list[Scope] = []
        self.trips: tuple[int, ...] = ()
        self.faults: list[Any] = []
        self.messages: list[Any] = []
        self.cells_made = 0
        self.attempt: Any = None  # the innermost statement under a try
        self.caught: set[Any] = set()  # the classes of all handlers
        self.handler = 0
        self.live_writes = object()  # replaced at each write to a LiveCell

    @property
    def depth(self) -> int:
        return len(self.scopes) - 1

    def site(self) -> Site:
        path: list[Hashable] = [self.trips]
        frame: Any = sys._getframe(1)
        while frame.f_code.co_name != "_run_traced":
            file = frame.f_code.co_filename
            if "_gyre_" in frame.f_globals or not file.startswith(PACKAGE) or file.startswith(_RULES):
                path += (id(frame.f_code), frame.f_lasti)
            frame = frame.f_back
        return tuple(path)

    def specialise(self, origins: Origins) -> None:
        """Starts again with a number of these origins known on the host. Returns only if that cannot be."""
        if origins and origins.isdisjoint(self.plan.rolled):
            inputs = {origin for origin in origins if isinstance(origin, int)}
            loops = {origin for origin in origins if not isinstance(origin, int)}
            if not (inputs <= self.plan.pinned and loops <= self.plan.unrolled):
                self.plan.pinned |= inputs
                self.plan.unrolled |= loops
                raise Restart


class _Thread(threading.local):
    trace: Trace | None = None


thread = _Thread()


def current() -> Trace:
    if thread.trace is None:
        raise TraceError("a traced value is used outside the jitted function that made it; return it from there")
    return thread.trace


def either(first: Origins, second: Origins) -> Origins:
    return None if first is None or second is None else first | second


def only_inputs(origins: Origins) -> bool:
    return origins is not None and all(isinstance(origin, int) for origin in origins)
