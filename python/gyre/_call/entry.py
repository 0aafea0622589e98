"""One compiled version of a function, and the conditions under which it serves."""

from __future__ import annotations

import threading
import time
from typing import Any

import numpy as np

from .. import _native as core
from .._control.calls import call
from .._control.pools import open_pools
from .._errors import TraceError, user_line
from .._trace import faults
from .._trace.faults import Unreachable
from .._trace.raw import real_dtype, stored_type
from .._trace.state import Plan, Restart, Trace, thread
from .inputs import Inputs, Parameter, freezes
from .outline import Key, Outline, follow
from .overlap import Span, spans_of
from .results import Output, Results, Run, with_assignments

Guards = list[tuple[Any, Any, Any]]
_call = threading.local()  # `leaves` and `last`, for the messages of the program that this thread runs
# Past both of these, which take some ten seconds, a trace that keeps starting again is given up.
_MANY_TRACES, _MANY_SITES = 40, 20_000
_TOO_MANY_TRACES = (
    "tracing this starts again too often, as when each trip of an unrolled loop makes lists that grow; "
    "loop over a range or an array instead, or keep the items in arrays"
)


class Recording:
    """A finished trace, and its machine code.

    It fails whenever the function would, but perhaps with a later error. With `live`, the variables of the parameters
    that it writes, it keeps its faults and those writes in order.
    """

    def __init__(self, name: str, inputs: Inputs, live: dict[int, list[core.Variable]] | None = None) -> None:
        self.traces, self.live, outer = 0, live, thread.trace
        if outer is not None:
            raise user_line().refusal("this cannot be compiled in the middle of another trace; call it outside")
        discarded = 0
        while not hasattr(self, "program"):
            self.traces += 1
            self.parameters = inputs.parameters()
            types = [stored_type(parameter.dims, parameter.dtype) for parameter in self.parameters]
            thread.trace = trace = Trace(inputs.plan, inputs, is_ordered=live is not None)
            try:
                self.program = core.compile(name, types, lambda tensors: self._run_traced(inputs, tensors))
            except Restart:
                discarded += trace.sites_named
                if self.traces > _MANY_TRACES and discarded > _MANY_SITES:
                    raise inputs.line.refusal(_TOO_MANY_TRACES) from None
            except TraceError as error:
                raise faults.without_own_frames(error) from error.__cause__
            except core.Unsupported as error:
                raise inputs.line.refusal(f"Gyre cannot compile this function: {error}") from None
            finally:
                thread.trace = outer
        self.faults, self.messages, self.caught = trace.faults, trace.messages, trace.caught

    def _run_traced(self, inputs: Inputs, tensors: list[core.Tensor]) -> list[core.Tensor]:
        if not inputs.is_saved:
            core.demand_faults(self.live is not None)
        function, args, kwargs = inputs.begin(self.parameters, tensors, self.live or {})
        initial = {cell: cell.value for cell in inputs.cells}
        open_pools()
        try:
            value = call(function, *args, **kwargs)
        except (Exception, Unreachable) as error:
            faults.defer(error)
            value = None
        try:
            results = Results(with_assignments(value, inputs.assigned_objects()))
            self.written: dict[int, int] = {}  # for each parameter that changes, the output with its new value
            for cell, at in inputs.cells.items():
                if (final := cell.get()) is not initial[cell] and not cell.is_live:
                    self.written[at] = results.add(final).position
        except TraceError as error:
            raise inputs.line.refusal(str(error).split(": ", 1)[-1].partition("\n")[0]) from None
        self.touched = [at for cell, at in inputs.cells.items() if cell.is_written]
        sources = [self.parameters[at].source for at in self.touched]
        members = [[m.leaf for m in source.members] if isinstance(source, Span) else [source] for source in sources]
        if not all(any(inputs.leaves[leaf].flags.writeable for leaf in group) for group in members):
            raise inputs.line.refusal("a read-only array may be written here; pass a writeable copy")
        self.written_leaves = frozenset(leaf for group in members for leaf in group)
        if self.live is None and (spans := spans_of(inputs.leaves, self.written_leaves)) != inputs.spans:
            inputs.spans = spans
            raise Restart
        for at, position in self.written.items():
            if not inputs.is_saved and 0 not in self.parameters[at].dims:
                core.share_buffer(at, position)
        self.outputs, self.build, self.shape = results.outputs, results.build, results.shape
        return results.tensors

    def launcher(self, prints: bool, copies_variables: bool = False) -> core.Launcher:
        def receive(index: int, arrays: list[Any]) -> None:
            outputs, build, is_output = self.messages[index]
            if prints or not is_output:
                _call.last = build(Run(list(map(_as_output, outputs, arrays)), getattr(_call, "leaves", []), {}))

        targets = {position: at for at, position in self.written.items()}
        kinds = [(output.kind, output.dtype, targets.get(output.position, -1)) for output in self.outputs]
        variables = None if copies_variables else list(self.live or ())
        return core.Launcher(self.program, kinds, receive if self.messages else None, variables)


