"""Cuts a function that calls itself into parts: its start, and what remains to be done after each such call."""

from __future__ import annotations

import ast
import copy
import itertools
from collections.abc import Callable, Iterator
from typing import Any

from . import nodes
from .nodes import LOAD, STORE, assign, at, call, literal, name, statement

_VALUE = "_gyre_value"  # what the call has returned
_UNCUT = (ast.Lambda, ast.DictComp, ast.SetComp, ast.GeneratorExp, ast.NamedExpr, ast.Dict, ast.JoinedStr)


class _CannotCut(Exception):
    pass


class _Cutter:
    def __init__(self, node: ast.FunctionDef, parameters: list[str]) -> None:
        self.node, self.parameters, self.numbers = node, parameters, itertools.count()
        self.declarations = [each for each in node.body if isinstance(each, ast.Nonlocal | ast.Global)]
        self.outer = {text for each in self.declarations for text in each.names}

    def is_call(self, node: Any) -> bool:
        callee = node.func if isinstance(node, ast.Call) else None
        if isinstance(callee, ast.Attribute):
            return callee.attr == self.node.name and getattr(callee.value, "id", None) in self.parameters[:1]
        return isinstance(callee, ast.Name) and callee.id == self.node.name

    def has_call(self, node: Any) -> bool:
        return any(map(self.is_call, ast.walk(node)))

    def kept(self, value: Any, out: list[Any]) -> Any:
        out.append(assign(value, text := f"_gyre_kept_{next(self.numbers)}", value))
        return name(value, text)

    def before_call(self, value: Any, out: list[Any]) -> Any:
        """An operand that is evaluated before a later one calls."""
        if isinstance(value, ast.Starred | ast.keyword):
            value.value = self.before_call(value.value, out)
        elif isinstance(value, ast.Slice):
            raise _CannotCut
        elif not isinstance(value, ast.Constant) and not (isinstance(value, ast.Name) and value.id not in self.outer):
            return self.kept(self.expression(value, out), out)
        return value

    def expression(self, node: Any, out: list[Any]) -> Any:
        """The same without calls, which go to `out` as assignments of their own."""
        if not self.has_call(node):
            return node
        match node:
            case ast.IfExp(test=test, body=body, orelse=orelse):
                result = self.kept(literal(node, None), out)
                arms = [[assign(node, result.id, arm)] for arm in (body, orelse)]
                out += self.block([at(node, ast.If(test, *arms))])
                return result
            case ast.BoolOp(op=op, values=[first, *rest]):
                first = self.kept(self.expression(first, out), out)
                others = rest[0] if len(rest) == 1 else at(node, ast.BoolOp(op, rest))
                then, other = (others, first) if isinstance(op, ast.And) else (first, others)
                return self.expression(at(node, ast.IfExp(first, then, other)), out)
            case ast.Call(
                func=ast.Name(id="sum" | "any" | "all" | "min" | "max" as kind), args=[ast.GeneratorExp() as items]
            ):
                if kind in ("min", "max") or node.keywords:
                    node.args = [self.gathered("list", items, out)]
                    return node
                return self.gathered(kind, items, out)
            case ast.ListComp():
                return self.gathered("list", node, out)
        if isinstance(node, _UNCUT) or len(getattr(node, "ops", ())) > 1:
            raise _CannotCut
        places = list(_operands(node))
        last = max((at for at, (holder, key) in enumerate(places) if self.has_call(holder[key])), default=-1)
        for position, (holder, key) in enumerate(places[: last + 1]):
            holder[key] = (self.before_call if position < last else self.expression)(holder[key], out)
        return self.kept(node, out) if self.is_call(node) else node

    def gathered(self, kind: str, node: Any, out: list[Any]) -> Any:
        """The value of a comprehension, whose loops become statements."""
        own = {n.id for clause in node.generators for n in ast.walk(clause.target) if isinstance(n, ast.Name)}
        suffix = next(self.numbers)
        outermost = set(map(id, ast.walk(node.generators[0].iter)))
        for each in ast.walk(node):
            if isinstance(each, ast.Lambda):
                raise _CannotCut
            if isinstance(each, ast.Name) and each.id in own and id(each) not in outermost:
                each.id = f"_gyre_{each.id}_{suffix}"
        start = at(node, ast.List([], LOAD)) if kind == "list" else literal(node, {"sum": 0}.get(kind, kind == "all"))
        result = self.kept(start, out)
        undecided = at(node, ast.UnaryOp(ast.Not(), result)) if kind == "any" else result
        body: list[Any] = {
            "list": [statement(at(node, ast.Call(at(node, ast.Attribute(result, "append", LOAD)), [node.elt], [])))],
            "sum": [assign(node, result.id, at(node, ast.BinOp(result, ast.Add(), node.elt)))],
        }.get(kind) or [assign(node, result.id, at(node, ast.Call(name(node, "bool"), [node.elt], [])))]
        stop = [at(node, ast.If(undecided, [at(node, ast.Pass())], [at(node, ast.Break())]))] * (kind in ("any", "all"))
        for clause in reversed(node.generators):
            for condition in reversed(clause.ifs):
                body = [at(node, ast.If(condition, body, []))]
            body = [at(node, ast.For(clause.target, clause.iter, body + stop, []))]
        out += self.block(body)
        return result

    def block(self, statements: list[Any]) -> list[Any]:
        """The same, with each call an assignment of its own, and in no loop but `while True`."""
        out: list[Any] = []
        for node in statements:
            match node:
                case _ if not self.has_call(node):
                    out.append(node)
                case ast.Assign() | ast.Return() | ast.Expr() if not any(
                    map(self.has_call, getattr(node, "targets", ()))
                ):
                    node.value = self.expression(node.value, out)
                    out.append(node)
                case ast.AugAssign(target=target, op=op, value=value):
                    for holder, key in _operands(target):
                        holder[key] = self.before_call(holder[key], out)
                    read = copy.copy(target)
                    read.ctx = LOAD
                    old = self.kept(read, out)
                    out.append(at(node, ast.AugAssign(name(node, old.id, STORE), op, self.expression(value, out))))
                    out.append(assign(node, target, old))
                case ast.If(test=test, body=body, orelse=orelse):
                    out.append(at(node, ast.If(self.expression(test, out), self.block(body), self.block(orelse))))
                case ast.While(test=test, body=body, orelse=[]):
                    inner = at(node, ast.If(test, body, [at(node, ast.Break())]))
                    out.append(at(node, ast.While(literal(node, True), self.block([inner]), [])))
                case ast.For(target=target, iter=iterable, body=body, orelse=[]):
                    items = self.kept(call(node, "indexed", self.expression(iterable, out)), out)
                    trip = self.kept(literal(node, 0), out)
                    test = at(node, ast.Compare(trip, [ast.Lt()], [call(node, "length", items)]))
                    take = assign(node, target, at(node, ast.Subscript(items, trip, LOAD)))
                    count = at(node, ast.AugAssign(name(node, trip.id, STORE), ast.Add(), literal(node, 1)))
                    out += self.block([at(node, ast.While(test, [take, count, *body], []))])
                case _:
                    raise _CannotCut
        return out

    def remainders(self, block: list[Any], after: Callable[[list[Any]], list[Any]]) -> Iterator[tuple[Any, list[Any]]]:
        """Each call, with all that follows it. `after` completes the rest of this block."""
        for position, node in enumerate(block):

            def finish(inner: list[Any], rest: list[Any] = block[position + 1 :], node: Any = node) -> list[Any]:
                if isinstance(node, ast.While):  # the rest of this trip, and then the loop again unless it breaks
                    inner = [at(node, ast.For(name(node, "_gyre_once", STORE), literal(node, (0,)), inner, [node]))]
                return after(inner + rest)

            if isinstance(node, ast.Assign) and self.is_call(node.value):
                yield node, finish([assign(node, node.targets[0], name(node, _VALUE))])
            elif isinstance(node, ast.If | ast.While):
                yield from self.remainders(node.body, finish)
                yield from self.remainders(node.orelse, finish)


