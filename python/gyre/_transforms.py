"""vmap, and what it shares with the derivatives."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from . import _native as core
from ._control.pools import open_pools
from ._errors import refuse
from ._function import Function
from ._trace.dispatch import rule
from ._trace.faults import Unreachable, defer
from ._trace.objects import call
from ._trace.operands import as_array, elements, known
from ._trace.raw import Raw, assemble, parts
from ._trace.state import Scope, current
from ._trace.trees import leaves_of, map_tree
from ._trace.values import Array, Scalar, is_weak, new_array, result


def _axes_for(in_axes: Any, args: tuple[Any, ...]) -> tuple[Any, ...]:
    axes = tuple(in_axes) if isinstance(in_axes, tuple | list) else (in_axes,) * len(args)
    if len(axes) != len(args) or all(axis is None for axis in axes):
        raise ValueError("vmap needs an axis or None for each positional argument, and at least one axis")
    return axes


def _mapped(function: Any, in_axes: Any, out_axes: int, /, *args: Any, **kwargs: Any) -> Any:
    """What vmap means."""
    axes, lengths = _axes_for(in_axes, args), set[int]()
    for arg, axis in zip(args, axes, strict=True):
        lengths |= {np.shape(leaf)[axis] for leaf in leaves_of(arg) if axis is not None}
    if len(lengths) != 1:
        raise ValueError(f"vmap needs axes of one length, not {sorted(lengths)}")

    def row(arg: Any, axis: Any, i: int) -> Any:
        return arg if axis is None else map_tree(lambda leaf: np.moveaxis(leaf, axis, 0)[i], arg)

    rows = [function(*map(row, args, axes, [i] * len(args)), **kwargs) for i in range(lengths.pop())]
    return map_tree(lambda *leaves: np.stack(leaves, out_axes), *rows)


def trace_apart(name: str, function: Callable[..., Any], args: list[Any]) -> Any:
    """Traces a call in a region that nothing but its result can leave. Gives that with a Held for each leaf."""
    trace, scope = current(), Scope()
    trace.scopes.append(scope)
    outer, trace.region = trace.region, trace.site()[1:]
    try:
        open_pools()
        value = map_tree(Held, function(*args))
    except (Exception, Unreachable) as error:
        defer(error)
        value = Unreachable
    finally:
        trace.scopes.pop()
        trace.region = outer
        for cell in scope.linked:
            cell.unlink()
    if scope.written or scope.changed:
        refuse(f"a function under {name} cannot write to its arguments or to what it captures; write to a .copy()")
    return value


class Held:
    """A leaf of a tree, as a value of the graph."""

    def __init__(self, leaf: Any) -> None:
        self.raw: Raw = elements(leaf)
        self.weak, self.is_array = is_weak(leaf), type(leaf) is Array

    def like(self, tensors: Iterator[core.Tensor]) -> Any:
        """A fresh value of the same kind."""
        raw = assemble(self.raw.dtype, tensors)
        return new_array(raw) if self.is_array or raw.shape else Scalar(raw, self.weak)


def tensors_of(tree: Any) -> list[core.Tensor]:
    return [] if tree is Unreachable else [part for leaf in leaves_of(tree) for part in parts(leaf.raw)]


@rule(_mapped)
def _trace_mapped(function: Any, in_axes: Any, out_axes: int, /, *args: Any, **kwargs: Any) -> Any:
    known(in_axes, out_axes)
    pairs, outputs = list(zip(args, _axes_for(in_axes, args), strict=True)), []
    columns = [
        np.moveaxis(as_array(leaf), axis, 0) for arg, axis in pairs if axis is not None for leaf in leaves_of(arg)
    ]

    def body(tensors: list[core.Tensor]) -> list[core.Tensor]:
        remaining = iter(tensors)
        rows = (result(assemble(column.dtype, remaining)) for column in columns)
        mapped = [arg if axis is None else map_tree(lambda _: next(rows), arg) for arg, axis in pairs]
        outputs.append(trace_apart("vmap", functools.partial(call, function, **kwargs), mapped))
        return tensors_of(outputs[0])

    stacks = iter(core.vmap(body, [part for column in columns for part in parts(column.read())]))
    if outputs[0] is Unreachable:
        raise Unreachable
    return map_tree(
        lambda leaf: np.moveaxis(new_array(assemble(leaf.raw.dtype, stacks)), 0, out_axes).copy(), outputs[0]
    )


def transformed(transform: Any, function: Any, *options: Any, kind: Any = Function) -> Function[..., Any]:
    return kind(functools.update_wrapper(functools.partial(transform, function, *options), function, updated=()))


def vmap(function: Callable[..., Any], in_axes: Any = 0, out_axes: int = 0) -> Function[..., Any]:
    """A jitted function that applies `function` at each position along an axis, and stacks the results.

    Loops in `function` may make a different number of trips at each position.

    Parameters
    ----------
    function : callable
        Takes and gives numbers and arrays, or tuples, lists and dicts of them.
    in_axes : int or tuple of (int or None)
        The axis of each positional argument. One with None is passed whole, as keywords are.
    out_axes : int
        Where the new axis goes in the results.
    """
    return transformed(_mapped, function, in_axes, out_axes)
