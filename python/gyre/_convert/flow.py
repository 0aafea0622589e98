"""The control flow of a function, and which variables are live across it."""

from __future__ import annotations

import ast
from collections.abc import Iterable
from typing import Any, NamedTuple

Names = frozenset[str]
NOTHING: Names = frozenset()


class Live(NamedTuple):
    """The variables that are live wherever a statement may go next."""

    after: Names
    on_break: Names = NOTHING
    on_continue: Names = NOTHING


class Step:
    """A statement with converted expressions. `kind` is plain, raise, break, continue, return, if, finally or loop."""

    def __init__(self, kind: str, node: Any, loads: Iterable[str] = (), stores: Iterable[str] = ()) -> None:
        self.kind, self.node, self.loads, self.stores = kind, node, frozenset(loads), frozenset(stores)
        self.head: Any = None  # the test or the iterable
        self.body: list[Step] = []
        self.orelse: list[Step] = []
        self.assigned = self.stores
        self.exits = frozenset([kind]) & {"break", "continue", "return"}
        self.ends = kind != "plain"  # it never goes on to the next statement

    def with_blocks(self, body: list[Step], orelse: list[Step]) -> Step:
        self.body, self.orelse = body, orelse
        self.assigned = assigned(body) | assigned(orelse) | (self.stores if self.kind == "loop" else NOTHING)
        if self.kind == "finally":
            self.exits, self.ends = exits(body), ends(body) or ends(orelse)
        elif self.kind == "if":
            self.exits, self.ends = exits(body) | exits(orelse), ends(body) and ends(orelse)
        else:
            is_endless = isinstance(self.node, ast.While) and getattr(self.node.test, "value", None) is True
            self.exits = (exits(body) & {"return"}) | exits(orelse)
            self.ends = (is_endless or ends(orelse)) and "break" not in exits(body)
        return self

    def live_before(self, live: Live) -> Names:
        if self.kind == "loop":
            return self.live_at_head(live) | self.loads
        if self.kind in ("if", "finally"):
            later = live_before(self.body, live) | live_before(self.orelse, live)
        else:
            later = {"plain": live.after, "break": live.on_break, "continue": live.on_continue}.get(self.kind, NOTHING)
        return (later - self.stores) | self.loads

    def live_at_head(self, live: Live) -> Names:
        """Of a loop: before each trip. One pass is enough, since a second would find only what the first did."""
        leaving = live_before(self.orelse, live)
        in_trip = live_before(self.body, Live(leaving, live.after, leaving)) - self.stores
        return leaving | in_trip | (self.loads if isinstance(self.node, ast.While) else NOTHING)

    def live_after(self, live: Live) -> Names:
        """Wherever it may go next."""
        jumps = {"break": live.on_break, "continue": live.on_continue}
        return (NOTHING if self.ends else live.after).union(*(jumps.get(kind, NOTHING) for kind in self.exits))


def assigned(block: list[Step]) -> Names:
    return NOTHING.union(*(step.assigned for step in block))


def exits(block: list[Step]) -> Names:
    return NOTHING.union(*(step.exits for step in block))


def ends(block: list[Step]) -> bool:
    return bool(block) and block[-1].ends


def live_before(block: list[Step], live: Live) -> Names:
    for step in reversed(block):
        live = Live(step.live_before(live), live.on_break, live.on_continue)
    return live.after


def straighten(block: list[Step]) -> list[Step]:
    """Drops what cannot be reached, and moves what follows `if ...: break` into its `else`, where it needs no flag."""
    for position, step in enumerate(block):
        rest = block[position + 1 :]
        if step.ends:
            return block[: position + 1]
        if step.kind == "if" and rest:
            if ends(step.body) and exits(step.body):
                return [*block[:position], step.with_blocks(step.body, straighten(step.orelse + rest))]
            if ends(step.orelse) and exits(step.orelse):
                return [*block[:position], step.with_blocks(straighten(step.body + rest), step.orelse)]
    return block