def _as_output(output: Output, array: Any) -> Any:
    array = array.view(output.dtype)[..., 0] if output.dtype.kind == "c" else array
    return array if output.kind == "array" else array[()] if output.kind == "numpy" else array.item()


class Entry:
    def __init__(self, name: str, key: Key, outline: Outline, plan: Plan) -> None:
        start, inputs = time.perf_counter(), Inputs(key, outline, plan)
        self.name, self.key, self.plan = name, key, plan
        self.recording = Recording(name, inputs)
        self.launcher = self.recording.launcher(prints=True)
        self.reads = inputs.reads
        self.pins = {leaf: repr(inputs.leaves[leaf]) for leaf in plan.pinned}
        self.spans, self.compares_identities = inputs.spans, inputs.compares_identities
        if (
            self.launcher.is_sparse()
            and not plan.assigned
            and all(_is_plain(self.recording.parameters[at]) for at in self.recording.touched)
        ):
            ordered = self._in_order(outline)
            if (launcher := ordered.launcher(prints=True)).is_direct():
                self.recording, self.launcher = ordered, launcher
        self.compile_time = time.perf_counter() - start
        self._replay: tuple[Recording, core.Launcher] | None = None
        self._replaying = threading.RLock()

    def _in_order(self, outline: Outline) -> Recording:
        inputs = Inputs(self.key, outline.copy(), self.plan, self.reads)
        inputs.spans = self.spans
        live = {at: _variables_for(self.recording.parameters[at]) for at in self.recording.touched}
        return Recording(self.name, inputs, live)

    def mismatch(self, outline: Outline, guards: Guards) -> str:
        """Why it does not serve a call with the same arguments' key, if it does not. Adds the captured leaves."""
        leaves = outline.leaves
        for path, (key, _) in self.reads.items():
            if outline.key_of(follow(path, leaves, guards), freezes(path, leaves)) != key:
                name = leaves[path[0]].__code__.co_freevars[path[2]] if path[1] == "cell" else path[2]
                return f"{name[0] if isinstance(name, tuple) else name} has changed"
        for leaf, value in self.pins.items():
            if repr(leaves[leaf]) != value:
                user = "a slice" if leaf in self.plan.pinned_bounds else "the trace"
                return f"{user} was compiled for {value}, not for {leaves[leaf]!r}"
        return "" if spans_of(leaves, self.recording.written_leaves) == self.spans else "arguments overlap otherwise"

    def run(self, outline: Outline) -> Any:
        recording, leaves = self.recording, outline.leaves
        memories = [parameter.memory(leaves) for parameter in recording.parameters]
        dense = [m.copy() if p.order is None else m for p, m in zip(recording.parameters, memories, strict=True)]
        _call.leaves = leaves
        try:
            outputs = self.launcher.run(dense)
        except core.Fault as fault:
            raise self.explain(fault.args[0], outline) from None
        finally:
            _call.leaves = []
        for at in recording.written:
            if dense[at] is not memories[at]:
                memories[at][...] = dense[at]
        return recording.build(Run(outputs, leaves, {}))

    def explain(self, error: Exception, outline: Outline) -> BaseException:
        """The exception for a fault. A program that fails leaves its arguments as they were, so a second version of it,
        whose writes and faults are in order, runs to the first fault."""
        recording = self.recording
        # A numbered check keeps its order with all others.
        is_first = faults.number_of(error) is not None and not recording.touched and not self.plan.assigned
        if recording.live is None and not is_first and not isinstance(error, MemoryError):
            with self._replaying:
                recording, error = self._run_again(outline) or (recording, error)
        return faults.explain(error, recording.faults, recording.caught, vars(_call).pop("last", None))

    def _run_again(self, outline: Outline) -> tuple[Recording, Exception] | None:
        if self._replay is None:
            recording = self._in_order(outline)
            self._replay = recording, recording.launcher(prints=False, copies_variables=True)
        recording, launcher = self._replay
        memories = [parameter.memory(outline.leaves) for parameter in recording.parameters]
        halves = [
            (variable, half)
            for at, variables in (recording.live or {}).items()
            for variable, half in zip(variables, (memories[at].real, memories[at].imag), strict=False)
        ]
        for variable, half in halves:
            variable.assign(core.constant(half))
        _call.leaves = outline.leaves
        try:
            launcher.run([m.copy() if type(m) is np.ndarray else m for m in memories])
        except core.Fault as fault:
            for variable, half in halves:
                half[...] = variable.value().numpy()
            return recording, fault.args[0]
        finally:
            _call.leaves = []
        return None


def _is_plain(parameter: Parameter) -> bool:
    """Whether a variable can live in its memory."""
    return parameter.order is not None and parameter.dtype.kind != "c"


def _variables_for(parameter: Parameter) -> list[core.Variable]:
    zeros = np.zeros(parameter.dims, real_dtype(parameter.dtype))
    return [core.Variable(core.constant(zeros)) for _ in range(1 + (parameter.dtype.kind == "c"))]