def _operands(node: Any) -> Iterator[tuple[Any, Any]]:
    """Where each operand is held, in the order of evaluation. A method is looked up when it is called."""
    for field, value in ast.iter_fields(node):
        if field == "func" and isinstance(value, ast.Attribute):
            yield vars(value), "value"
        elif isinstance(value, ast.expr):
            yield vars(node), field
        elif isinstance(value, list):
            yield from ((value, at) for at, item in enumerate(value) if isinstance(item, ast.expr | ast.keyword))


def on_a_stack(node: ast.FunctionDef, parameters: list[str], live_in: Callable[[list[Any]], Any]) -> list[Any]:
    """Statements to begin the function with, which run it on a stack if the trace finds that it needs one."""
    cutter = _Cutter(node, parameters)
    if not any(map(cutter.has_call, node.body)):
        return []
    try:
        body = cutter.block([each for each in copy.deepcopy(node.body) if type(each) not in (ast.Nonlocal, ast.Global)])
    except _CannotCut:
        return []
    local = [n for each in body for n in ast.walk(each) if isinstance(n, ast.comprehension)]
    inner = {id(n) for clause in local for n in ast.walk(clause.target)}
    names = [n for each in body for n in ast.walk(each) if isinstance(n, ast.Name) and id(n) not in inner]
    stored = {n.id for n in names if not isinstance(n.ctx, ast.Load)}
    stored |= {n.name for each in body for n in ast.walk(each) if isinstance(n, ast.FunctionDef)}
    own = (stored | set(parameters)) - cutter.outer
    cuts = [(cut, rest, sorted(live_in(copy.deepcopy(rest)) & own)) for cut, rest in cutter.remainders(body, list)]
    for number, (cut, _, live) in enumerate(cuts, 1):
        variables = at(cut, ast.Tuple([name(cut, text) for text in live], LOAD))
        cut.value = call(cut, "descend", number, nodes.function(cut, variables), nodes.function(cut, cut.value))
        cut.__class__ = ast.Return  # in every remainder that holds it
    blocks = [(body, parameters), *((rest, live) for _, rest, live in cuts)]
    parts = [
        nodes.define(node, f"_gyre_part_{number}", copy.deepcopy(cutter.declarations + block), _VALUE, *names)
        for number, (block, names) in enumerate(blocks)
    ]
    operands = [[name(node, part.name) for part in parts], [name(node, text) for text in parameters]]
    run = at(node, ast.Return(call(node, "recurse", *(at(node, ast.Tuple(each, LOAD)) for each in operands))))
    return [*parts, at(node, ast.If(call(node, "needs_stack", name(node, parts[0].name)), [run], []))]
