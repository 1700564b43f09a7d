"""The primitives on whole arrays."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from plaingrad import ops
from plaingrad.devices.standard.arrays import Arrays
from plaingrad.devices.standard.elementwise import scale
from plaingrad.ir import INT64, Op
from plaingrad.ops.arrays import Axes, identity

MOST_PRODUCTS = 2**22  # that are held at once


def _arrange(xp: Arrays, x: Any, *shape: int, axes: Axes) -> Any:
    order = [a for a in axes if a is not None] + [a for a in range(x.ndim) if a not in axes]
    thin = [1 if a is None else x.shape[a] for a in axes]
    return xp.spread(xp.shaped(xp.permuted(x, order), thin) if x.ndim else x, shape)


def _iota(xp: Arrays, length: int) -> Any:
    return xp.arange(length, dtype=xp.dtypes[INT64], **xp.here)


def _reduce(xp: Arrays, x: Any, op: ops.Elementwise, axes: tuple[int, ...]) -> Any:
    if op is ops.add:
        return xp.sum(x, axis=axes, dtype=x.dtype)
    if x.dtype == xp.bool:
        return (xp.any if op is ops.maximum else xp.all)(x, axis=axes)
    if 0 in x.shape:
        shape = [length for axis, length in enumerate(x.shape) if axis not in axes]
        return xp.spread(xp.sent(identity(op, xp.dtype_of(x)).data), shape)
    return (xp.max if op is ops.maximum else xp.min)(x, axis=axes)


def _matmul(xp: Arrays, a: Any, b: Any, zero_wins: bool) -> Any:
    if a.dtype == xp.bool:
        return xp.astype(a, xp.float32) @ xp.astype(b, xp.float32) > 0
    product = a @ b
    if not zero_wins or not xp.any(xp.isnan(product)):
        return product
    depth, step = a.shape[-1], max(MOST_PRODUCTS // math.prod(product.shape), 1)
    parts = [slice(start, min(start + step, depth)) for start in range(0, depth, step)]
    terms = (scale(xp, a[..., part, None], b[..., None, part, :]) for part in parts)
    return sum(xp.sum(term, axis=-2, dtype=a.dtype) for term in terms)


# Each with the number of its leading operands that are data. The others are lengths.
FUNCTIONS: dict[Op, tuple[Callable[..., Any], int]] = {
    ops.arrange: (_arrange, 1),
    ops.iota: (_iota, 0),
    ops.reduce: (_reduce, 1),
    ops.matmul: (_matmul, 2),
}
