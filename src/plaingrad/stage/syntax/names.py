"""Which names a piece of syntax binds, and which it reads."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator

Names = frozenset[str]
NOTHING: Names = frozenset()
COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)


def own_nodes(roots: Iterable[ast.AST], skip: tuple[type, ...] = ()) -> Iterator[ast.AST]:
    """The nodes of this scope. Those of a type in `skip` are given, but not entered."""
    pending = list(roots)[::-1]
    while pending:
        yield (node := pending.pop())
        if isinstance(node, COMPREHENSIONS):
            walruses = (inner for inner in ast.walk(node) if isinstance(inner, ast.NamedExpr))
            yield from (walrus.target for walrus in walruses)
        elif not isinstance(node, (*FUNCTIONS, ast.ClassDef, *skip)):
            pending += list(ast.iter_child_nodes(node))[::-1]


def bound_names(roots: Iterable[ast.AST]) -> Names:
    return bound_by(own_nodes(roots))


def bound_by(nodes: Iterable[ast.AST]) -> Names:
    names = set()
    for node in nodes:
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            names.add(node.id)
        elif isinstance(node, ast.alias):
            names.add(node.asname or node.name.partition(".")[0])
        elif isinstance(getattr(node, "name", None) or getattr(node, "rest", None), str):
            names.add(getattr(node, "name", None) or getattr(node, "rest", ""))
    return frozenset(names)


def used_names(*roots: ast.AST | None) -> Names:
    nodes = [node for root in roots if root for node in ast.walk(root)]
    updated = [node.target for node in nodes if isinstance(node, ast.AugAssign)]
    loaded = [node for node in nodes if not isinstance(getattr(node, "ctx", None), ast.Store)]
    return frozenset(node.id for node in updated + loaded if isinstance(node, ast.Name))
