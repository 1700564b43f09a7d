"""The elementwise primitives, by the standard's own functions or composed from them."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from plaingrad import ops
from plaingrad.devices.standard import special
from plaingrad.devices.standard.arrays import Arrays
from plaingrad.ir import DType, Node

_SAME_NAMES = """equal less less_equal bitwise_and bitwise_or bitwise_xor floor ceil trunc add
subtract negative multiply divide copysign maximum minimum where real imag sqrt hypot exp expm1 log
log2 log10 log1p logaddexp sin cos tan sinh cosh tanh"""
_NAMES = {name: name for name in _SAME_NAMES.split()} | {
    **{f"arc{name}": f"a{name}" for name in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")},
    **{name: f"bitwise_{name}" for name in ("invert", "left_shift", "right_shift")},
    "rint": "round",
    "absolute": "abs",
    "conjugate": "conj",
    "power": "pow",
}


def scale(xp: Arrays, x: Any, y: Any) -> Any:
    return xp.where((x == 0) | (y == 0), 0.0, x * y)


def _whole_division(name: str, xp: Arrays, x: Any, y: Any) -> Any:
    return xp.where(y == 0, 0, getattr(xp, name)(x, xp.where(y == 0, 1, y)))


def _cbrt(xp: Arrays, x: Any) -> Any:
    size = xp.abs(x)
    rough = size ** (1 / 3)
    root = rough - (rough - size / (rough * rough)) / 3
    return xp.where(xp.isfinite(root), xp.copysign(root, x), x)


def _fma(xp: Arrays, x: Any, y: Any, z: Any) -> Any:
    """What the product and the sum each round away is added last."""
    (x_high, x_low), (y_high, y_low) = special.split(xp, x), special.split(xp, y)
    product = x * y
    lost = ((x_high * y_high - product) + x_high * y_low + x_low * y_high) + x_low * y_low
    rough = product + z
    taken = rough - product
    lost = lost + ((product - (rough - taken)) + (z - taken))
    return xp.where(xp.isfinite(lost) & (lost != 0), rough + lost, rough)


_COMPOSED: dict[str, Callable[..., Any]] = special.FUNCTIONS | {
    "scale": scale,
    "floor_divide": partial(_whole_division, "floor_divide"),
    "remainder": partial(_whole_division, "remainder"),
    "fmod": lambda xp, x, y: xp.copysign(xp.remainder(xp.abs(x), xp.abs(y)), x),
    "exp2": lambda xp, x: 2.0**x,
    "cbrt": _cbrt,
    "fma": _fma,
    "make_complex": Arrays.make_complex,
}
_ON_BOOLEANS: dict[str, Callable[..., Any]] = {
    "less": lambda x, y: ~x & y,
    "less_equal": lambda x, y: ~x | y,
    "maximum": lambda x, y: x | y,
    "minimum": lambda x, y: x & y,
}


def function_for(xp: Arrays, node: Node) -> Callable[..., Any] | None:
    """None if only the host has it."""
    op, kind = node.op, node.operands[-1].dtype.kind
    if op is ops.stop_gradient or (op in (ops.real, ops.conjugate) and kind != "c"):
        return lambda x: x
    if op is ops.convert or (op is ops.bitcast and _keeps_bits(xp, node)):
        return partial(_convert, xp, node.attrs["dtype"])
    if kind == "b" and op.name in _ON_BOOLEANS:
        return _ON_BOOLEANS[op.name]
    if op.name in _COMPOSED:
        return partial(_COMPOSED[op.name], xp)
    return getattr(xp, _NAMES[op.name], None) if op.name in _NAMES else None


def _convert(xp: Arrays, dtype: DType, x: Any) -> Any:
    return xp.cast(x, xp.dtypes[dtype])


def _keeps_bits(xp: Arrays, node: Node) -> bool:
    """Whether converting does."""
    dtypes = node.operands[0].dtype, node.result.dtype
    return all(np.issubdtype(x, np.integer) and xp.held[x] == x for x in dtypes)
