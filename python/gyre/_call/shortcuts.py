"""Describes a call so that native code can recognise those like it: of dense arrays, numbers and the same objects."""

from __future__ import annotations

from typing import Any

from .._trace.objects import MISSING
from .entry import Entry, Guards
from .outline import Key, Outline
from .results import Run


def _names_any(key: Key, leaves: dict[int, int]) -> bool:
    if key[0] == "same":
        return key[1] in leaves
    return key[0] in ("sequence", "dict") and any(_names_any(item, leaves) for item in key[2])


def shortcut_for(entry: Entry, args: Any, kwargs: Any, outline: Outline, guards: Guards) -> tuple[Any, ...] | None:
    """The arguments of `Dispatcher._add_shortcut`, if there can be one."""
    recording, leaves = entry.recording, outline.leaves
    if not outline.is_fixed or entry.spans or entry.compares_identities or recording.messages:
        return None
    if any(parameter.order != () for parameter in recording.parameters):
        return None
    function_key, (_, _, positional), (_, _, named) = entry.key[2]
    leaf, varying = int(function_key[0] == "object"), {}  # the position in the call of each leaf that may vary
    for at, (kind, *_) in enumerate((*positional, *named)):
        if kind not in ("array", "number", "constant", "object"):
            return None
        if kind in ("array", "number"):
            varying[leaf] = at
        leaf += kind != "constant"
    if any(_names_any(key, varying) for key, _ in entry.reads.values()):
        return None

    values = (*args, *kwargs.values())
    pinned = set(range(len(values))) - {at for leaf, at in varying.items() if leaf not in entry.pins}
    captured = [None if at in varying else leaf for at, leaf in enumerate(leaves)]
    sources: list[Any] = [parameter.source for parameter in recording.parameters]
    inputs = [(varying.get(leaf, -1), captured[leaf], at in recording.touched) for at, leaf in enumerate(sources)]

    def leaves_of(values: Any) -> list[Any]:
        return [values[varying[at]] if at in varying else leaf for at, leaf in enumerate(captured)]

    def finish(outputs: Any, values: Any) -> Any:
        return recording.build(Run(outputs, leaves_of(values), {}))

    def explain(error: Exception, values: Any) -> BaseException:
        again = Outline()
        again.leaves = leaves_of(values)
        return entry.explain(error, again)

    conditions = [guard[:2] if guard[2] is MISSING else guard for guard in guards]
    return entry.launcher, values, tuple(kwargs), pinned, inputs, conditions, recording.shape or finish, explain
