"""The user's text, as far as it is at hand."""

from __future__ import annotations

import ast
import linecache
import warnings
from functools import lru_cache
from typing import Any

from plaingrad.ir import Position


def source_line(file: str, line: int) -> str:
    return linecache.getline(file, line).rstrip().expandtabs(4)


def first_line(function: ast.FunctionDef) -> int:
    return min([function.lineno, *(x.lineno for x in function.decorator_list)])


def function_around(position: Position) -> ast.FunctionDef | None:
    """The innermost `def`. A lambda at the top has none, and nor has code with no source."""
    functions = _functions(position.file, "".join(linecache.getlines(position.file)))
    around = [x for x in functions if first_line(x) <= position.line <= (x.end_lineno or 0)]
    return max(around, key=first_line, default=None)


def definition_of(function: Any) -> Position | None:
    """Its first line, which is that of a decorator if it has one."""
    code = getattr(function, "__code__", None)
    return code and Position(code.co_filename, code.co_name, code.co_firstlineno)


def loop_lines(node: ast.AST) -> list[int]:
    """Of a function's own `for` and `while` statements."""
    parts = [x for x in ast.iter_child_nodes(node) if not isinstance(x, ast.FunctionDef | ast.expr)]
    own = [node.lineno] if isinstance(node, ast.For | ast.While) else []
    return own + [line for part in parts for line in loop_lines(part)]


@lru_cache(maxsize=16)
def _functions(file: str, text: str) -> list[ast.FunctionDef]:
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text, file)
    except (SyntaxError, ValueError):
        return []
    return [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]
