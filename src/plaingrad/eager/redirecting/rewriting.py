"""A light rewrite of a function, so that the eager tier sees what overloading cannot show it.

name                ->  hooks.load(name)
a.b, a[i]           ->  hooks.attribute(a, "b"), hooks.item(a, i)
f(...)              ->  hooks.callee(f)(...)
a + b               ->  hooks.operate("add", a, b)
a.b = ..., a[i] +=  ->  hooks.place(a).b = ...
for x in a          ->  for x in hooks.iterate(a)
except ...:         ->  except ...: hooks.caught(); ...
"""

from __future__ import annotations

import ast
import copy
from types import CodeType
from typing import Any

from plaingrad.errors import CannotCompileError
from plaingrad.limits import STACK
from plaingrad.stage.interpreter.expressions import OPERATORS
from plaingrad.stage.syntax.source import definition_of

HOOKS = "__plaingrad__"
MOST_KNOWN = 4096
_known: dict[int, tuple[CodeType, CodeType]] = {}


def is_rewritten(code: CodeType) -> bool:
    return HOOKS in code.co_freevars


def rewritten(code: CodeType, module_globals: dict[str, Any]) -> CodeType | None:
    """Code with `HOOKS` among its free variables, or None if there is no source for it."""
    if id(code) not in _known:
        try:
            with STACK.deepened():
                twin = _compile(definition_of(code, module_globals), code)
        except (CannotCompileError, RecursionError):
            return None
        if len(_known) >= MOST_KNOWN:
            _known.clear()
        _known[id(code)] = code, twin
        return twin
    return _known[id(code)][1]


def _compile(definition: Any, code: CodeType) -> CodeType:
    node = _Rewriter().visit(copy.deepcopy(definition))
    if isinstance(node, ast.FunctionDef):
        node.name, node.decorator_list, node.returns = f"{HOOKS}function", [], None
    # Only the code is taken, so defaults are never evaluated, and must bring no code of their own.
    node.args.defaults, node.args.kw_defaults = [], [None] * len(node.args.kwonlyargs)
    outer: Any = ast.parse(f"def outer({', '.join([HOOKS, *code.co_freevars])}): pass")
    statement = node if isinstance(node, ast.FunctionDef) else ast.Expr(node)
    outer.body[0].body = [ast.copy_location(statement, node)]
    found = compile(ast.fix_missing_locations(outer), code.co_filename, "exec", dont_inherit=True)
    for _ in range(2):
        found = [x for x in found.co_consts if isinstance(x, CodeType)][-1]
    return found.replace(co_name=code.co_name, co_qualname=code.co_qualname)


def _hook(name: str, like: ast.AST, *arguments: ast.expr) -> ast.expr:
    function = ast.Attribute(ast.Name(HOOKS, ast.Load()), name, ast.Load())
    return ast.copy_location(ast.Call(function, list(arguments), []), like)


def _key(node: ast.expr) -> ast.expr:
    """A subscript as an ordinary expression."""
    if isinstance(node, ast.Tuple):
        return ast.copy_location(ast.Tuple(list(map(_key, node.elts)), ast.Load()), node)
    if not isinstance(node, ast.Slice):
        return node
    return _hook(
        "slice", node, *[x or ast.Constant(None) for x in (node.lower, node.upper, node.step)]
    )


class _Rewriter(ast.NodeTransformer):
    def visit_Name(self, node: ast.Name) -> ast.expr:
        return _hook("load", node, node) if isinstance(node.ctx, ast.Load) else node

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        self.generic_visit(node)
        if isinstance(node.ctx, ast.Load):
            return _hook("attribute", node, node.value, ast.Constant(node.attr))
        node.value = _hook("place", node, node.value)
        return node

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        self.generic_visit(node)
        if isinstance(node.ctx, ast.Load):
            return _hook("item", node, node.value, _key(node.slice))
        node.value = _hook("place", node, node.value)
        return node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        node.func = _hook("callee", node, node.func)
        return node

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        return _hook("operate", node, ast.Constant(OPERATORS[type(node.op)]), node.left, node.right)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        self.generic_visit(node)
        name = OPERATORS.get(type(node.op))
        return _hook("operate", node, ast.Constant(name), node.operand) if name else node

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        self.generic_visit(node)
        name = OPERATORS.get(type(node.ops[0])) if len(node.ops) == 1 else None
        return (
            _hook("operate", node, ast.Constant(name), node.left, *node.comparators)
            if name
            else node
        )

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.stmt:
        self.generic_visit(node)
        if not isinstance(node.target, ast.Name):
            return node
        old = _hook("load", node, ast.Name(node.target.id, ast.Load()))
        new = _hook("operate", node, ast.Constant(f"i{OPERATORS[type(node.op)]}"), old, node.value)
        return ast.copy_location(ast.Assign([node.target], new), node)

    def visit_For(self, node: ast.For | ast.comprehension) -> ast.AST:
        self.generic_visit(node)
        node.iter = _hook("iterate", node.iter, node.iter)
        return node

    visit_comprehension = visit_For

    def visit_ExceptHandler(self, node: ast.ExceptHandler) -> ast.ExceptHandler:
        self.generic_visit(node)
        node.body.insert(0, ast.copy_location(ast.Expr(_hook("caught", node)), node))
        return node

    def visit_With(self, node: ast.With) -> ast.With:
        """Its manager may swallow an error, as a handler does."""
        handler = ast.copy_location(ast.ExceptHandler(None, None, [ast.Raise()]), node)
        node.body = [ast.copy_location(ast.Try(node.body, [handler], [], []), node)]
        self.generic_visit(node)
        return node

    def visit_arg(self, node: ast.arg) -> ast.arg:
        node.annotation = None
        return node

    def visit_match_case(self, node: ast.match_case) -> ast.match_case:
        """A pattern may hold only names."""
        pattern, node.pattern = node.pattern, ast.MatchAs()
        self.generic_visit(node)
        node.pattern = pattern
        return node
