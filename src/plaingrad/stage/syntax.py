"""What the text of a function says before it runs: its names, and where each is still needed."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from typing import Any

Names = frozenset[str]
NOTHING: Names = frozenset()
COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
LOOPS = (ast.For, ast.While)
CONSUMERS = {
    *("all", "any", "dict", "extend", "fromiter", "fsum", "join", "list"),
    *("max", "min", "next", "prod", "set", "sorted", "sum", "tuple"),
}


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
    return _bound_by(own_nodes(roots))


def _bound_by(nodes: Iterable[ast.AST]) -> Names:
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
        parameters = {node.arg for node in ast.walk(arguments) if isinstance(node, ast.arg)}
        self.locals = (_bound_by(nodes) | parameters) - shared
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


class Liveness:
    """A variable is live where some path may still read it. Only live ones need be merged."""

    def __init__(self, statements: Sequence[ast.stmt]) -> None:
        self.after: dict[ast.stmt, Names] = {}
        self.during: dict[ast.stmt, Names] = {}
        self.between_trips: dict[ast.stmt, Names] = {}
        self.in_handlers: dict[ast.stmt, Names] = {}
        self._exposed: dict[ast.stmt, Names] = {}  # what a trip of each loop reads before it writes
        self._block(statements, NOTHING, NOTHING)

    def _block(self, statements: Sequence[ast.stmt], live: Names, on_jump: Names) -> Names:
        for statement in reversed(statements):
            self.after[statement] = live
            before = self._statement(statement, live, on_jump)
            self.during[statement], live = before | live, before
        return live

    def _statement(self, node: ast.stmt, live: Names, on_jump: Names) -> Names:
        match node:
            case ast.If():
                arms = self._block(node.body, live, on_jump) | self._block(
                    node.orelse, live, on_jump
                )
                return used_names(node.test) | arms
            case ast.For() | ast.While():
                return self._loop(node, live | self._block(node.orelse, live, on_jump))
            case ast.With():
                is_silent = all(
                    getattr(getattr(x.context_expr, "func", None), "attr", None) == "errstate"
                    for x in node.items
                )
                after = self.in_handlers[node] = NOTHING if is_silent else live
                return used_names(*node.items) | self._block(node.body, live, on_jump) | after
            case ast.Try():
                return self._try(node, live, on_jump)
            case ast.Match():
                cases = [self._block(case.body, live, on_jump) for case in node.cases]
                return live.union(used_names(node), *cases)
            case ast.Break() | ast.Continue():
                return on_jump
            case ast.Return() | ast.Raise():
                return used_names(node)
            case ast.Assign():
                return (live - bound_names(node.targets)) | used_names(node)
        return live | used_names(node)

    def _try(self, node: ast.Try, live: Names, on_jump: Names) -> Names:
        final = self._block(node.finalbody, NOTHING, on_jump)
        self._block(node.finalbody, live, on_jump)
        live |= final
        handlers = [self._block(x.body, live, on_jump) | used_names(x.type) for x in node.handlers]
        self.in_handlers[node] = final.union(*handlers)
        return self._block([*node.body, *node.orelse], live, on_jump) | self.in_handlers[node]

    def _loop(self, node: ast.For | ast.While, live: Names) -> Names:
        if node not in self._exposed:
            self._exposed[node] = self._block(node.body, NOTHING, NOTHING)
        exposed = self._exposed[node]
        if isinstance(node, ast.For):
            live |= (exposed - bound_names([node.target])) | used_names(node.target)
        else:
            live |= exposed | used_names(node.test)
        self.between_trips[node] = live
        self._block(node.body, live, live)
        return live | used_names(node.iter) if isinstance(node, ast.For) else live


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
