"""Finds the syntax tree of a function, parsing no more of its file than it must."""

import ast
import functools
import linecache
import marshal
import os
import sys
import time
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import Any

from .._errors import Line

_STARTED = time.time()
# The text of each function's file when it was decorated, since the file may be edited before the first call.
_texts: dict[tuple[str, CodeType], list[str]] = {}
_read_at: dict[tuple[str, CodeType], float] = {}
# The name and text of the file of each function that was pickled elsewhere. Pickling drops the name from its code.
_received: dict[CodeType, tuple[str, list[str]]] = {}
Texts = dict[bytes, tuple[str, list[str]]]  # the same, by marshalled code


def file_of(code: CodeType) -> str:
    return _received[code][0] if code in _received else code.co_filename


def remember(code: CodeType, module_globals: dict[str, Any]) -> list[str]:
    file = code.co_filename
    if not _texts.get((file, code)):
        linecache.checkcache(file)
        lines = _received[code][1] if code in _received else linecache.getlines(file, module_globals)
        if not lines and file == "<string>" and sys.argv[:1] == ["-c"]:
            lines = sys.orig_argv[-len(sys.argv)].splitlines(keepends=True)
        _texts[file, code], _read_at[file, code] = lines, time.time()
    return _texts[file, code]


def texts_for(function: Any) -> Texts:
    """The files of a function, and of those from `__main__` that it names: each cell of a notebook is a file."""
    texts, waiting, seen = {}, [function], set()
    while waiting:
        value = waiting.pop()
        if id(value) in seen:
            continue
        seen.add(id(value))
        if isinstance(value, functools.partial):
            waiting += [value.func, *value.args]
        elif isinstance(value, FunctionType) and (value is function or value.__module__ == "__main__"):
            code = value.__code__
            texts[marshal.dumps(code)] = file_of(code), remember(code, value.__globals__)
            waiting += [each for each in value.__globals__.values() if isinstance(each, FunctionType | type)]
        elif isinstance(value, type) and value.__module__ == "__main__":
            waiting += vars(value).values()
    return texts


def receive(texts: Texts) -> None:
    _received.update({marshal.loads(code): text for code, text in texts.items()})


def _spans(code: CodeType) -> Iterator[tuple[int, int, int, int]]:
    for line, end_line, column, end_column in code.co_positions():
        if line and end_line and column is not None and end_column:
            yield line, column, end_line, end_column


def _last_line(code: CodeType) -> int:
    return max((end or 0 for _, end, _, _ in code.co_positions()), default=0)


def _find_def(code: CodeType, lines: list[str]) -> ast.FunctionDef | None:
    first = code.co_firstlineno - 1
    is_indented = lines[first][0] in " \t"
    prefix = "\n" * (first - 1) + "if 1:\n" if is_indented else "\n" * first
    last = max(_last_line(code), first + 1)
    for end in range(last, min(last + 200, len(lines)) + 1):  # closing brackets have no instructions
        try:
            node: Any = ast.parse(prefix + "".join(lines[first:end])).body[0]
        except (SyntaxError, IndexError):
            continue
        node = node.body[0] if is_indented else node
        return node if isinstance(node, ast.FunctionDef) and node.name == code.co_name else None
    return None


@functools.lru_cache(8)
def _lambdas(text: str) -> list[ast.Lambda]:
    return [node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Lambda)]


def _find_lambda(code: CodeType, lines: list[str]) -> ast.FunctionDef | None:
    def holds_the_code(node: ast.Lambda) -> bool:
        start, end = (node.lineno, node.col_offset), (node.end_lineno, node.end_col_offset)
        return node.lineno == code.co_firstlineno and all(start <= s[:2] and s[2:] <= end for s in _spans(code))

    def is_its_body(node: ast.Lambda) -> bool:
        return all((node.body.lineno, node.body.col_offset) <= span[:2] for span in _spans(code))

    text = "".join(lines)
    found = [node for node in _lambdas(text) if holds_the_code(node) and is_its_body(node)]
    if not found or (len(found) > 1 and not any(_spans(code))):
        return None
    # The innermost, parsed afresh since conversion changes a tree.
    node = found[-1]
    segment = " " * node.col_offset + (ast.get_source_segment(text, node) or "")
    copy: Any = ast.parse("\n" * (node.lineno - 1) + f"({segment})", mode="eval").body
    body: list[ast.stmt] = [ast.copy_location(ast.Return(copy.body), copy.body)]
    return ast.copy_location(ast.FunctionDef(name="<lambda>", args=copy.args, body=body, decorator_list=[]), copy)  # type: ignore[call-overload,no-any-return,unused-ignore]


def _holds(code: CodeType, wanted: CodeType) -> bool:
    return code == wanted or any(_holds(inner, wanted) for inner in code.co_consts if isinstance(inner, CodeType))


def _is_outdated(code: CodeType, lines: list[str]) -> bool:
    """Whether the file has been edited since the function was defined."""
    try:
        is_recent = _STARTED < os.path.getmtime(code.co_filename) < _read_at[code.co_filename, code]
        return is_recent and not _holds(compile("".join(lines), code.co_filename, "exec", dont_inherit=True), code)
    except OSError:
        return False
    except SyntaxError:
        return True


def syntax_of(code: CodeType, module_globals: dict[str, Any]) -> ast.FunctionDef:
    lines = remember(code, module_globals)
    if _is_outdated(code, lines):
        raise Line(code.co_filename, code.co_firstlineno).refusal(
            f"this file has changed since {code.co_name} was defined; reload its module"
        )
    find = _find_lambda if code.co_name == "<lambda>" else _find_def
    node = find(code, lines) if code.co_firstlineno <= len(lines) else None
    if node is None:
        raise Line(code.co_filename, code.co_firstlineno).refusal(
            f"the source of {code.co_name} cannot be found. Define it with a plain def, in a file or a notebook"
        )
    return node
