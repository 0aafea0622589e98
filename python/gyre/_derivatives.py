"""Derivatives of NumPy code. The core differentiates the graph; this takes trees apart and puts them together."""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable, Sequence
from typing import Any

from . import _native as core
from ._errors import refuse
from ._function import Function
from ._trace.dispatch import rule
from ._trace.faults import Unreachable
from ._trace.objects import call
from ._trace.operands import elements, known
from ._trace.state import thread
from ._trace.trees import leaves_of, map_tree
from ._trace.values import Array, result
from ._transforms import Held, tensors_of, trace_apart, transformed

Argnums = int | Sequence[int]
Tensors = list[core.Tensor]


class _Derivative(Function[..., Any]):
    """Plain Python has no derivatives, so this is compiled under `eager` too."""

    _has_plain_form = False


def _like(held: Any, tensors: Any) -> Any:
    remaining = iter(tensors)
    return map_tree(lambda leaf: leaf.like(remaining), held)


def _require_real(held: Any, what: str) -> None:
    for leaf in leaves_of(held):
        if leaf.raw.dtype.kind != "f":
            refuse(f"{what} has {leaf.raw.dtype}, which has no derivative here; make it a float, or leave it out")


def _changes(held: Any, changes: Any) -> Tensors:
    """Tangents or cotangents, in the types of what they belong to."""
    converted = map_tree(lambda leaf, change: Held(result(elements(change, leaf.raw.dtype))), held, changes)
    return tensors_of(converted)


class _Call:
    """A call as the core sees it: from the tensors of the chosen arguments to those of the result."""

    def __init__(self, function: Any, args: Any, kwargs: Any, argnums: Argnums | None = None) -> None:
        known(argnums)
        numbers = range(len(args)) if argnums is None else [argnums] if isinstance(argnums, int) else argnums
        if not all(-len(args) <= number < len(args) for number in numbers):
            raise TypeError(f"argnums is {argnums}, but there are {len(args)} positional arguments")
        self.function, self.args, self.kwargs = function, args, kwargs
        self.chosen = [number % len(args) for number in numbers]
        self.inputs = map_tree(Held, tuple(args[at] for at in self.chosen))
        self.tensors = tensors_of(self.inputs)
        self.outputs: Any = None

    def __call__(self, tensors: Tensors) -> Tensors:
        def run() -> Any:
            # The function gets copies, so it may write to its arguments.
            given = dict(zip(self.chosen, _like(self.inputs, tensors), strict=True))
            args = [given[at] if at in given else _copied(arg) for at, arg in enumerate(self.args)]
            return call(self.function, *args, **{name: _copied(arg) for name, arg in self.kwargs.items()})

        self.outputs = trace_apart("a derivative", run, [])
        if self.outputs is Unreachable:
            refuse("this function raises on every path, so it has no derivative; call it to see the error")
        return tensors_of(self.outputs)

    def split(self, has_aux: bool) -> tuple[Any, Any]:
        if has_aux and not (isinstance(self.outputs, tuple) and len(self.outputs) == 2):
            raise TypeError("with has_aux, the function must return a pair")
        return self.outputs if has_aux else (self.outputs, None)


def _copied(arg: Any) -> Any:
    if type(arg) is Array:
        return arg.copy()
    return map_tree(_copied, arg) if isinstance(arg, tuple | list | dict) else arg


def _traced(implementation: Any) -> Any:
    return rule(implementation, always=True)(implementation)


@_traced
def _gradient(function: Any, argnums: Argnums, has_aux: bool, with_value: bool, /, *args: Any, **kwargs: Any) -> Any:
    body = _Call(function, args, kwargs, argnums)
    _require_real(body.inputs, "an argument of argnums")

    def loss(tensors: Tensors) -> Tensors:
        results, value = body(tensors), body.split(has_aux)[0]
        if type(value) is not Held or value.raw.shape:
            refuse("a gradient needs a function that returns one number; sum its result, or use gyre.jacobian")
        _require_real(value, "the result")
        return results

    results, gradients = core.value_and_grad(loss, body.tensors)
    value, gradient = _like(body.outputs, results), _like(body.inputs, gradients)
    gradient = gradient[0] if isinstance(argnums, int) else gradient
    return (value, gradient) if with_value else (gradient, value[1]) if has_aux else gradient


@_traced
def _jacobian(function: Any, argnums: Argnums, has_aux: bool, /, *args: Any, **kwargs: Any) -> Any:
    body = _Call(function, args, kwargs, argnums)
    _require_real(body.inputs, "an argument of argnums")

    def counted(tensors: Tensors) -> tuple[Tensors, int]:
        results = body(tensors)
        _require_real(body.split(has_aux)[0], "the result")
        return results, len(tensors_of(body.split(has_aux)[1]))

    auxiliary, blocks = core.jacobian(counted, body.tensors)
    (outputs, aux), remaining = body.split(has_aux), iter(blocks)
    inputs = body.inputs[0] if isinstance(argnums, int) else body.inputs
    tree = map_tree(lambda _: map_tree(lambda _: result(next(remaining)), inputs), outputs)
    return (tree, _like(aux, auxiliary)) if has_aux else tree


