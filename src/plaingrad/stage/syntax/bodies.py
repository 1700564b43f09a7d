"""What the text of a function says before it runs: its variables, and how its loops may end."""

from __future__ import annotations

import ast
from functools import cached_property, lru_cache
from typing import Any

from plaingrad.stage.syntax.liveness import Liveness
from plaingrad.stage.syntax.names import (
    COMPREHENSIONS,
    FUNCTIONS,
    bound_by,
    bound_names,
    own_nodes,
    used_names,
)

LOOPS = (ast.For, ast.While)
CONSUMERS = {
    *("all", "any", "dict", "extend", "fromiter", "fsum", "join", "list"),
    *("max", "min", "next", "prod", "set", "sorted", "sum", "tuple"),
}


def _lasting_generators(nodes: list[ast.AST]) -> list[ast.GeneratorExp]:
    """The generator expressions that may read their variables after their statement has ended."""
    calls = [node for node in nodes if isinstance(node, ast.Call) and node.args]
    consumed = {
        call.args[0]
        for call in calls
        if getattr(call.func, "id", None) in CONSUMERS
        or getattr(call.func, "attr", "") in CONSUMERS
    }
    return [node for node in nodes if isinstance(node, ast.GeneratorExp) and node not in consumed]


def _reads_any_variable(node: ast.AST) -> bool:
    if not isinstance(node, ast.Call):
        return False
    name = getattr(node.func, "id", None)
    return (name in ("locals", "vars") and not node.args) or (name == "eval" and len(node.args) < 2)


class LoopFacts:
    def __init__(self, loop: ast.For | ast.While) -> None:
        nodes = list(own_nodes(loop.body))
        direct = list(own_nodes(loop.body, skip=LOOPS))
        for inner in [node for node in direct if isinstance(node, LOOPS)]:
            direct += [node for node in own_nodes(inner.orelse) if isinstance(node, ast.Break)]
        self.breaks = any(isinstance(node, ast.Break) for node in direct)
        # A yield returns when the consumer leaves its own loop.
        self.returns = any(
            isinstance(node, ast.Return | ast.Yield | ast.YieldFrom) for node in nodes
        )
        self.has_inner_loop = any(isinstance(node, LOOPS) for node in nodes)
        self.assigned = bound_names(loop.body)
        self.rebound = bound_names(node for node in nodes if isinstance(node, ast.Assign))


loop_facts = lru_cache(maxsize=4096)(LoopFacts)


class Body:
    """The statements of a function, a lambda or a comprehension."""

    def __init__(self, name: str, statements: list[ast.stmt], arguments: ast.arguments) -> None:
        self.name, self.statements, self.arguments = name, statements, arguments
        nodes = list(own_nodes(statements))
        self.globals = frozenset(n for x in nodes if isinstance(x, ast.Global) for n in x.names)
        shared = self.globals | {n for x in nodes if isinstance(x, ast.Nonlocal) for n in x.names}
        self.parameters = [x.arg for x in ast.iter_child_nodes(arguments) if isinstance(x, ast.arg)]
        self.locals = bound_by(nodes).union(self.parameters) - shared
        self.is_generator = any(isinstance(node, ast.Yield | ast.YieldFrom) for node in nodes)
        scopes = [x for x in nodes if isinstance(x, (*FUNCTIONS, *COMPREHENSIONS, ast.ClassDef))]
        nested = [x for scope in scopes for x in ast.walk(scope)]
        inner = [x for x in nested if isinstance(x, FUNCTIONS)]
        self.captured = used_names(*inner, *_lasting_generators([*nodes, *nested]))
        if any(map(_reads_any_variable, nodes)):
            self.captured |= self.locals
        self.is_class = False

    @cached_property
    def liveness(self) -> Liveness:
        return Liveness(self.statements)


SOURCE = ".0"  # the parameter of a comprehension, as CPython names it


@lru_cache(maxsize=4096)
def body_of(node: Any) -> Body:
    if isinstance(node, ast.FunctionDef):
        return Body(node.name, node.body, node.args)
    if isinstance(node, ast.ClassDef):
        body = Body(node.name, node.body, ast.arguments([], [], None, [], [], None, []))
        body.is_class, body.locals = True, body.locals | {"__class__"}
        body.captured = body.locals
        return body
    if isinstance(node, ast.Lambda):
        return Body("<lambda>", [ast.copy_location(ast.Return(node.body), node.body)], node.args)
    return _as_generator(node)


def _as_generator(node: Any) -> Body:
    """A comprehension is a generator function of its first iterable."""
    is_dict = isinstance(node, ast.DictComp)
    item = ast.Tuple([node.key, node.value], ast.Load()) if is_dict else node.elt
    inner: ast.stmt = ast.Expr(ast.Yield(item))
    for clause in reversed(node.generators):
        for test in reversed(clause.ifs):
            inner = ast.If(test, [inner], [])
        source = ast.Name(SOURCE, ast.Load()) if clause is node.generators[0] else clause.iter
        inner = ast.For(clause.target, source, [inner], [])
    ast.fix_missing_locations(ast.copy_location(inner, node))
    shared = [x.target.id for x in ast.walk(node) if isinstance(x, ast.NamedExpr)]
    statements = [ast.copy_location(ast.Nonlocal(shared), node), inner]
    return Body(
        "<comprehension>", statements, ast.arguments([], [ast.arg(SOURCE)], None, [], [], None, [])
    )
