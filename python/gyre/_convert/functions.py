"""From the code of a function to that of its conversion."""

import ast
import builtins
import inspect
from collections.abc import Mapping
from types import CellType, CodeType, FunctionType
from typing import Any, NamedTuple

from . import lowering, nodes
from .source import file_of, syntax_of
from .statements import Converter


class Conversion(NamedTuple):
    code: CodeType
    global_names: tuple[str, ...]  # all that it may read, builtins included

    def bind(self, runtime: Any, its_globals: Mapping[str, Any], cells: Mapping[str, CellType]) -> FunctionType:
        scope = {**its_globals, nodes.RUNTIME: runtime, "__builtins__": builtins}
        return FunctionType(self.code, scope, closure=tuple(cells[name] for name in self.code.co_freevars))


_conversions: dict[tuple[str, CodeType, bool], Conversion] = {}


def _inner_code(code: CodeType) -> CodeType:
    return next(constant for constant in code.co_consts if isinstance(constant, CodeType))


def convert(function: FunctionType, is_guarded: bool = False) -> Conversion:
    code = function.__code__
    key = (code.co_filename, code, is_guarded)
    if key not in _conversions:
        node = syntax_of(code, function.__globals__)
        node.decorator_list, node.args.defaults = [], []
        node.args.kw_defaults = [None] * len(node.args.kwonlyargs)
        if is_guarded and not code.co_flags & inspect.CO_GENERATOR:
            lowering.guard_function(node)
        owner = ["", *code.co_qualname.split(".")][-2]
        converter = Converter(node, "" if owner == "<locals>" else owner, bool(code.co_flags & inspect.CO_GENERATOR))
        converter.convert(is_outermost=True)
        # An enclosing function supplies the closure, and must not make the function's own name part of it.
        own_name = [] if node.name in code.co_freevars else [nodes.at(node, ast.Global([node.name]))]
        enclosing = nodes.define(node, "_gyre_closure", [*own_name, node], *code.co_freevars)
        module = compile(ast.Module([enclosing], []), file_of(code), "exec", dont_inherit=True)
        converted = _inner_code(_inner_code(module)).replace(co_qualname=code.co_qualname)
        _conversions[key] = Conversion(converted, tuple(sorted(converter.free - {*code.co_freevars, nodes.RUNTIME})))
    return _conversions[key]
