"""Branches, and the exits that pass through them."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from types import CellType
from typing import Any, NamedTuple

from .. import _native as core
from .._convert.nodes import RESULT
from .._errors import refuse
from .._trace.attempts import Attempt, Split
from .._trace.cells import Cell
from .._trace.containers import contents, refill
from .._trace.dispatch import on_host, rule
from .._trace.faults import Unreachable, as_users, defer
from .._trace.objects import Object, attribute, call
from .._trace.raw import BOOL, UNKNOWN, Raw, assemble, cast, each, parts
from .._trace.state import Scope, current
from .._trace.values import Array, Scalar
from .choice import Choice
from .forms import DEAD, Same, arrived, join
from .junction import Junction, Outcome, load, store

MAX_NESTING = 48
Body = Callable[..., Any]


class Exit(NamedTuple):
    """How a block ended. Each flag, plain or traced, implies the one before it."""

    skips: Any  # the rest of the trip
    stops: Any  # the loop
    returns: Any


NORMAL, CONTINUE = Exit(False, False, False), Exit(True, False, False)
BREAK, RETURN = Exit(True, True, False), Exit(True, True, True)


def truth(value: Any) -> Any:
    """A bool, plain or traced."""
    if type(value) is Scalar:
        if value.dtype.kind in "iu" and not value.low <= 0 <= value.high:
            return True
        return value if value.weak and value.dtype == BOOL else Scalar(cast(value.raw, BOOL), True, value.origins)
    if type(value) is Array:
        if any(size not in (1, UNKNOWN) for size in value.dims):
            raise ValueError("The truth value of an array with other than one element is ambiguous. Use any or all")
        return truth(Scalar(each(core.reshape, value.read(), [])))
    if type(value) is Attempt:
        return value
    if type(value) is Choice:
        return value.apply(truth)
    if type(value) is Object and hasattr(value._gyre_class, "__bool__"):
        return truth(call(attribute(value, "__bool__")))
    if type(value) is Object and not hasattr(value._gyre_class, "__len__"):
        return True
    is_sized = type(value) is Object or hasattr(type(value), "length")
    return truth(call(len, value)) if is_sized else on_host(bool, value)


def not_(value: bool | Scalar) -> bool | Scalar:
    return Scalar(~value.raw, True, value.origins) if isinstance(value, Scalar) else not value


def variables_of(body: Any, names: Sequence[str]) -> list[CellType]:
    cells = dict(zip(body.__code__.co_freevars, body.__closure__, strict=True)) if names else {}
    return [cells[name] for name in names]


def shared_variables(besides: Iterable[CellType] = ()) -> list[CellType]:
    shared = {id(cell): cell for scope in current().scopes for cell in scope.shared}
    for cell in besides if shared else ():
        shared.pop(id(cell), None)
    return list(shared.values())


class _Arm:
    """Traces one arm, notes what it did, and undoes that."""

    def __init__(self, body: Body, assigned: list[CellType], live: list[CellType]) -> None:
        trace, scope = current(), Scope()
        depth, before = trace.depth, [load(variable) for variable in assigned]
        self.outcome: Outcome | None = None
        trace.scopes.append(scope)
        try:
            value = body()
            self.changed = {key: contents(container) for key, (container, _) in scope.changed.items()}
            outcome = Outcome([value, *map(load, live)], depth)
            outcome.hold(tuple(self.changed.values()))
            outcome.settle(scope.linked)
            self.outcome, self.written = outcome, {cell: cell.value for cell in scope.written}
        except (Exception, Unreachable) as error:
            defer(error)
        finally:
            trace.scopes.pop()
        self.containers = {key: container for key, (container, _) in scope.changed.items()}
        trace.scopes[-1].count(scope, None)
        undo(scope)
        for variable, value in zip(assigned, before, strict=True):
            store(variable, value)


@contextlib.contextmanager
def as_written(written: dict[Cell, Raw]) -> Iterator[None]:
    """Puts cells back as an arm left them, for a while."""
    before = {cell: cell.value for cell in written}
    for cell, value in written.items():
        cell.value = value
    yield
    for cell, value in before.items():
        cell.value = value


def undo(scope: Scope) -> None:
    for cell in scope.linked:
        cell.unlink()
    for cell, value in scope.written.items():
        cell.value = value
    for container, before in scope.changed.values():
        refill(container, before)


@rule(Choice)
def branch(test: Scalar, then: Body, orelse: Body, assigned: Sequence[Any] = (), live: Sequence[Any] = ()) -> Any:
    """Records both arms, and gives what they return. Of the variables that they assign, only the live are joined."""
    trace = current()
    if trace.depth >= MAX_NESTING:
        trace.specialise(test.origins)
        why = f". It cannot run on a stack either: {trace.plan.no_stack}" if trace.plan.no_stack else ""
        refuse(f"branches nest too deeply, as in a recursion that only run-time values end; write it as a loop{why}")
    shared = shared_variables(besides=live)
    assigned, live, depth = [*assigned, *shared], [*live, *shared], trace.depth
    recorder = core.Branch()
    try:
        arms = {}
        for position, body in ((1, then), (0, orelse)):
            recorder.enter(position)
            arms[position] = _Arm(body, assigned, live)
        alive = {position: arm for position, arm in arms.items() if arm.outcome}
        if not alive:
            recorder.finish(test.raw, [], [])
            raise Unreachable

        containers = {key: held for arm in alive.values() for key, held in arm.containers.items()}
        cells = list({cell: None for arm in alive.values() for cell in arm.written})
        before = [DEAD, *map(load, live), *map(load, containers.values())]
        outcomes = {}
        for position, arm in alive.items():
            assert arm.outcome
            recorder.enter(position)
            outcomes[position] = arm.outcome
            arm.outcome.values += [arm.changed.get(key) or load(held) for key, held in containers.items()]
            with as_written(arm.written):
                arm.outcome.hold(tuple(arm.outcome.values[1 + len(live) :]), again=True)
        columns = zip(before, *(outcome.values for outcome in outcomes.values()), strict=True)
        forms = [_form_of(*column, depth=depth) for column in columns]
        junction = Junction(forms, list(outcomes.values()))

        results: dict[int, list[core.Tensor]] = {}
        for position in arms:
            recorder.enter(position)
            written = alive[position].written if position in alive else {}
            results[position] = junction.tensors(outcomes.get(position) or Outcome([DEAD] * len(forms), depth))
            results[position] += [part for cell in cells for part in parts(written.get(cell, cell.value))]
        tensors = iter(recorder.finish(test.raw, results[0], results[1]))
    finally:
        recorder.close()

    joined = [next(tensors) for _ in junction.types()]
    for cell in cells:
        cell.store(assemble(cell.dtype, tensors))
    value, *values = junction.values(iter(joined), trace.site() if junction.has_arrays else (), test.origins)
    for place, new in zip([*live, *containers.values()], values, strict=True):
        store(place, new)
    return value


def _form_of(before: Any, first: Any, second: Any = DEAD, *, depth: int) -> Any:
    if second is DEAD and (first is before or first is None or first is NORMAL):
        return Same(first)
    if second is DEAD and type(first) is Exit and all(type(flag) is bool for flag in first):
        return Same(first)
    return join(Same(first), Same(second), depth)


def select(test: bool | Scalar, then: Body, orelse: Body) -> Any:
    return branch(test, then, orelse) if isinstance(test, Scalar) else then() if test else orelse()


def if_(test: Any, then: Body, orelse: Body | None, assigned: Sequence[str], live: Sequence[str]) -> Any:
    if not isinstance(test, Scalar | Attempt):
        return then() if test else orelse() if orelse else None
    arms = (lambda: then() or NORMAL), (lambda: (orelse and orelse()) or NORMAL)
    record: Any = _attempt if type(test) is Attempt else branch
    return record(test, *arms, variables_of(then, assigned), variables_of(then, live))


def _attempt(attempt: Any, body: Body, fails: Body, assigned: Any, live: Any, outcomes: tuple[bool, ...] = ()) -> Any:
    trace, variables = current(), [*assigned, *shared_variables()]
    before = list(map(load, variables))
    attempt.begin(outcomes, lambda: any(load(v) is not old for v, old in zip(variables, before, strict=True)))
    trace.attempt = attempt
    try:
        return body()
    except Split as split:
        holds = core.all(split.holds, range(len(split.holds.shape)), False) if split.holds.shape else split.holds
    except Exception as error:
        trace.handler = attempt.handler_of(type(as_users(error)))
        if not trace.handler:
            raise
        return fails()
    finally:
        trace.attempt = attempt.outer
    passes, raises = (
        functools.partial(_attempt, attempt, body, fails, assigned, live, (*outcomes, o)) for o in (True, False)
    )
    return branch(Scalar(holds, True), passes, raises, assigned, live)


def finally_(body: Body, final: Body) -> Any:
    """An error in the body would skip the final block, so it becomes a refusal."""
    trace = current()
    outer, trace.attempt = trace.attempt, None
    trace.cleanups += 1
    trace.caught.add(Exception)
    try:
        status = body()
    except Exception as error:
        defer(error)
        raise Unreachable from None
    finally:
        trace.cleanups, trace.attempt = trace.cleanups - 1, outer
    if status and status.returns is not False:
        arrived(load(variables_of(body, [RESULT])[0]))
    final()
    return status


def unless(skips: Any, skipped: Exit, body: Body, assigned: Sequence[Any], live: Sequence[Any]) -> Exit:
    if not isinstance(skips, Scalar):
        return skipped if skips else body() or NORMAL
    return branch(skips, lambda: skipped, lambda: body() or NORMAL, assigned, live)


def then(status: Exit | None, rest: Body, assigned: Sequence[str], live: Sequence[str]) -> Exit:
    """Runs the rest of a block, unless the statement before it has jumped."""
    skips, stops, returns = status or NORMAL
    skipped = Exit(True, _given(stops, skips), _given(returns, skips))
    return unless(skips, skipped, rest, variables_of(rest, assigned), variables_of(rest, live))


def _given(flag: Any, holds: Any) -> Any:
    return True if isinstance(flag, Scalar) and isinstance(holds, Scalar) and flag.raw is holds.raw else flag


def otherwise(status: Exit, orelse: Body, assigned: Sequence[str], live: Sequence[str]) -> Exit:
    """Runs the `else` of a loop, whose status says whether it was stopped."""
    stopped = Exit(status.returns, status.returns, status.returns)
    return unless(status.stops, stopped, orelse, variables_of(orelse, assigned), variables_of(orelse, live))
