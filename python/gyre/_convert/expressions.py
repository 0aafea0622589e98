"""Rewrites the expressions that no operator method can see: calls, logic, subscripts, displays and comprehensions."""

import ast
from collections.abc import Callable
from typing import Any

from . import nodes
from .nodes import LOAD, at, call, function, name

_COMPARISONS = {
    ast.Eq: "eq",
    ast.NotEq: "ne",
    ast.Lt: "lt",
    ast.LtE: "le",
    ast.Gt: "gt",
    ast.GtE: "ge",
    ast.Is: "is_",
    ast.IsNot: "is_not",
    ast.In: "in_",
    ast.NotIn: "not_in",
}


def _is_arithmetic(node: ast.AST) -> bool:
    return isinstance(node, ast.BinOp) or (isinstance(node, ast.Constant) and not isinstance(node.value, str))


class Expressions(ast.NodeTransformer):
    """Also gathers the names that are read and assigned."""

    def __init__(self, owner: str, first_parameter: str) -> None:
        self.owner, self.first_parameter = owner.lstrip("_"), first_parameter
        self.loads: set[str] = set()
        self.stores: set[str] = set()
        self.captured: set[str] = set()  # read by inner functions, at any time
        self.shared: set[str] = set()  # assigned by a := that has become part of a lambda
        self.is_lazy = self.in_lambda = False

    def test(self, node: Any) -> Any:
        """An expression of which only the truth counts."""
        if isinstance(node, ast.BoolOp):
            return self._logic(node, self.test)
        return call(node, "truth", self.visit(node))

    def lazy(self, node: Any, convert: Callable[[Any], Any] | None = None, *names: str) -> Any:
        was_lazy, self.is_lazy = self.is_lazy, True
        body = (convert or self.visit)(node)
        self.is_lazy = was_lazy
        return function(node, body, *names)

    def _logic(self, node: ast.BoolOp, convert: Callable[[Any], Any]) -> Any:
        kind = "and_" if isinstance(node.op, ast.And) else "or_"
        return call(node, kind, convert(node.values[0]), *(self.lazy(value, convert) for value in node.values[1:]))

    def visit_Name(self, node: ast.Name) -> Any:
        (self.stores if isinstance(node.ctx, ast.Store) else self.loads).add(node.id)
        return node

    def visit_NamedExpr(self, node: ast.NamedExpr) -> Any:
        if not self.is_lazy:
            return self.generic_visit(node)
        if self.in_lambda:
            return call(node, "refuse", "this := cannot be compiled in a lambda; write a def")
        self.shared.add(node.target.id)
        return call(node, "bind", function(node, name(node, node.target.id)), self.visit(node.value))

    def visit_Constant(self, node: ast.Constant) -> Any:
        return node

    def visit_Attribute(self, node: ast.Attribute) -> Any:
        if node.attr == "__dict__":
            return at(
                node, ast.Attribute(call(node, "refuse", "name each attribute instead of __dict__"), "_", node.ctx)
            )
        if self.owner and node.attr.startswith("__") and not node.attr.endswith("__"):
            node.attr = f"_{self.owner}{node.attr}"
        node.value = self.visit(node.value)
        return node

    def visit_BinOp(self, node: ast.BinOp) -> Any:
        node.left, node.right = self.visit(node.left), self.visit(node.right)
        if isinstance(node.op, ast.Mod) and isinstance(node.left, ast.Constant) and isinstance(node.left.value, str):
            return call(node, "percent", node.left, node.right)
        return node

    def visit_BoolOp(self, node: ast.BoolOp) -> Any:
        return self._logic(node, self.visit)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> Any:
        return call(node, "not_", self.test(node.operand)) if isinstance(node.op, ast.Not) else self.generic_visit(node)

    def visit_IfExp(self, node: ast.IfExp) -> Any:
        return call(node, "select", self.test(node.test), self.lazy(node.body), self.lazy(node.orelse))

    def visit_Compare(self, node: ast.Compare) -> Any:
        kinds = tuple(_COMPARISONS[type(op)] for op in node.ops)
        first, *rest = [
            at(side, ast.Tuple(side.elts, LOAD)) if kind in ("in_", "not_in") and isinstance(side, ast.Set) else side
            for kind, side in zip(("", *kinds), [node.left, *node.comparators], strict=True)
        ]
        if len(kinds) == 1 and len(kinds[0]) == 2 and _is_arithmetic(rest[0]):
            return self.generic_visit(node)
        return call(node, "compare", kinds, self.visit(first), self.visit(rest[0]), *map(self.lazy, rest[1:]))

    def visit_Subscript(self, node: ast.Subscript) -> Any:
        self.generic_visit(node)
        return call(node, "item", node.value, node.slice) if isinstance(node.ctx, ast.Load) else node

    def visit_Call(self, node: ast.Call) -> Any:
        callee = node.func.id if isinstance(node.func, ast.Name) else ""
        if callee == "super" and not node.args:
            node.args = [name(node, "__class__"), name(node, self.first_parameter)]
        if isinstance(node.func, ast.Attribute) and getattr(node.func.value, "id", "") == nodes.RUNTIME:
            return self.generic_visit(node)
        target = self.visit(node.func)
        if callee == "zip" and len(node.args) == 1 and isinstance(node.args[0], ast.Starred) and not node.keywords:
            return call(node, "unzipped", target, self.visit(node.args[0].value))
        args = [self._lazy_items(arg) if isinstance(arg, ast.GeneratorExp) else self.visit(arg) for arg in node.args]
        keywords = [self.visit(keyword) for keyword in node.keywords]
        return at(node, ast.Call(nodes.runtime(node, "call"), [target, *args], keywords))

    def visit_Assign(self, node: ast.Assign) -> Any:
        target, is_display = node.targets[0], isinstance(node.value, ast.Tuple)
        self.generic_visit(node)
        unpacks = isinstance(target, ast.Tuple | ast.List) and not any(isinstance(n, ast.Starred) for n in target.elts)
        if unpacks and len(node.targets) == 1 and not is_display:
            node.value = call(node, "unpacked", node.value, len(target.elts))  # type: ignore[attr-defined]
        return node

    def visit_List(self, node: ast.List) -> Any:
        self.generic_visit(node)
        return call(node, "new_list", node) if isinstance(node.ctx, ast.Load) else node

    def visit_Dict(self, node: ast.Dict) -> Any:
        return call(node, "new_dict", self.generic_visit(node))

    def _lazy_items(self, node: Any) -> Any:
        """Its first iterable is evaluated at once."""
        first = node.generators[0]
        iterable, first.iter = self.visit(first.iter), name(node, "_gyre_first")
        produce = self._generator(node)
        self.loads.discard("_gyre_first")
        produce.args = nodes.parameters(node, ["_gyre_first", "_gyre_consumer"])
        return call(node, "generator", produce, iterable)

    def _generator(self, node: Any, element: Any = None) -> Any:
        """A function that gives each element to a consumer, which may stop it as a loop's body would."""
        was_lazy, self.is_lazy = self.is_lazy, True
        has_closures = any(isinstance(inner, ast.Lambda) for inner in ast.walk(element or node.elt))
        body = at(node, ast.Call(name(node, "_gyre_consumer"), [self.visit(element or node.elt)], []))
        for clause in reversed(node.generators):
            for condition in reversed(clause.ifs):
                body = call(condition, "if_", self.test(condition), function(node, body), None, (), ())
            if has_closures:
                targets = [name(node, n.id) for n in ast.walk(clause.target) if isinstance(n, ast.Name)]
                rebinding = call(
                    node, "rebind", name(node, "_gyre_consumer"), function(node, at(node, ast.Tuple(targets, LOAD)))
                )
                body = at(node, ast.BoolOp(ast.Or(), [rebinding, body]))
            # A comprehension of one trip binds the targets.
            once = ast.comprehension(clause.target, at(node, ast.Tuple([name(node, "_gyre_item")], LOAD)), [], 0)
            bound = at(node, ast.Subscript(at(node, ast.ListComp(body, [once])), nodes.literal(node, 0), LOAD))
            body = call(clause.iter, "each", self.visit(clause.iter), function(node, bound, "_gyre_item"))
        self.is_lazy = was_lazy
        return function(node, body, "_gyre_consumer")

    def visit_ListComp(self, node: Any) -> Any:
        return call(node, "collect", self._generator(node))

    def visit_DictComp(self, node: ast.DictComp) -> Any:
        return call(node, "collect_dict", self._generator(node, at(node, ast.Tuple([node.key, node.value], LOAD))))

    def visit_JoinedStr(self, node: ast.JoinedStr) -> Any:
        return call(node, "text", *map(self.visit, node.values))

    def visit_FormattedValue(self, node: ast.FormattedValue) -> Any:
        spec = self.visit(node.format_spec) if node.format_spec else ""
        return call(node, "formatted", self.visit(node.value), node.conversion, spec)

    def visit_Lambda(self, node: ast.Lambda) -> Any:
        node.args = self.visit(node.args)
        outer = self.loads, self.stores, self.is_lazy, self.in_lambda
        self.loads, self.stores, self.is_lazy, self.in_lambda = set(), set(), False, True
        node.body = self.visit(node.body)
        self.captured |= self.loads - {arg.arg for arg in node.args.args}
        outer[0].update(self.loads)
        self.loads, self.stores, self.is_lazy, self.in_lambda = outer
        return node

    def visit_GeneratorExp(self, node: ast.GeneratorExp) -> Any:
        """It runs later, on the variables as they are then."""
        outer, self.loads = self.loads, set()
        converted = self._lazy_items(node)
        targets = {n.id for clause in node.generators for n in ast.walk(clause.target) if isinstance(n, ast.Name)}
        self.captured |= self.loads - targets
        self.loads = outer | self.loads
        return converted

    def visit_Yield(self, node: ast.AST) -> Any:
        return call(node, "refuse", "this can be compiled only as a statement, whose value is not used")

    visit_YieldFrom = visit_Await = visit_Yield

    def visit_Set(self, node: ast.Set) -> Any:
        return call(node, "call", nodes.runtime(node, "new_set"), self.visit(at(node, ast.Tuple(node.elts, LOAD))))

    def visit_SetComp(self, node: ast.SetComp) -> Any:
        return call(node, "call", nodes.runtime(node, "new_set"), call(node, "generator", self._generator(node)))
