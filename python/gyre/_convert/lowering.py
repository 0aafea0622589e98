"""Rewrites generators, `try` and `match` as the plainer statements that the converter knows."""

from __future__ import annotations

import ast
import copy
from collections.abc import Iterator
from typing import Any

from . import nodes
from .nodes import assign, at, call, literal, name

_TAKE = "_gyre_take"


def _own_nodes(node: ast.AST) -> Iterator[Any]:
    """Those of a function, and not of the functions within it."""
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.FunctionDef | ast.Lambda):
            yield child
            yield from _own_nodes(child)


def _if(test: Any, body: list[Any], orelse: list[Any] | None = None) -> Any:
    return at(test, ast.If(test, body, orelse or []))


def _equals(place: Any, variable: str, value: Any) -> Any:
    return at(place, ast.Compare(name(place, variable), [ast.Eq()], [value]))


def invert_generator(node: ast.FunctionDef, parameters: list[str]) -> None:
    """Makes the body of a generator a function that hands each item to its consumer."""
    inner = nodes.define(node, "_gyre_generator", node.body, _TAKE, *parameters)
    inner.args.defaults = [name(node, parameter) for parameter in parameters]
    node.body = [inner, at(node, ast.Return(call(node, "generator", name(node, inner.name))))]


def has_yield(node: ast.FunctionDef) -> bool:
    return node.name != "_gyre_generator" and any(isinstance(n, ast.Yield | ast.YieldFrom) for n in _own_nodes(node))


def lower_yield(node: ast.Yield | ast.YieldFrom) -> Any:
    if isinstance(node, ast.YieldFrom):
        item = lower_yield(at(node, ast.Yield(name(node, "_gyre_yielded"))))
        return at(node, ast.For(name(node, "_gyre_yielded", nodes.STORE), node.value, [item], []))
    return _if(call(node, "is_last", name(node, _TAKE), node.value), [at(node, ast.Return(None))])


def lower_match(node: ast.Match) -> list[Any]:
    subject = f"_gyre_subject_{node.lineno}"

    def test(pattern: Any) -> Any:
        match pattern:
            case ast.MatchValue(value=value):
                return _equals(pattern, subject, value)
            case ast.MatchSingleton(value=value):
                return at(pattern, ast.Compare(name(pattern, subject), [ast.Is()], [literal(pattern, value)]))
            case ast.MatchOr(patterns=patterns):
                return at(pattern, ast.BoolOp(ast.Or(), list(map(test, patterns))))
            case ast.MatchAs(pattern=None, name=None):
                return literal(pattern, True)
        return call(pattern, "refuse", "only values and _ can be compiled as patterns; write if and elif")

    rest: list[Any] = []
    for case in reversed(node.cases):
        holds = test(case.pattern)
        rest = [_if(at(holds, ast.BoolOp(ast.And(), [holds, case.guard])) if case.guard else holds, case.body, rest)]
    return [assign(node, subject, node.subject), *rest]


def guard_function(node: ast.FunctionDef) -> None:
    """Makes it return the errors that its caller would catch."""
    classes = at(node, ast.Starred(call(node, "caught_classes"), nodes.LOAD))
    declarations = [each for each in node.body if isinstance(each, ast.Global | ast.Nonlocal)]
    whole = at(node, ast.Try([each for each in node.body if each not in declarations], [], [], []))
    caught = name(node, f"_gyre_caught_{node.lineno}")
    node.body = [*declarations, *lower_try(whole, [classes]), at(node, ast.Return(call(node, "failed", caught)))]


def lower_try(node: ast.Try, classes: list[Any] | None = None) -> list[Any]:
    """Each simple statement is an attempt, whose failure leaves the number of its handler, and skips the others."""
    caught, held = f"_gyre_caught_{node.lineno}", f"_gyre_held_{node.lineno}"
    classes = classes or [handler.type or name(node, "BaseException") for handler in node.handlers]

    def is_well(place: Any) -> Any:
        return _equals(place, caught, literal(place, 0))

    def attempt(step: Any) -> Any:
        head = at(step, ast.Call(nodes.runtime(step, "attempt"), copy.deepcopy(classes), []))
        return _if(is_well(step), [_if(head, [step], [assign(step, caught, call(step, "handler"))])])

    def guarded(block: list[Any]) -> list[Any]:
        return [each for step in block for each in guard(step)]

    def guard(step: Any) -> list[Any]:
        leave = _if(at(step, ast.UnaryOp(ast.Not(), is_well(step))), [at(step, ast.Break())])
        match step:
            case ast.If(test=test):
                truth = at(test, ast.UnaryOp(ast.Not(), at(test, ast.UnaryOp(ast.Not(), test))))
                inner = _if(name(step, held), guarded(step.body), guarded(step.orelse))
                return [
                    assign(step, held, literal(step, False)),
                    attempt(assign(step, held, truth)),
                    _if(is_well(step), [inner]),
                ]
            case ast.While(test=test, orelse=[]):
                ends = _if(at(test, ast.UnaryOp(ast.Not(), test)), [at(step, ast.Break())])
                loop = ast.While(literal(step, True), [*guarded([ends, *step.body]), leave], [])
                return [_if(is_well(step), [at(step, loop)])]
            case ast.For():
                rows = f"{held}_{step.lineno}"
                over = ast.For(step.target, name(step, rows), [*guarded(step.body), leave], guarded(step.orelse))
                return [attempt(assign(step, rows, step.iter)), _if(is_well(step), [at(step, over)])]
            case ast.Assert():
                return guarded(lower_assert(step))
        return [attempt(step)]

    rest = [_if(is_well(node), node.orelse)] if node.orelse else []
    for number, handler in reversed(list(enumerate(node.handlers, 1))):
        binding = [assign(handler, handler.name, call(handler, "caught_error"))] if handler.name else []
        rest = [_if(_equals(handler, caught, literal(handler, number)), binding + handler.body, rest)]
    return [assign(node, caught, literal(node, 0)), *guarded(node.body), *rest]


def lower_assert(node: ast.Assert) -> list[Any]:
    error = at(node, ast.Call(nodes.runtime(node, "AssertionError"), [node.msg] if node.msg else [], []))
    check = _if(at(node, ast.UnaryOp(ast.Not(), node.test)), [at(node, ast.Raise(error))])
    return [check] if __debug__ else []
