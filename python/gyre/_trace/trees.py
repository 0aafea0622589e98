"""Tuples, lists, dicts and dataclasses as trees, in a trace or outside one."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Callable
from typing import Any

from .containers import Dict, new_list, rebuilt
from .objects import Object
from .state import thread


def _children(tree: Any) -> dict[Any, Any] | None:
    if isinstance(tree, tuple | list | dict):
        return tree if isinstance(tree, dict) else dict(enumerate(tree))
    cls: Any = tree._gyre_class if type(tree) is Object else type(tree)
    if not hasattr(cls, "__dataclass_fields__"):
        return None
    return {field.name: getattr(tree, field.name) for field in dataclasses.fields(cls)}


def leaves_of(tree: Any) -> list[Any]:
    """None and text are part of the structure."""
    children = _children(tree)
    if children is None:
        return [] if tree is None or isinstance(tree, str) else [tree]
    return [leaf for child in children.values() for leaf in leaves_of(child)]


def map_tree(function: Callable[..., Any], first: Any, *others: Any) -> Any:
    """Applies a function to the leaves of trees of one structure."""
    children, alike = _children(first), [_children(other) or {} for other in others]
    if children is None:
        return first if first is None or isinstance(first, str) else function(first, *others)
    if any(theirs.keys() != children.keys() for theirs in alike):
        raise ValueError("the trees differ in structure")
    items = {key: map_tree(function, child, *(theirs[key] for theirs in alike)) for key, child in children.items()}
    trace = thread.trace
    if isinstance(first, tuple):
        return rebuilt(first, items.values())
    if isinstance(first, list):
        return new_list(items.values()) if trace else list(items.values())
    if isinstance(first, dict):
        return Dict(items) if trace else items
    cls = first._gyre_class if type(first) is Object else None
    made = Object(trace.inputs.root(cls)._gyre_leaf, cls, is_own=True) if trace and cls else copy.copy(first)
    for name, item in items.items():
        object.__setattr__(made, name, item)
    return made
