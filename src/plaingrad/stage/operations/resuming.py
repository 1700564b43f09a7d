"""Generators that are advanced step by step.

The body becomes that of a function, which is called once for each step on the same variables.
A `yield` notes which one it is and returns. The next call is *resuming*: it skips statements and
tests on its way down to that `yield`, and carries on from there.
"""

from __future__ import annotations

import ast
from functools import lru_cache
from typing import Any

from plaingrad.library.registry import unsupported
from plaingrad.stage.state.slots import END
from plaingrad.stage.syntax.bodies import Body
from plaingrad.stage.syntax.names import own_nodes

# The variables that this adds. The last two hold functions, which go through a `for` loop.
STARTED, RESUMING, DONE, PLACE, SENT, BEGIN, STEP = (
    f".{name}" for name in ("started", "resuming", "done", "place", "sent", "begin", "step")
)


def _get(name: str) -> ast.expr:
    return ast.Name(name, ast.Load())


def _known(value: Any) -> ast.expr:
    return ast.Constant(value)


def _set(name: str, value: Any) -> ast.stmt:
    return ast.Assign(
        [ast.Name(name, ast.Store())], value if isinstance(value, ast.expr) else _known(value)
    )


def _unless_resuming(*statements: ast.stmt) -> ast.stmt:
    return ast.If(ast.UnaryOp(ast.Not(), _get(RESUMING)), list(statements), [])


def _yields(*nodes: ast.AST) -> list[ast.AST]:
    return [node for node in own_nodes(nodes) if isinstance(node, ast.Yield | ast.YieldFrom)]


class _Returns(ast.NodeTransformer):
    def visit_Return(self, node: ast.Return) -> ast.AST:
        if node.value:
            raise unsupported("a generator that returns a value and is advanced step by step")
        return ast.copy_location(ast.Return(_known(END)), node)

    def visit_FunctionDef(self, node: ast.AST) -> ast.AST:
        return node

    def generic_visit(self, node: ast.AST) -> ast.AST:
        """The tree is shared, so it is copied and not changed."""
        if isinstance(node, ast.expr):
            return node
        fields = {
            name: [self.visit(x) if isinstance(x, ast.AST) else x for x in field]
            if isinstance(field, list)
            else field
            for name, field in ast.iter_fields(node)
        }
        return ast.copy_location(type(node)(**fields), node)


class _Resumer:
    def __init__(self, statements: list[ast.stmt]) -> None:
        self.places = {node: k for k, node in enumerate(_yields(*statements))}

    def is_in(self, statements: list[ast.stmt], others: list[ast.stmt]) -> ast.expr:
        """Whether the `yield` to resume at, which is in one of the two, is in the first."""
        places = [self.places[node] for node in _yields(*statements)]
        if not places or not _yields(*others):
            return _known(bool(places))
        return ast.Compare(_get(PLACE), [ast.In()], [_known(tuple(places))])

    def block(self, statements: list[ast.stmt]) -> list[ast.stmt]:
        made: list[ast.stmt] = []
        for k, statement in enumerate(statements):
            if not _yields(*statements[k:]):
                return made + statements[k:]
            if _yields(statement):
                is_here = self.is_in([statement], statements[k + 1 :])
                test = ast.IfExp(_get(RESUMING), is_here, _known(True))
                guarded: ast.stmt = ast.If(test, self.statement(statement), [])
            else:
                guarded = _unless_resuming(statement)
            made.append(ast.fix_missing_locations(ast.copy_location(guarded, statement)))
        return made

    def statement(self, node: ast.stmt) -> list[ast.stmt]:
        match node:
            case ast.Expr(ast.Yield() as point):
                return self.suspend(point, point.value, [])
            case ast.Assign(targets, ast.Yield() as point):
                return self.suspend(point, point.value, [ast.Assign(targets, _get(SENT))])
            case ast.Expr(ast.YieldFrom(source) as point):
                item = f".item{self.places[point]}"
                body = self.suspend(point, _get(item), [])
                return self.for_loop(node, ast.Name(item, ast.Store()), source, body, [])
            case ast.If(test, body, orelse) if not _yields(test):
                test = ast.IfExp(_get(RESUMING), self.is_in(body, orelse), test)
                return [ast.If(test, self.block(body), self.block(orelse))]
            case ast.While(test, body, orelse) if not _yields(test, *orelse):
                test = ast.BoolOp(ast.Or(), [_get(RESUMING), test])
                return [ast.While(test, self.block(body), orelse)]
            case ast.For(target, source, body, orelse) if not _yields(source, *orelse):
                return self.for_loop(node, target, source, self.block(body), orelse)
        raise unsupported("this use of `yield` in a generator that is advanced step by step")

    def suspend(self, point: ast.AST, item: Any, on_resuming: list[ast.stmt]) -> list[ast.stmt]:
        leave = [
            _set(RESUMING, False),
            _set(".item", item),
            _set(PLACE, self.places[point]),
            _set(DONE, False),
            ast.Return(_get(".item")),
        ]
        return [ast.If(_get(RESUMING), [_set(RESUMING, False), *on_resuming], leave)]

    def for_loop(
        self,
        node: ast.stmt,
        target: ast.expr,
        source: ast.expr,
        body: list[ast.stmt],
        orelse: list[ast.stmt],
    ) -> list[ast.stmt]:
        items, count = (f".{name}{id(node)}" for name in ("items", "count"))
        step = ast.Call(_get(STEP), [_get(items), _get(count)], [])
        has_more = ast.Compare(
            ast.NamedExpr(ast.Name(".item", ast.Store()), step), [ast.IsNot()], [_known(END)]
        )
        take = _unless_resuming(
            ast.Assign([target], _get(".item")),
            _set(count, ast.BinOp(_get(count), ast.Add(), _known(1))),
        )
        return [
            _unless_resuming(_set(items, ast.Call(_get(BEGIN), [source], [])), _set(count, 0)),
            ast.While(ast.BoolOp(ast.Or(), [_get(RESUMING), has_more]), [take, *body], orelse),
        ]


@lru_cache(maxsize=1024)
def resumable(body: Body) -> Body:
    statements = [_Returns().visit(statement) for statement in body.statements]
    made = [
        _set(RESUMING, _get(STARTED)),
        _set(STARTED, True),
        ast.If(_get(DONE), [_set(RESUMING, False), ast.Return(_known(END))], []),
        _set(DONE, True),
        *_Resumer(statements).block(statements),
        ast.Return(_known(END)),
    ]
    for statement in made:
        if not hasattr(statement, "lineno"):
            ast.fix_missing_locations(ast.copy_location(statement, body.statements[0]))
    stepped = Body(body.name, made, body.arguments)
    stepped.locals |= {SENT, BEGIN, STEP}
    stepped.captured = stepped.locals - {".item", RESUMING, SENT}
    return stepped