@_traced
def _push(function: Any, primals: Any, tangents: Any) -> Any:
    body = _Call(function, primals, {})
    _require_real(body.inputs, "an argument")
    return tuple(_like(body.outputs, part) for part in core.jvp(body, body.tensors, _changes(body.inputs, tangents)))


@_traced
def _value(function: Any, primals: Any) -> Any:
    return call(function, *map(_copied, primals))


@_traced
def _pull(function: Any, primals: Any, has_aux: bool, cotangents: Any) -> Any:
    body = _Call((lambda *args: call(function, *args)[0]) if has_aux else function, primals, {})
    _require_real(body.inputs, "an argument")
    return _like(body.inputs, core.vjp(body, body.tensors, lambda: _changes(body.outputs, cotangents)))


_PUSH, _VALUE, _PULL = (_Derivative(function) for function in (_push, _value, _pull))


def _same(function: Any, kind: str, its_rule: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Outside a derivative, a function with a rule of its own is just that function."""
    return function(*args, **kwargs)


@rule(_same, always=True)
def with_rule(function: Any, kind: str, its_rule: Any, /, *args: Any, **kwargs: Any) -> Any:
    body = _Call(function, args, kwargs)

    def derivative(arguments: Tensors, results: Tensors, changes: Tensors) -> Tensors:
        given, wanted = (body.inputs, body.outputs) if kind == "jvp" else (body.outputs, body.inputs)

        def run() -> Any:
            return call(its_rule, _like(body.inputs, arguments), _like(body.outputs, results), _like(given, changes))

        found = trace_apart("a derivative", run, [])
        return tensors_of(map_tree(lambda leaf, new: Held(result(new.raw).astype(leaf.raw.dtype)), wanted, found))

    results = core.with_rule(kind, body, derivative, body.tensors)
    return _like(body.outputs, results)


def grad(function: Callable[..., Any], argnums: Argnums = 0, has_aux: bool = False) -> Function[..., Any]:
    """A jitted function that gives the gradient of `function`, which returns one float.

    Parameters
    ----------
    function : callable
        It gets copies of its arguments, and may write to them.
    argnums : int or sequence of int
        The positional arguments to differentiate by: floats, arrays of them, or trees. A sequence gives a tuple.
    has_aux : bool
        Whether `function` returns a pair, whose second part is passed on: the result is then (gradient, aux).
    """
    return transformed(_gradient, function, argnums, has_aux, False, kind=_Derivative)


def value_and_grad(function: Callable[..., Any], argnums: Argnums = 0, has_aux: bool = False) -> Function[..., Any]:
    """As `grad`, but gives the pair of what `function` returns and its gradient."""
    return transformed(_gradient, function, argnums, has_aux, True, kind=_Derivative)


def jacobian(function: Callable[..., Any], argnums: Argnums = 0, has_aux: bool = False) -> Function[..., Any]:
    """As `grad`, for any result. Each block has the axes of a leaf of the result, then those of an argument's."""
    return transformed(_jacobian, function, argnums, has_aux, kind=_Derivative)


def hessian(function: Callable[..., Any], argnums: Argnums = 0, has_aux: bool = False) -> Function[..., Any]:
    """The `jacobian` of the `grad`."""
    return jacobian(grad(function, argnums, has_aux), argnums, has_aux)


def jvp(function: Callable[..., Any], primals: Sequence[Any], tangents: Sequence[Any]) -> tuple[Any, Any]:
    """`function(*primals)`, and its derivative in the direction of `tangents`."""
    return _PUSH(function, tuple(primals), tuple(tangents))


def vjp(function: Callable[..., Any], *primals: Any, has_aux: bool = False) -> tuple[Any, ...]:
    """`function(*primals)`, a function from its cotangent to a tuple of the primals', and with `has_aux` the aux."""
    value = _VALUE(function, primals)
    kept = _copied(primals) if thread.trace else copy.deepcopy(primals)
    pullback = functools.partial(_PULL, function, kept, has_aux)
    return (value[0], pullback, value[1]) if has_aux else (value, pullback)


def stop_gradient(tree: Any) -> Any:
    """A copy of the value, whose derivative is taken to be zero."""
    if not thread.trace:
        return copy.deepcopy(tree)
    held = map_tree(Held, tree)
    return _like(held, map(core.stop_gradient, tensors_of(held)))


def checkpoint(function: Callable[..., Any]) -> Function[..., Any]:
    """The same function, which a gradient computes again on the way back instead of keeping its steps."""
    return transformed(_same, function, "checkpoint", None)


def custom_jvp(function: Callable[..., Any], rule: Callable[[Any, Any, Any], Any]) -> Function[..., Any]:
    """The same function, for which `rule(args, result, tangents_of_args)` gives the tangent of the result."""
    return transformed(_same, function, "jvp", rule)


def custom_vjp(function: Callable[..., Any], rule: Callable[[Any, Any, Any], Any]) -> Function[..., Any]:
    """The same function, for which `rule(args, result, cotangent)` gives a tuple of the arguments' cotangents."""
    return transformed(_same, function, "vjp", rule)
