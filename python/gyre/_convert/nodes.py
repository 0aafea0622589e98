"""Builds syntax that has the position of the user's own."""

import ast
from collections.abc import Iterable
from typing import Any

RUNTIME = "_gyre_"  # the global through which converted code reaches _control/runtime.py; also a prefix of its names
RESULT = "_gyre_result"

LOAD, STORE = ast.Load(), ast.Store()


def at(place: Any, node: Any) -> Any:
    node.lineno, node.col_offset = place.lineno, place.col_offset
    node.end_lineno, node.end_col_offset = place.lineno, place.col_offset  # so that calls are said to be on this line
    return node


def name(place: ast.AST, text: str, context: ast.expr_context = LOAD) -> Any:
    return at(place, ast.Name(text, context))


def literal(place: ast.AST, value: Any) -> Any:
    return at(place, ast.Constant(value))


def runtime(place: ast.AST, attribute: str) -> Any:
    return at(place, ast.Attribute(name(place, RUNTIME), attribute, LOAD))


def call(place: ast.AST, function: str, *args: Any) -> Any:
    """A call of the runtime. Arguments that are not syntax are constants."""
    operands: list[Any] = [arg if isinstance(arg, ast.AST) else literal(place, arg) for arg in args]
    return at(place, ast.Call(runtime(place, function), operands, []))


def parameters(place: ast.AST, names: Iterable[str]) -> ast.arguments:
    return ast.arguments([], [at(place, ast.arg(text)) for text in names], None, [], [], None, [])


def function(place: ast.AST, body: ast.expr, *names: str) -> Any:
    return at(place, ast.Lambda(parameters(place, names), body))


def define(place: ast.AST, text: str, body: list[Any], *names: str) -> Any:
    node: Any = ast.FunctionDef
    return at(place, node(name=text, args=parameters(place, names), body=body, decorator_list=[]))


def assign(place: ast.AST, target: Any, value: ast.expr) -> Any:
    return at(place, ast.Assign([name(place, target, STORE) if isinstance(target, str) else target], value))


def statement(value: ast.expr) -> Any:
    return at(value, ast.Expr(value))
