"""Loops. One is recorded as a graph loop, and again if its variables turn out wider, unless the plan unrolls it."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from types import CellType
from typing import Any

from .. import _native as core
from .._errors import refuse, user_line
from .._trace import integers
from .._trace.containers import List, new_list
from .._trace.dispatch import RULES, Traced
from .._trace.faults import Unreachable, defer, require
from .._trace.objects import call
from .._trace.operands import elements
from .._trace.raw import UNKNOWN, assemble, parts
from .._trace.state import MAX_UNROLLED_TRIPS, MOST_UNROLLED_SCOPES, SHORT, Origins, Restart, Scope, Site, current
from .._trace.values import Int, Scalar, is_number, origins_of
from .branches import NORMAL, Body, Exit, not_, shared_variables, undo, unless, variables_of
from .choice import Choice
from .forms import DEAD, Form, Same, Union, join, loosened, opened
from .junction import Junction, Outcome, load, store
from .rows import Grid, Rows, item_of, iterated, rows_of
from .widening import Number

MAX_PASSES = 10


class _GraphLoop:
    """Its places are the live variables, two that say how it ended, and the containers that it is found to change."""

    def __init__(self, site: Site, assigned: list[CellType], live: dict[str, CellType], tells_stop: bool) -> None:
        self.site, self.depth, self.tells_stop = site, current().depth, tells_stop
        self.stopped, self.returned = CellType(False), CellType(False)
        self.assigned = assigned
        self.places: list[Any] = [*live.values(), self.stopped, self.returned, *shared_variables(live.values())]
        self.names = [*live, "", " "]

    def record(self, count: Int | None, test: Body | None, trip: Callable[[Int], Any], fresh: set[str]) -> Exit:
        """The variables in `fresh` are assigned before they are read, in a loop that surely makes a trip."""
        trace, depth = current(), self.depth
        self.origins: Origins = frozenset([self.site])
        hints = trace.plan.carried.setdefault(self.site, {})
        names = itertools.chain(self.names, itertools.repeat(None))
        before = [DEAD if name in fresh else load(place) for name, place in zip(names, self.places, strict=False)]
        forms: list[Form] = [Same(value) for value in before]
        for at, (name, value) in enumerate(zip(self.names, before, strict=False)):
            if name in hints or (name.strip() and is_number(value)):
                forms[at] = opened(forms[at], depth)
            if type(hints.get(name)) is Number and (is_number(value) or value is DEAD):
                forms[at] = join(forms[at], hints[name], depth)
        entry = Outcome(before, depth)
        junction = Junction(self._loosened(forms), [entry])

        for _ in range(MAX_PASSES):
            wider = self._pass(junction, entry, count, test, trip)
            if wider is None:
                return Exit(False, load(self.stopped), load(self.returned))
            junction = wider
            if any(type(form) is Union and len(form.options) > SHORT for form in junction.forms):
                break  # as for text that grows
            hints.update((n, f) for n, f in zip(self.names, junction.forms, strict=False) if type(f) is not Same)
        if not isinstance(count, int) or count > SHORT:
            for ragged in self._lists:
                RULES[List](ragged, ())
        trace.specialise(self.origins)
        refuse("a variable of this loop has a new type or length on every trip; keep it in a list or an array")

    def _loosened(self, forms: list[Form]) -> list[Form]:
        return [loosened(form, self.origins) for form in forms]

    def _pass(
        self, junction: Junction, entry: Outcome, count: Int | None, test: Body | None, trip: Callable[[Int], Any]
    ) -> Junction | None:
        """Records the loop, or gives the wider junction that it needs."""
        trace, depth = current(), self.depth
        initial, types, fixed = junction.tensors(entry), junction.types(), junction.fixed
        variables = [*self.assigned, *(place for place in self.places if type(place) is CellType)]
        before = [load(variable) for variable in variables]
        limit = integers.tensor(integers.MAX if count is None else count)
        loop = core.Loop()
        scope = Scope(loop, self.site, count if isinstance(count, int) else None)
        trace.scopes.append(scope)
        trace.loops.append(scope)
        try:
            writes = trace.live_writes  # making a list for a variable is one
            parameters = [loop.parameter(*its_type) for its_type in types]
            start = junction.values(iter(parameters), self.site, self.origins)
            for place, value in zip(self.places, start, strict=True):
                store(place, value)
            index = Scalar(loop.index(), True, self.origins, (0, self._last_trip(count)))
            status, outcome = self._trip(scope, index, test, trip, writes)

            found = [held for held, _ in scope.changed.values() if not any(held is place for place in self.places)]
            if outcome:
                _pool_buffers(entry.values, start, outcome.values)
                self._lists = _ragged(outcome.values, junction.forms, depth)
                outcome.values += map(load, found)
                outcome.hold(tuple(outcome.values[len(self.places) :]))
                forms = [*junction.forms, *(Same(scope.changed[id(held)][1]) for held in found)]
                tight = [*map(Same, entry.values), *forms[len(self.places) :]]
                forms = [join(old, Same(new), depth, True) for old, new in zip(forms, outcome.values, strict=True)]
                forms = self._loosened([join(f, t, depth, True) for f, t in zip(forms, tight, strict=True)])
                if found or forms != junction.forms:
                    links = None
                else:
                    links, cells, layouts = junction.links, junction.cells, junction.layouts()
                    junction = Junction(forms, [entry, outcome], links)
                    junction.cells = cells
                is_stable = links is not None and junction.links == links and junction.layouts() == layouts
                is_stable = is_stable and all(old or not new for old, new in zip(fixed, junction.fixed, strict=True))
            else:
                is_stable = True
            if is_stable:
                if outcome:
                    junction.inherit_leads()
                    outcome.settle(scope.linked)
                results = junction.tensors(outcome) if outcome else parameters
                carries = [(*c, UNKNOWN in c[1].shape) for c in zip(initial, parameters, results, strict=True)]
                written = list(scope.written) if outcome else []
                for cell in sorted(scope.stand_ins, key=lambda cell: cell not in written):
                    outside, inside = scope.stand_ins[cell]
                    columns = parts(outside), parts(inside), parts(cell.value if cell in written else inside)
                    carries += [(*carry, False) for carry in zip(*columns, strict=True)]
                running = not_(status.stops)
                tensors = iter(loop.finish(limit, carries, running.raw if isinstance(running, Scalar) else running))
        finally:
            trace.scopes.pop()
            trace.loops.pop()
            loop.close()
        undo(scope)
        for cell, (outside, _) in scope.stand_ins.items():
            cell.value, cell.loops_entered = outside, cell.loops_entered - 1
        for variable, value in zip(variables, before, strict=True):
            store(variable, value)

        if not is_stable:
            assert outcome
            self.places += found
            entry.values += map(load, found)
            entry.hold(tuple(entry.values), again=True)
            return Junction(forms, [entry, outcome], junction.links if links is not None else None)
        trace.scopes[-1].count(scope, scope.trips if status.stops is False else None)
        joined = [next(tensors) for _ in types]
        for cell in sorted(scope.stand_ins, key=lambda cell: cell not in written)[: len(written)]:
            cell.store(assemble(cell.dtype, tensors))
        for place, value in zip(self.places, junction.values(iter(joined), (*self.site, 0), self.origins), strict=True):
            store(place, value)
        if not outcome and test is None and integers.bounds(count)[0] > 0:
            raise Unreachable
        return None

    @staticmethod
    def _last_trip(count: Int | None) -> int:
        return max(min(2**62 if count is None else integers.bounds(count)[1], 2**62) - 1, 0)

    def _trip(
        self, scope: Scope, index: Scalar, test: Body | None, trip: Callable[[Int], Any], writes: object
    ) -> tuple[Exit, Outcome | None]:
        try:
            changes = [[*self._state(scope)[:-1], writes]]
            holds = test() if test else True
            changes.append(self._state(scope))
            if len(changes[0]) == len(changes[1]) and all(a is b for a, b in zip(*changes, strict=True)):
                assert scope.loop
                scope.loop.end_condition(holds.raw if isinstance(holds, Scalar) else holds)
                status = ending = trip(index) or NORMAL
            else:  # a condition that changes something is the start of the body
                live = [place for place in self.places if type(place) is CellType]
                ending = unless(not_(holds), NORMAL, lambda: trip(index), self.assigned, live)
                status = ending._replace(stops=ending.stops | not_(holds))
            store(self.stopped, ending.stops if self.tells_stop else False)
            store(self.returned, ending.returns)
            return status, Outcome([load(place) for place in self.places], self.depth)
        except (Exception, Unreachable) as error:
            defer(error)
            return NORMAL, None

    def _state(self, scope: Scope) -> list[Any]:
        variables = [*self.assigned, *(place for place in self.places if type(place) is CellType)]
        held = [load(container) for container, _ in scope.changed.values()]
        items = [item for each in held for item in (each.values() if type(each) is dict else each)]
        return [*map(load, variables), *(cell.value for cell in scope.written), *items, current().live_writes]


def _options(value: Any) -> list[Any]:
    return value.options if type(value) is Choice else [value]


def _pool_buffers(*stages: list[Any]) -> None:
    """A list that grows over many trips, and is then replaced by a short one, would be copied on each of them."""
    for before, start, end in zip(*(map(_options, values) for values in stages), strict=False):
        kept = [
            x
            for x in end
            if hasattr(type(x), "prepend") and any(x is y for y in start) and all(x is not y for y in before)
        ]
        others = [x for x in end if all(x is not y for y in (*start, *before))]
        if kept and others and all(type(x) is List for x in others) and kept[0].holds_numbers():
            current().pool([x.site for x in (*others, *before) if getattr(type(x), "append", None) and x.site])


def _ragged(values: list[Any], forms: list[Form], depth: int) -> list[List]:
    """The lists that a trip has made for variables whose lists have had several lengths."""
    held = [value for value, form in zip(values, forms, strict=True) if type(form) is Union]
    options = [option for value in held for option in _options(value)]
    return [option for option in options if type(option) is List and option._gyre_depth > depth]


def _unroll(trips: Iterator[Body], assigned: list[CellType], live: list[CellType]) -> Exit:
    trace, status = current(), NORMAL
    outer = trace.trips
    try:
        for number, trip in enumerate(trips):
            trace.trips = (*outer, number)
            _, stops, returns = unless(status.stops, status._replace(skips=True, stops=True), trip, assigned, live)
            status = Exit(False, stops, returns)
            if stops is True:
                break
    finally:
        trace.trips = outer
    return status


def _cannot_unroll(site: Site, origins: Origins) -> None:
    """Starts again with what the number of trips depends on known, or else with a graph loop."""
    plan = current().plan
    current().specialise(origins)
    plan.unrolled.discard(site)
    plan.rolled.add(site)
    raise Restart


def _for_parent(status: Exit, tells_stop: bool) -> Exit:
    return status if tells_stop else Exit(status.returns, status.returns, status.returns)


def _run(
    rows: Rows, body: Body, assigned: list[CellType], live: dict[str, CellType], fresh: set[str], tells: bool
) -> Exit:
    trace, count = current(), rows.count
    site = trace.site()
    if site in trace.plan.unrolled and not (isinstance(count, int) and count <= MAX_UNROLLED_TRIPS):
        _cannot_unroll(site, origins_of(count))
    if rows.unrolls and isinstance(count, Scalar) and count.high <= MAX_UNROLLED_TRIPS:  # as in a zip with a tuple

        def may_run(i: int) -> Any:
            return unless(i >= count, NORMAL, lambda: body(rows.at(i)), assigned, list(live.values()))

        return _unroll((functools.partial(may_run, i) for i in range(count.high)), assigned, list(live.values()))
    if rows.unrolls or site in trace.plan.unrolled or (isinstance(count, int) and count <= 1):
        if (count := int(count)) > MAX_UNROLLED_TRIPS:
            refuse(f"a loop over a tuple, list or dict unrolls, up to {MAX_UNROLLED_TRIPS} trips; use an array")
        trips = (lambda i=i: body(rows.at(i)) for i in range(count))
        return _unroll(trips, assigned, list(live.values()))
    trip = lambda i: body(rows.at(i))  # noqa: E731
    if type(rows) is Grid and len(rows.axes) > 1:
        first, rest = rows.axes[0], rows.axes[1:]

        def trip(i: Int) -> Exit:  # noqa: F811
            inner = Grid(rest, lambda items: rows.finish((first.at(i), *items)))
            _, stops, returns = _run(inner, body, assigned, live, fresh, True)
            return Exit(stops, stops, returns)

        count, fresh = first.count, fresh if integers.bounds(count)[0] > 0 else set()
    elif type(rows) is Grid:
        trip = lambda i: body(rows.finish((rows.axes[0].at(i),)))  # noqa: E731
    loop = _GraphLoop(site, assigned, live, tells)
    return loop.record(count, None, trip, fresh if integers.bounds(count)[0] > 0 else set())


def for_(
    iterable: Any, body: Body, assigned: Sequence[str], live: Sequence[str], needed: Sequence[str], tells_stop: bool
) -> Exit:
    """`needed` are the live variables whose values a trip may read or keep."""
    variables, kept = variables_of(body, assigned), dict(zip(live, variables_of(body, live), strict=True))
    iterable = iterated(iterable)
    if type(iterable) is Choice:
        return iterable.apply(
            lambda option: for_(option, body, assigned, live, needed, tells_stop), variables, list(kept.values())
        )
    if type(iterable) is Generator:
        return _for_parent(iterable.feed(body, list(kept.values())), tells_stop)
    fresh, plan, site = set(live) - set(needed), current().plan, current().site()
    if site in plan.open_ended and _is_list(iterable):
        index = CellType(0)

        def trip() -> Any:
            at = load(index)
            store(index, at + 1)
            return body(item_of(iterable, at))

        loop = _GraphLoop(site, [*variables, index], {**kept, "_gyre_index": index}, tells_stop)
        return _for_parent(
            loop.record(None, lambda: load(index) < call(len, iterable), lambda _: trip(), set()), tells_stop
        )
    rows = rows_of(iterable)
    sizes = [_size_of(source) for source in rows.sources]

    def checked(item: Any) -> Any:
        status = body(item)
        for source, size in zip(rows.sources, sizes, strict=True):
            if type(size) is Scalar:
                now, stops = elements(_size_of(source)), elements((status or NORMAL).stops)
                problem = "this loop changes the size of what it runs over; write it as a while loop"
                is_dict = hasattr(type(source), "is_hashed")
                error = (
                    RuntimeError("dictionary changed size during iteration")
                    if is_dict
                    else user_line().refusal(problem)
                )
                require(core.equal(now, size.raw) | stops, error)
            elif _size_of(source) != size and (status or NORMAL).stops is not True:
                if source is iterable and _is_list(source):
                    plan.open_ended.add(site)
                    raise Restart
                refuse("this loop changes the size of what it runs over; write it as a while loop")
        return status

    return _for_parent(_run(rows, checked, variables, kept, fresh, tells_stop), tells_stop)


def _is_list(value: Any) -> bool:
    return type(value) is List or isinstance(value, Traced) and getattr(value, "python_type", None) is list


def _size_of(source: Any) -> Any:
    """Anything that changes along with it, and that the trace knows if it can."""
    if isinstance(source, list | dict):
        return len(source)
    return source.changes() if hasattr(type(source), "changes") else 0


def each(iterable: Any, body: Body) -> Exit:
    """A loop of a comprehension. Stopping it stops those around it."""
    iterable = iterated(iterable)
    if type(iterable) is Choice:
        return iterable.apply(lambda option: each(option, body))
    if type(iterable) is Generator:
        stops = iterable.feed(body, []).stops
    else:
        rows = rows_of(iterable)
        trace, count = current(), rows.count
        is_short = not rows.unrolls and isinstance(count, int) and count <= SHORT
        site, scope = trace.site() if is_short else (), trace.scopes[-1]
        is_short &= site[1:] not in trace.plan.heavy
        rows.unrolls, size = rows.unrolls or is_short, scope.size

        def watched(item: Any) -> Any:
            if scope.size - size > MOST_UNROLLED_SCOPES:
                trace.plan.heavy.add(site[1:])
                raise Restart
            return body(item)

        stops = _run(rows, watched if is_short else body, [], {}, set(), True).stops
    return Exit(stops, stops, False)


def collect(produce: Callable[[Body], Any]) -> Any:
    """A list of the items that are handed to a consumer."""
    items = new_list(())
    produce(items.append)
    return items


class Generator(Traced):
    """It is turned inside out: the body of the loop over it runs wherever it yields."""

    def __init__(self, produce: Callable[[Body], Any]) -> None:
        self._produce, self._loops, self._is_used = produce, len(current().loops), False

    def feed(self, body: Body, live: list[CellType]) -> Exit:
        """Meanwhile the generator's branches and loops carry the variables of the body."""
        if self._is_used or len(current().loops) > self._loops:
            refuse("this generator is used more than once; loop over it once, or make a list of it")
        self._is_used, scope = True, current().scopes[-1]
        stopped, returned = CellType(False), CellType(False)

        def take(item: Any) -> Exit:
            status = body(item) or NORMAL
            store(stopped, status.stops)
            store(returned, status.returns)
            return status

        outer, scope.shared = scope.shared, [*scope.shared, *live, stopped, returned]
        try:
            self._produce(take)
        finally:
            scope.shared = outer
        return Exit(False, load(stopped), load(returned))

    def __iter__(self) -> Iterator[Any]:
        return iter(collect(lambda add: self.feed(add, [])))

    def __getattr__(self, name: str) -> Any:
        if name in ("send", "throw", "close", "__next__"):
            refuse(f"a generator's .{name} cannot be compiled; loop over it")
        raise AttributeError(name)


def while_(test: Body, body: Body, assigned: Sequence[str], live: Sequence[str], tells_stop: bool) -> Exit:
    trace = current()
    site, variables, kept = trace.site(), variables_of(body, assigned), variables_of(body, live)
    if site not in trace.plan.unrolled:
        loop = _GraphLoop(site, variables, dict(zip(live, kept, strict=True)), tells_stop)
        return _for_parent(loop.record(None, test, lambda _: body(), set()), tells_stop)

    ended: list[bool] = []

    def trip() -> Any:
        holds = test()
        if isinstance(holds, Scalar):
            _cannot_unroll(site, holds.origins)
        return body() if holds else ended.append(True)

    def trips() -> Iterator[Body]:
        for _ in range(MAX_UNROLLED_TRIPS):
            yield trip
            if ended:
                return
        _cannot_unroll(site, None)

    return _for_parent(_unroll(trips(), variables, kept), tells_stop)
