"""Special functions that no kernel can compute, as calls on whole arrays between the kernels."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

from plaingrad import ir, ops
from plaingrad.codegen.routines.portable import is_portable
from plaingrad.ir import Function, Node, Rewriter, Type, Value
from plaingrad.ops.special.called import Called

# The primitives whose function in `cupyx.scipy.special` takes every dtype that they do.
# Its i0e, i1e, k0e and k1e are left out: they scale afterwards, so they are NaN beyond about 710.
_REAL_IN_CUPY = frozenset(
    {"j0", "j1", "y0", "y1", "i0", "i1", "k0", "k1"}
    | {"gammainc", "gammaincc", "gammaincinv", "gammainccinv", "betainc", "betaincinv"}
    | {"binom", "poch", "exp1", "expi", "ellipk", "ellipkinc", "ellipeinc"}
)
_CALLED_IN_CUPY = frozenset(
    {"gamma", "loggamma", "psi", "lambertw", "sici", "shichi", "ellipj", "expn"}
)


class _SpecialCall(ops.Foreign):
    """`special_call[special](*operands)`: that elementwise primitive, all at once."""

    def infer(self, *operands: Value, **attrs: Any) -> Sequence[Type]:
        special: ops.Elementwise = attrs["special"]
        return special.infer(*operands)

    def evaluate(self, *operands: Any, **attrs: Any) -> Any:
        return [attrs["special"].evaluate(*operands)]


SPECIAL_CALL = _SpecialCall("special_call")


def specials_as_calls(function: Function) -> Function:
    """Runs before lowering. The calls have no derivatives, so it runs after the last of those."""
    return _Caller().run(function) if any(map(_needs_call, function.body.walk())) else function


def _needs_call(node: Node) -> bool:
    return isinstance(node.op, ops.Elementwise) and not is_portable(node.op)


class _Caller(Rewriter):
    def visit(self, node: Node) -> None:
        if _needs_call(node):
            self.bind(node.results, SPECIAL_CALL.emit(*self.each(node.operands), special=node.op))
        else:
            super().visit(node)


def special_routine(
    op: ir.Op, attrs: dict[str, Any], cupy: ModuleType
) -> Callable[..., list[Any]] | None:
    """What computes a foreign primitive, if it is a special function that CuPy has."""
    if op is SPECIAL_CALL:
        name, offered = attrs["special"].name, _REAL_IN_CUPY
    elif isinstance(op, Called):
        name, offered = op.ufunc, _CALLED_IN_CUPY
    else:
        return None
    if name not in offered:
        return None
    # Older versions of CuPy have fewer.
    extensions = importlib.import_module(f"{cupy.__name__}x.scipy.special")
    if (function := getattr(extensions, name, None)) is None:
        return None

    def compute(*operands: Any) -> list[Any]:
        found = function(*operands)
        return list(found) if isinstance(found, tuple) else [found]

    return compute
