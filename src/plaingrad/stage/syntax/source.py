"""Finds the syntax tree of a running function.

A file may have changed since it was imported, so its text counts only if it compiles to the very
code that is running.
"""

from __future__ import annotations
import __future__

import ast
import dis
import linecache
import os
import re
import warnings
from bisect import bisect_left
from collections.abc import Iterator
from functools import lru_cache
from types import CodeType
from typing import Any

from plaingrad.errors import CannotCompileError
from plaingrad.ir import Position, current_position

Definition = ast.FunctionDef | ast.Lambda
PADDING = ("GET_ITER", "NOP", "EXTENDED_ARG")


def definition_of(code: CodeType, module_globals: dict[str, Any]) -> Definition:
    text = "".join(linecache.getlines(code.co_filename, module_globals))
    found = _find(code, text)
    if found is None:
        if os.path.isfile(code.co_filename):
            # `checkcache` would miss an edit that leaves the size and the time as they were.
            linecache.cache.pop(code.co_filename, None)
        text = "".join(linecache.getlines(code.co_filename, module_globals))
        found = _find(code, text)
    if found is None:
        # From Python 3.13, all that `eval` makes seems to come from the text given to `-c`.
        is_stale = bool(text) and code.co_filename != "<string>"
        why = "file has changed since it was imported" if is_stale else "source is not at hand"
        raise CannotCompileError(
            f"cannot compile {code.co_name}: its {why}",
            "Reload its module." if is_stale else "Define it in a file or in a notebook cell.",
            current_position() or Position(code.co_filename, code.co_name, code.co_firstlineno),
        )
    return found


@lru_cache(maxsize=64)
def _parse(text: str) -> ast.Module | None:
    """The tree, with private names spelled as Python stores them."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text)
    except (SyntaxError, ValueError):
        return None
    # Visiting a whole file takes longer than staging most functions.
    if not all(name.endswith("__") for name in re.findall(r"__\w*", text)):
        _Mangler().visit(tree)
    return tree


@lru_cache(maxsize=256)
def _compile(text: str, statement: int | None, flags: int) -> frozenset[CodeType]:
    flags |= ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    try:
        with warnings.catch_warnings(action="ignore"):
            part = text if statement is None else ast.Module([ast.parse(text).body[statement]], [])
            return frozenset(_nested(compile(part, "", "exec", flags, dont_inherit=True)))
    except SyntaxError:
        return frozenset()


def _nested(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from _nested(constant)


def _is_among(code: CodeType, others: frozenset[CodeType]) -> bool:
    """Releases of one Python share `.pyc` files, but differ in where they put `GET_ITER`."""
    return code in others or any(
        other.co_firstlineno == code.co_firstlineno and _essence(other) == _essence(code)
        for other in others
    )


def _essence(code: CodeType) -> tuple[Any, ...]:
    steps = [x for x in dis.get_instructions(code) if x.opname not in PADDING]
    offsets = [step.offset for step in steps]

    def operand(step: dis.Instruction) -> Any:
        if step.opcode in dis.hasjrel:
            return bisect_left(offsets, step.argval)
        if isinstance(step.argval, CodeType):
            return _essence(step.argval)
        # Before Python 3.12, `dis` does not look up the names of keyword arguments.
        is_constant = step.opcode in dis.hasconst
        return step.arg, repr(code.co_consts[step.arg or 0] if is_constant else step.argval)

    counts = code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount
    body = [(step.opname, operand(step), step.positions) for step in steps]
    return code.co_name, code.co_flags, counts, code.co_varnames, body


def _first_line(node: Any) -> int:
    return int(min(part.lineno for part in [node, *getattr(node, "decorator_list", [])]))


@lru_cache(maxsize=1024)
def _find(code: CodeType, text: str) -> Definition | None:
    tree = _parse(text)
    flags = code.co_flags & __future__.annotations.compiler_flag
    for number, statement in enumerate(tree.body if tree else []):
        if not _first_line(statement) <= code.co_firstlineno <= (statement.end_lineno or 0):
            continue
        # A notebook compiles each statement of a cell alone, which can change the bytecode.
        if any(_is_among(code, _compile(text, part, flags)) for part in (None, number)):
            matches = [node for node in ast.walk(statement) if _defines(node, code)]
            if matches:
                return matches[-1]  # type: ignore[return-value]
    return None


def _defines(node: ast.AST, code: CodeType) -> bool:
    if not isinstance(node, Definition) or _first_line(node) != code.co_firstlineno:
        return False
    if isinstance(node, ast.FunctionDef):
        return node.name == code.co_name
    body = node.body
    start, end = (body.lineno, body.col_offset), (body.end_lineno or 0, body.end_col_offset or 0)
    spans = [
        ((line or 0, column or 0), (end_line or 0, end_column))
        for line, end_line, column, end_column in code.co_positions()
        if end_column
    ]
    names = [arg.arg for arg in node.args.posonlyargs + node.args.args]
    return (
        code.co_name == "<lambda>"
        and tuple(names) == code.co_varnames[: code.co_argcount]
        and (any(start <= a and b <= end for a, b in spans) if spans else _is_alike(node, code))
    )


def _is_alike(node: ast.Lambda, code: CodeType) -> bool:
    """Python 3.12 keeps no columns for a lambda that only returns a constant."""
    maker = compile(ast.Expression(node), "", "eval", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    *_, own = (x for x in maker.co_consts if isinstance(x, CodeType))
    return own.co_code == code.co_code and repr(own.co_consts) == repr(code.co_consts)


class _Mangler(ast.NodeTransformer):
    owner = ""

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        outer, self.owner = self.owner, node.name.lstrip("_")
        self.generic_visit(node)
        self.owner = outer
        return node

    def mangled(self, name: str) -> str:
        is_private = self.owner and name.startswith("__") and not name.endswith("__")
        return f"_{self.owner}{name}" if is_private else name

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        node.attr = self.mangled(node.attr)
        return self.generic_visit(node)
