"""Turns the body of each branch and loop into a function, which the tracer may run once for each path.

Those functions share the variables of the user's through `nonlocal`, and return how they ended. `break`, `continue`
and `return` are therefore values, and what follows a statement that may jump becomes a function too.
"""

from __future__ import annotations

import ast
from typing import Any

from . import flow, lowering, nodes
from .expressions import Expressions
from .flow import Live, Names, Step
from .nodes import RESULT, assign, at, call, name, statement

_IN_PLACE = {
    ast.Add: "iadd",
    ast.Sub: "isub",
    ast.Mult: "imul",
    ast.Div: "itruediv",
    ast.FloorDiv: "ifloordiv",
    ast.Mod: "imod",
    ast.Pow: "ipow",
    ast.MatMult: "imatmul",
    ast.LShift: "ilshift",
    ast.RShift: "irshift",
    ast.BitAnd: "iand",
    ast.BitOr: "ior",
    ast.BitXor: "ixor",
}
_REMEDIES = {
    ast.Raise: "a caught error cannot be raised again; raise a new one, or do not catch it",
    ast.ClassDef: "a class cannot be defined here; define it outside the jitted function",
}
_OUTER_STORE = "a jitted function cannot assign {}, which lives outside it; return the value, or keep it in an array"


class Converter:
    """Converts one function."""

    def __init__(self, node: ast.FunctionDef, owner: str, is_generator: bool) -> None:
        args = node.args
        named = [*args.posonlyargs, *args.args, *args.kwonlyargs, *filter(None, [args.vararg, args.kwarg])]
        for arg in named:
            arg.annotation = None
        node.returns = None
        self.node, self.owner, self.parameters = node, owner, [arg.arg for arg in named]
        if is_generator:
            lowering.invert_generator(node, self.parameters)
        elif any(node.name in (getattr(n, "id", ""), getattr(n, "attr", "")) for n in ast.walk(node)):
            from . import recursion  # which is seldom needed

            node.body = recursion.on_a_stack(node, self.parameters, self._live_in) + node.body
        self.expressions = Expressions(owner, self.parameters[0] if named else "")
        self.globals: set[str] = set()
        self.nonlocals: set[str] = set()
        self.shared: set[str] = set()  # assigned by inner functions
        self.count = 0

    def _live_in(self, statements: list[Any]) -> Names:
        other = Converter(nodes.define(self.node, "", []), self.owner, False)
        return flow.live_before(other._parse(statements), Live(flow.NOTHING)) | other.expressions.captured

    def convert(self, is_outermost: bool) -> ast.FunctionDef:
        node = self.node
        block = self._parse([*node.body, at(node.body[-1], ast.Return(None))])
        self.shared |= self.expressions.shared
        own = (flow.assigned(block) | self.expressions.shared | set(self.parameters)) - self.nonlocals
        self.free = flow.live_before(block, Live(flow.NOTHING)) - own | self.expressions.captured - own
        self.escaping = (self.shared | self.nonlocals) - own
        self.shared &= own
        prologue: list[Any] = [at(node, ast.Nonlocal(sorted(self.nonlocals)))] if self.nonlocals else []
        outside = ((flow.assigned(block) | self.expressions.shared) & self.globals) | (
            self.escaping if is_outermost else set()
        )
        if outside:
            prologue.append(statement(call(node.body[0], "refuse", _OUTER_STORE.format(min(outside)))))
        for local in sorted(own - set(self.parameters)):  # an annotation makes it local, and leaves it unbound
            prologue.append(at(node, ast.AnnAssign(name(node, local, nodes.STORE), nodes.literal(node, 0), None, 1)))
        if self.shared:
            variables = at(node, ast.Tuple([name(node, each) for each in sorted(self.shared)], nodes.LOAD))
            prologue.append(statement(call(node, "share", nodes.function(node, variables))))
        if node.args.kwarg:
            prologue.append(assign(node, node.args.kwarg.arg, call(node, "Dict", name(node, node.args.kwarg.arg))))

        if not any(step.exits for step in block[:-1]) and block[-1].kind in ("return", "raise"):
            last = block[-1]
            body = self._emit(block[:-1], Live(last.loads)) + [last.node]
        else:
            body = [assign(node, RESULT, nodes.runtime(node, "DEAD"))]
            run = self._define(node, body, self._emit(block, Live(flow.NOTHING)), flow.assigned(block))
            body += [
                statement(at(node, ast.Call(run, [], []))),
                at(node, ast.Return(call(node, "arrived", name(node, RESULT)))),
            ]
        node.body = prologue + body
        return node

    def _parse(self, statements: list[Any]) -> list[Step]:
        return flow.straighten([step for node in statements for step in self._steps(node)])

    def _step(self, kind: str, node: Any, convert: Any = None) -> Step:
        """Converts the expressions of a statement, and notes their names."""
        self.expressions.loads, self.expressions.stores = set(), set()
        converted = convert() if convert else self.expressions.visit(node)
        step = Step(kind, node, self.expressions.loads, self.expressions.stores)
        if kind in ("if", "loop"):
            step.head = converted
        else:
            step.node = converted
        return step

    def _steps(self, node: Any) -> list[Step]:
        visit, test = self.expressions.visit, self.expressions.test
        match node:
            case ast.Expr(value=ast.Yield() | ast.YieldFrom() as item):
                return self._steps(lowering.lower_yield(item))
            case ast.Try(finalbody=[]):
                return self._parse(lowering.lower_try(node))
            case ast.Try(finalbody=final):
                node.finalbody = []
                body, cleanup = self._parse([node] if node.handlers else node.body), self._parse(final)
                if flow.exits(cleanup):
                    return [
                        Step("raise", statement(call(node, "refuse", "a finally cannot be compiled with a jump in it")))
                    ]
                self.expressions.captured |= flow.live_before(cleanup, Live(flow.NOTHING))  # live even after a return
                return [Step("finally", node).with_blocks(body, cleanup)]
            case ast.Match():
                return self._parse(lowering.lower_match(node))
            case ast.Assert():
                return self._parse(lowering.lower_assert(node))
            case ast.Assign() | ast.Expr() | ast.Pass():
                return [self._step("plain", node), *self._starred(*getattr(node, "targets", ()))]
            case ast.AugAssign(target=ast.Subscript(value=base, slice=key), op=op, value=value):

                def augment() -> Any:
                    operands = visit(base), visit(key), _IN_PLACE[type(op)], self.expressions.lazy(value)
                    return statement(call(node, "augment", *operands))

                return [self._step("plain", node, augment)]
            case ast.AugAssign() | ast.Delete():
                step = self._step("plain", node)
                step.loads |= step.stores
                if isinstance(node, ast.Delete):
                    step.assigned = frozenset(each.id for each in node.targets if isinstance(each, ast.Name))
                return [step]
            case ast.AnnAssign(target=target, value=value):
                return self._steps(assign(node, target, value)) if value else []
            case ast.If():
                step = self._step("if", node, lambda: test(node.test))
                named = Step("plain", at(node, ast.Pass()))
                named.assigned = step.stores  # a := in the test runs in the enclosing block
                return [named, step.with_blocks(self._parse(node.body), self._parse(node.orelse))]
            case ast.While():
                step = self._step("loop", node, lambda: test(node.test))
                stores, step.stores = step.stores, flow.NOTHING
                step.with_blocks(self._parse(node.body), self._parse(node.orelse)).assigned |= stores
                return [step]
            case ast.For(target=target):
                step = self._step("loop", node, lambda: visit(node.iter))
                body = self._parse([assign(node, target, name(node, "_gyre_item")), *node.body])
                return [step.with_blocks(body, self._parse(node.orelse))]
            case ast.Break() | ast.Continue():
                return [Step("break" if isinstance(node, ast.Break) else "continue", node)]
            case ast.Return():
                step = self._step("return", node)
                step.assigned |= {RESULT}
                return [step]
            case ast.Raise(exc=error) if error:
                return [self._step("raise", node, lambda: statement(call(node, "raise_", visit(error))))]
            case ast.With(items=items, body=body) if not any(item.optional_vars for item in items):
                entries = [
                    statement(at(node, ast.Call(nodes.runtime(node, "enter"), [i.context_expr], []))) for i in items
                ]
                return [step for inner in entries + body for step in self._steps(inner)]
            case ast.FunctionDef():
                return [self._inner_function(node)]
            case ast.Global() | ast.Nonlocal():
                (self.globals if isinstance(node, ast.Global) else self.nonlocals).update(node.names)
                return []
            case ast.Import() | ast.ImportFrom():
                modules = [alias.name for alias in node.names] if isinstance(node, ast.Import) else [node.module]
                bound = [(alias.asname or alias.name).partition(".")[0] for alias in node.names]
                return [Step("plain", statement(call(node, "check_import", *modules))), Step("plain", node, (), bound)]
        remedy = _REMEDIES.get(type(node), "this statement cannot be compiled; move it outside the jitted function")
        return [Step("raise", statement(call(node, "refuse", remedy)))]

    def _starred(self, *targets: Any) -> list[Step]:
        """Unpacking makes plain lists, which the tracer would not see change."""
        stars = [n for t in targets if isinstance(t, ast.Tuple | ast.List) for n in ast.walk(t)]
        texts = [(n, n.value.id) for n in stars if isinstance(n, ast.Starred) and isinstance(n.value, ast.Name)]
        return [Step("plain", assign(n, text, call(n, "new_list", name(n, text))), [text], [text]) for n, text in texts]

    def _inner_function(self, node: ast.FunctionDef) -> Step:
        def convert() -> ast.FunctionDef:
            inner = Converter(node, self.owner, lowering.has_yield(node))
            node.args = self.expressions.visit(node.args)
            node.decorator_list = [self.expressions.visit(each) for each in node.decorator_list]
            inner.convert(is_outermost=False)
            self.expressions.captured |= inner.free
            self.expressions.stores.add(node.name)
            self.shared |= inner.escaping
            return node

        return self._step("plain", node, convert)

    def _define(self, place: Any, out: list[Any], body: list[Any], assigned: Names, *parameters: str) -> Any:
        self.count += 1
        declared = [at(place, ast.Nonlocal(sorted(assigned)))] if assigned else []
        out.append(nodes.define(place, f"_gyre_{self.count}", declared + body or [at(place, ast.Pass())], *parameters))
        return name(place, f"_gyre_{self.count}")

    def _variables(self, assigned: Names, *lives: Names) -> list[tuple[str, ...]]:
        """The names that a construct assigns, and those of them that are in each set. The tracer knows shared ones."""
        own = assigned - self.shared - self.nonlocals
        always = self.expressions.captured | {RESULT}
        return [tuple(sorted(own)), *(tuple(sorted(own & (live | always))) for live in lives)]

    def _emit(self, block: list[Step], live: Live) -> list[Any]:
        lives = [live]
        for step in reversed(block[1:]):
            lives.insert(0, live._replace(after=step.live_before(lives[0])))
        out: list[Any] = []
        for position, (step, its_live) in enumerate(zip(block, lives, strict=False)):
            place = step.node
            if step.kind in ("plain", "raise"):
                out.append(place)
                continue
            if step.kind == "return":
                out.append(assign(place, RESULT, call(place, "returning", place.value)))
            emit = {"if": self._branch, "loop": self._loop, "finally": self._finally}.get(step.kind)
            status = emit(step, its_live, out) if emit else nodes.runtime(place, step.kind.upper())
            if step.exits and (rest := block[position + 1 :]):
                whole = Step("if", place).with_blocks(rest, [step])
                names = self._variables(flow.assigned(rest), whole.live_after(live))
                go_on = self._define(rest[0].node, out, self._emit(rest, live), flow.assigned(rest))
                return [*out, at(place, ast.Return(call(place, "then", status, go_on, *names)))]
            out.append(at(place, ast.Return(status)) if step.exits else statement(status))
        return out

    def _branch(self, step: Step, live: Live, out: list[Any]) -> Any:
        then = self._define(step.node, out, self._emit(step.body, live), step.assigned)
        orelse = self._define(step.node, out, self._emit(step.orelse, live), step.assigned) if step.orelse else None
        return call(step.node, "if_", step.head, then, orelse, *self._variables(step.assigned, step.live_after(live)))

    def _finally(self, step: Step, live: Live, out: list[Any]) -> Any:
        after = Live(step.live_after(live))
        body = self._define(step.node, out, self._emit(step.body, live), step.assigned)
        return call(
            step.node, "finally_", body, self._define(step.node, out, self._emit(step.orelse, after), step.assigned)
        )

    def _loop(self, step: Step, live: Live, out: list[Any]) -> Any:
        place, head = step.node, step.live_at_head(live)
        inside = Live(head, live.after, head)
        assigned = step.assigned if isinstance(place, ast.While) else flow.assigned(step.body)
        names = self._variables(assigned, head | live.after, flow.live_before(step.body, inside))
        if isinstance(place, ast.While):
            test = self._define(place, out, [at(place, ast.Return(step.head))], assigned)
            body = self._define(place, out, self._emit(step.body, inside), assigned)
            status = call(place, "while_", test, body, *names[:2], bool(step.orelse))
        else:
            body = self._define(place, out, self._emit(step.body, inside), assigned, "_gyre_item")
            status = call(place, "for_", step.head, body, *names, bool(step.orelse))
        if step.orelse:
            orelse = self._define(place, out, self._emit(step.orelse, live), flow.assigned(step.orelse))
            names = self._variables(flow.assigned(step.orelse), step.live_after(live))
            status = call(place, "otherwise", status, orelse, *names)
        return call(place, "returned", status) if step.ends and step.exits == {"return"} else status
