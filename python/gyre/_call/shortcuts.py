"""Describes a call so that native code can recognise those like it: of dense arrays, numbers and the same objects."""

from __future__ import annotations

from itertools import chain
from types import FunctionType
from typing import Any

from .._trace.objects import MISSING
from .entry import Entry, Guards
from .outline import Key, Outline
from .results import Run


def _names_any(key: Key, leaves: dict[int, int]) -> bool:
    if key[0] == "same":
        return key[1] in leaves
    return key[0] in ("sequence", "dict") and any(_names_any(item, leaves) for item in key[2])


def _flattened(key: Key, value: Any) -> list[tuple[str, Any]]:
    """Each container, then its names if it has any, then its items, as native code walks them."""
    if key[0] not in ("sequence", "dict"):
        return [(key[0], value)]
    items = zip(key[2], value.values() if key[0] == "dict" else value, strict=True)
    names = [("constant", name) for name in value] if key[0] == "dict" else []
    return [(key[0], value), *names, *(found for its_key, item in items for found in _flattened(its_key, item))]


def shortcut_for(entry: Entry, args: Any, kwargs: Any, outline: Outline, guards: Guards) -> tuple[Any, ...] | None:
    """The arguments of `Dispatcher._add_shortcut`, if there can be one."""
    recording, leaves = entry.recording, outline.leaves
    if not outline.is_fixed or entry.spans or entry.compares_identities or recording.messages:
        return None
    if any(parameter.order != () for parameter in recording.parameters):
        return None
    function_key, *argument_keys = entry.key[2]
    found = _flattened(argument_keys[0], args) + (_flattened(argument_keys[1], kwargs) if kwargs else [])
    if any(kind in ("same", "slice") for kind, _ in found):
        return None
    kinds = [(at, kind) for at, (kind, _) in enumerate(found) if kind in ("array", "number", "object")]
    # The position among the values of each leaf that may vary.
    varying = {leaf: at for leaf, (at, kind) in enumerate(kinds, function_key[0] == "object") if kind != "object"}
    if any(_names_any(key, varying) for key, _ in entry.reads.values()):
        return None

    pinned = {at for at, (kind, _) in enumerate(found) if kind in ("constant", "object")}
    pinned |= {at for leaf, at in varying.items() if leaf in entry.pins}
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

    conditions: list[Any] = [guard[:2] if guard[2] is MISSING else guard for guard in guards]
    conditions += [(leaf, None, leaf.__code__) for leaf in leaves if type(leaf) is FunctionType]
    conditions += [
        (held, None, tuple(held if type(held) is list else chain(*held.items()))) for held in outline.containers
    ]
    return (
        entry.launcher,
        tuple(value for _, value in found),
        pinned,
        inputs,
        conditions,
        recording.shape or finish,
        explain,
    )
