"""The trace that a thread is recording.

A trace is optimistic: numbers are run-time values, loops are graph loops, and lists keep their length. Where that
turns out not to hold, the reason goes into the `Plan`, and the function is traced again.
"""

from __future__ import annotations

import sys
import threading
from collections.abc import Hashable
from typing import TYPE_CHECKING, Any, NoReturn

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
MOST_UNROLLED_SCOPES = 100  # which take about 50 ms to compile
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
        self.heavy: set[Site] = set()  # short loops of comprehensions that are too much code to unroll; for any trip
        self.rolled: set[Site] = set()  # loops that cannot be unrolled
        self.carried: dict[Site, dict[str, Any]] = {}  # a head start on the forms of each loop's variables
        self.leaders: set[Site] = set()  # see Cell
        self.grown: dict[Site, Any] = {}  # the form of the elements of each list that lives at run time
        self.habits: dict[Site, list[Any]] = {}  # the first forms of those that one piece of code has made
        self.guessed: dict[Site, bool] = {}  # lists that are taken to follow a habit, or have been seen not to
        self.ungrown: set[Site] = set()  # lists that cannot
        self.uneven: dict[Site, Any] = {}  # the form of the items of each list whose arrays differ in shape
        self.of_lists: set[Site] = set()  # those whose items are lists, or hold some
        self.nested: set[Site] = set()  # lists whose items are lists in a pool; for any trip
        self.pools: dict[Site, Any] = {}  # the pool that each of those lives in: its region, and one of its sites
        self.open_ended: set[Site] = set()  # for loops whose lists change their lengths
        self.deletes = False  # whether any dict that lives at run time loses a key
        self.tables: set[Site] = set()  # dicts that live at run time
        self.shrunk: set[Site] = set()
        self.varying: set[Site] = set()  # lists that grow in a loop that also reads them whole
        self.assigned: dict[int, dict[str, None]] = {}  # the attributes that are set on each object from outside
        self.optional: dict[type, set[str]] = {}  # the attributes that objects of each class gain on some paths only
        self.guarded: set[Any] = set()  # functions that return the errors which their callers catch
        self.stacked: dict[Any, bool] = {}  # whether each recursive function runs on a stack
        self.shapes: dict[Site, int] = {}  # how many kinds of frame each such stack has
        self.no_stack = ""  # why one could not
        self.locates = False  # whether arrays carry their addresses


class Scope:
    """The function's body, an arm of a branch, or a trip of a loop."""

    def __init__(self, loop: Loop | None = None, site: Site = (), trips: int | None = None) -> None:
        self.loop, self.site, self.trips = loop, site, trips
        self.size = 1  # how many scopes have been traced in it so far
        self.stand_ins: dict[Cell, tuple[Raw, Raw]] = {}  # of a loop: an outer cell's value before it, and within it
        self.written: dict[Cell, Raw] = {}  # outer cells, with their values before
        self.changed: dict[int, tuple[Any, Any]] = {}  # outer containers by id, with their contents before
        self.linked: list[Cell] = []  # cells made here that may be the same memory as others
        self.shared: list[Any] = []  # variables made here that inner functions assign
        self.appended: dict[Cell, int | None] = {}  # what each grown list gains here, if that is fixed; by its cell
        self.made: dict[Site, int] = {}  # how many containers each site has made here

    def count(self, inner: Scope, times: int | None) -> None:
        """Takes in a scope that has ended, and that runs so many times, if that is fixed."""
        self.size += inner.size
        for items, count in inner.appended.items():
            before = self.appended.get(items, 0)
            self.appended[items] = None if before is None or count is None or times is None else before + count * times


class Trace:
    def __init__(self, plan: Plan, inputs: Any, is_ordered: bool) -> None:
        self.plan, self.inputs, self.is_ordered = plan, inputs, is_ordered
        self.scopes = [Scope()]
        self.loops: list[Scope] = []
        self.trips: tuple[int, ...] = ()
        self.merging: tuple[int, ...] = ()  # which variables of junctions are being merged
        self.faults: list[Any] = []
        self.messages: list[Any] = []
        self.cells_made = self.sites_named = 0
        self.region: Site = ()  # of the innermost transform
        self.pools: dict[Any, Any] = {}
        self.closures: dict[Any, list[Any]] = {}  # over the variables of each comprehension
        self.attempt: Any = None  # the innermost statement under a try
        self.caught: set[Any] = set()  # the classes of all handlers
        self.handler = 0
        self.cleanups = 0  # how many tries with a finally are open
        self.stacks: list[Any] = []  # of the recursive functions that are open
        self.live_writes = object()  # replaced at each write to a LiveCell

    @property
    def depth(self) -> int:
        return len(self.scopes) - 1

    def site(self) -> Site:
        self.sites_named += 1
        path: list[Hashable] = [self.trips, self.merging]
        frame: Any = sys._getframe(1)
        while frame.f_code.co_name != "_run_traced":
            file = frame.f_code.co_filename
            if "_gyre_" in frame.f_globals or not file.startswith(PACKAGE) or file.startswith(_RULES):
                path += (id(frame.f_code), frame.f_lasti)
            frame = frame.f_back
        return tuple(path)

    def new_site(self, where: Site = ()) -> Site:
        """Of a container. One call may make several, which are counted unless it says where each goes."""
        site, made = self.site(), self.scopes[-1].made
        made[site] = made.get(site, 0) + 1
        return (*site, where or made[site])

    def pool(self, sites: list[Site]) -> None:
        """Starts again with the lists of these sites in pools. Returns only if they already are."""
        if new := [site[1:] for site in sites if site[1:] not in self.plan.pools]:
            self.plan.pools |= {site: (self.region, site) for site in new}
            self.forget_forms()

    def forget_forms(self) -> NoReturn:
        """Starts again, since the lists within lists now have another form."""
        self.plan.grown = {site: form for site, form in self.plan.grown.items() if site not in self.plan.of_lists}
        raise Restart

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
