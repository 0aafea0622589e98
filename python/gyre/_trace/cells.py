"""Mutable memory above a pure graph. A cell holds the current value of one array's whole base.

Branches and loops carry the cells that they write. A loop gives each outer cell a stand-in when it first meets it, so
one pass over the body is enough.

Where paths that bind a variable to different arrays join, the variable gets a new cell, which is *linked* to every
cell that may be the same memory. A link holds a boolean of the graph that says whether it is, or None where the two
may overlap in part. A write keeps linked cells right in one of three ways:

- A newer cell is updated at once. That is dead code unless it is read again.
- Older cells are not touched. The written cell *leads* from then on: whoever reads them consults it. So a loop that
  swaps two buffers copies neither.
- A cell that may overlap in part is spoilt, and any later use of it is refused.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .._errors import refuse, user_line
from .._native import Tensor, Variable
from .raw import Raw, assemble, choose, made, parts
from .state import Restart, Site, current

Link = Tensor | bool | None


class Cell:
    is_live = False
    is_written = False  # on any path, even one that goes on to raise
    is_leaving = False  # see Returned
    leads = False
    overlooked = False  # an older linked cell has been read without consulting this one
    spoilt = ""  # why it must not be used
    site: Site = ()  # of the junction or the list that it comes from
    recipe: Callable[[], Any] | None = None  # computes the value on the host, if it depends on no input
    address: Tensor | None = None  # see addresses.py
    # The call of NumPy's that made it of another array, if that may have given a view: a function and its arguments.
    made_by: tuple[Any, ...] = ()

    def __init__(self, value: Raw) -> None:
        trace = current()
        self.value, self.dtype, self.dims = value, value.dtype, value.shape
        self.depth = trace.depth
        self.loops_at_birth = self.loops_entered = len(trace.loops)
        self.serial = trace.cells_made = trace.cells_made + 1
        self.links: dict[Cell, Link] = {}

    def get(self) -> Raw:
        value = self._own()
        for other, same in self.links.items():  # newer ones come in the order of their birth
            if same is not None and other.serial > self.serial:
                if other.leads:
                    value = choose(same, other._own(), value)
                else:
                    other.overlooked = True
        return value

    def set(self, value: Raw) -> None:
        self.store(value)
        self.is_written = True
        for other, same in self.links.items():
            other.is_written = True
            if same is None:
                other.spoil()
            elif other.serial > self.serial or other.is_live:
                other.store(choose(same, value, other._own()))
            else:
                self.lead()

    def store(self, value: Raw) -> None:
        """Replaces the value, with no regard to links."""
        before, trace = self._own(), current()
        if trace.attempt:
            trace.attempt.note_change(self.serial)
        if self.depth < trace.depth:
            trace.scopes[-1].written.setdefault(self, before)
        self.value, self.recipe = value, None

    def link(self, other: Cell, same: Link) -> None:
        newer, older = (self, other) if self.serial > other.serial else (other, self)
        self.links[other] = other.links[self] = same
        self.recipe = other.recipe = None
        linked = current().scopes[newer.depth].linked
        if newer not in linked:
            linked.append(newer)
        if same is not None:
            older.links = dict(sorted(older.links.items(), key=lambda link: link[0].serial))

    def may_overlap(self, other: Cell) -> None:
        """Links this cell in part to another, and to all that that one may be."""
        for cell in [other, *other.links]:
            if cell is not self:
                self.link(cell, None)

    def may_view(self, function: Callable[..., Any], source: Any, *args: Any) -> None:
        """Notes that NumPy's function copies the source array only if its strides need that."""
        self.made_by = (function, source, *args)
        self.may_overlap(source.cell)

    def lead(self) -> None:
        if self.overlooked and not self.leads:
            current().plan.leaders.add(self.site)
            raise Restart
        self.leads = True

    def hand_back(self) -> None:
        """Brings the outer cells that this one leads up to date, since it is about to go."""
        for other, same in self.links.items():
            if same is not None and other.depth < self.depth and not other.is_live:
                other.store(choose(same, self._own(), other._own()))

    def unlink(self) -> None:
        for other in self.links:
            del other.links[self]
        self.links = {}

    def spoil(self) -> None:
        if self.is_leaving:
            return
        line = user_line()
        self.recipe = None
        self.spoilt = (
            f"the write at {line.file}:{line.number} may change another array that is still in use: only the run "
            "decides whether they share memory. Make one a .copy() where it is assigned, reshaped or appended, or "
            "compute a new array instead of writing, as in `rows[i] = rows[i] + x`"
        )
        if self.loops_entered > self.loops_at_birth:  # the next trip will use it again
            self.check_usable()

    def check_usable(self) -> None:
        if self.spoilt:
            refuse(self.spoilt)

    def _own(self) -> Raw:
        self.check_usable()
        loops = current().loops
        while self.loops_entered < len(loops):
            scope = loops[self.loops_entered]
            assert scope.loop is not None
            stand_in = made(scope.loop.parameter, self.value.shape, self.dtype)
            scope.stand_ins[self] = (self.value, stand_in)
            self.value = stand_in
            self.loops_entered += 1
        return self.value


class LiveCell(Cell):
    """An argument whose writes are effects, in order with faults. That is slower, and serves to replay a fault."""

    is_live = True

    def __init__(self, value: Raw, variables: list[Variable]) -> None:
        super().__init__(value)
        self.variables = variables
        self._own()  # which numbers the variables in the order of the parameters

    def store(self, value: Raw) -> None:
        current().live_writes = object()
        for variable, part in zip(self.variables, parts(value), strict=True):
            variable.assign(part)

    def _own(self) -> Raw:
        return assemble(self.dtype, (variable.value() for variable in self.variables))
