"""Where in a function each variable is still needed."""

from __future__ import annotations

import ast
from collections.abc import Sequence

from plaingrad.stage.syntax.names import NOTHING, Names, bound_names, used_names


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
