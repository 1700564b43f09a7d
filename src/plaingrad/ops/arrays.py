"""Primitives on whole arrays. Each touches every element; parts are reached through memory."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from plaingrad.ir import (
    INT64,
    ArrayType,
    Const,
    Dim,
    DType,
    Operand,
    Shape,
    Type,
    Value,
    as_shape,
    const,
    rewrite,
)
from plaingrad.ops.arithmetic import add, conjugate, convert, equal, is_nan, maximum, minimum, scale
from plaingrad.ops.elementwise import Elementwise
from plaingrad.ops.primitive import Primitive, Tangent

Axes = tuple[int | None, ...]


class Arrange(Primitive):
    """`arrange[axes](x, *shape)` transposes, broadcasts and squeezes at once.

    Axis k of the result is axis `axes[k]` of x, or for None a new axis along which x repeats.
    Axes of x that are left out have length 1.
    """

    def infer(self, *operands: Value, **attrs: Any) -> Sequence[Type]:
        x, shape, axes = operands[0], as_shape(operands[1:]), attrs["axes"]
        assert all(a is None or x.shape[a] == dim for a, dim in zip(axes, shape, strict=True))
        assert all(dim == 1 for a, dim in enumerate(x.shape) if a not in axes)
        return [ArrayType(x.dtype, shape)]

    def evaluate(self, *operands: Any, **attrs: Any) -> Any:
        x, shape, axes = np.asarray(operands[0]), operands[1:], attrs["axes"]
        order = [a for a in axes if a is not None] + [a for a in range(x.ndim) if a not in axes]
        thin = [1 if a is None else x.shape[a] for a in axes]
        return np.broadcast_to(x.transpose(order).reshape(thin), shape)

    def transpose(self, cotangent: Value, *operands: Any, **attrs: Any) -> Sequence[Tangent]:
        x, axes = operands[0], attrs["axes"]
        total = sum_over(cotangent, [k for k, a in enumerate(axes) if a is None])
        kept = [a for a in axes if a is not None]
        back = tuple(kept.index(a) if a in kept else None for a in range(len(x.shape)))
        return [arrange(total, *x.shape, axes=back)]


class Iota(Primitive):
    """`iota(n)` counts from 0 to n - 1."""

    def infer(self, *operands: Value, **attrs: Any) -> Sequence[Type]:
        return [ArrayType(INT64, as_shape(operands))]

    def evaluate(self, *operands: Any, **attrs: Any) -> Any:
        return np.arange(operands[0])


class Reduce(Primitive):
    """`reduce[op, axes](x)` combines along axes, in any order, by add, maximum or minimum."""

    def infer(self, *operands: Value, **attrs: Any) -> Sequence[Type]:
        (x,) = operands
        assert attrs["op"] in (add, maximum, minimum) and x.dtype.kind in attrs["op"].kinds
        shape = tuple(dim for a, dim in enumerate(x.shape) if a not in attrs["axes"])
        return [ArrayType(x.dtype, shape)]

    def evaluate(self, *operands: Any, **attrs: Any) -> Any:
        x, op = np.asarray(operands[0]), attrs["op"]
        return op.meaning.reduce(x, attrs["axes"], x.dtype, initial=identity(op, x.dtype).data)

    def jvp(
        self, out: Value, operands: Sequence[Value], tangents: Sequence[Tangent], **attrs: Any
    ) -> Tangent:
        (x,), (tangent,), axes = operands, tangents, attrs["axes"]
        assert tangent is not None
        if attrs["op"] is add:
            return sum_over(tangent, axes)
        winners = convert(equal(x, unreduce(out, x.shape, axes)) | is_nan(x), dtype=x.dtype)
        return scale(sum_over(scale(tangent, winners), axes), 1 / sum_over(winners, axes))

    def transpose(self, cotangent: Value, *operands: Any, **attrs: Any) -> Sequence[Tangent]:
        assert attrs["op"] is add
        return [unreduce(cotangent, operands[0].shape, attrs["axes"])]


class Matmul(Primitive):
    """`matmul[zero_wins](a, b)` multiplies matrices that have the same batch axes.

    With `zero_wins`, the products are those of `scale`.
    """

    def infer(self, *operands: Value, **attrs: Any) -> Sequence[Type]:
        a, b = operands
        assert a.dtype == b.dtype and (*a.shape[:-2], a.shape[-1]) == b.shape[:-1]
        return [ArrayType(a.dtype, (*a.shape[:-1], b.shape[-1]))]

    def evaluate(self, *operands: Any, **attrs: Any) -> Any:
        a, b = operands
        product = a @ b
        if attrs["zero_wins"] and np.isnan(product).any():
            return scale.evaluate(a[..., None], b[..., None, :, :]).sum(axis=-2)
        return product

    def jvp(
        self, out: Value, operands: Sequence[Value], tangents: Sequence[Tangent], **attrs: Any
    ) -> Tangent:
        (a, b), (a_dot, b_dot) = operands, tangents
        pairs = [(x, y) for x, y in ((a_dot, b), (a, b_dot)) if x is not None and y is not None]
        first, *others = (matmul(x, y, zero_wins=True) for x, y in pairs)
        return sum(others, first)

    def transpose(self, cotangent: Value, *operands: Any, **attrs: Any) -> Sequence[Tangent]:
        a, b = operands
        if isinstance(b, Value):
            return [matmul(cotangent, _adjoint(b), zero_wins=True)]
        return [None, matmul(_adjoint(a), cotangent, zero_wins=True)]


arrange, iota, reduce, matmul = Arrange("arrange"), Iota("iota"), Reduce("reduce"), Matmul("matmul")


def identity(op: Elementwise, dtype: DType) -> Const:
    """Where a reduction by `op` starts."""
    if op is add:
        return const(0, dtype)
    if dtype.kind == "b":
        return const(op is minimum)
    if dtype.kind == "f":
        return const(np.inf if op is minimum else -np.inf, dtype)
    return const(np.iinfo(dtype).max if op is minimum else np.iinfo(dtype).min, dtype)


def permute(x: Value, order: Sequence[int]) -> Value:
    return arrange(x, *[x.shape[a] for a in order], axes=tuple(order))


def broadcast(x: Value, shape: Sequence[Dim]) -> Value:
    """NumPy's broadcasting, where the axes that stretch are known to have length 1."""
    if not shape and not x.shape:
        return x
    shape = as_shape(shape)
    axes = [
        a if a >= 0 and x.shape[a] == dim else None
        for a, dim in enumerate(shape, len(x.shape) - len(shape))
    ]
    return arrange(x, *shape, axes=tuple(axes))


def full(shape: Sequence[Dim], fill: Operand, dtype: DType) -> Value:
    return broadcast(fill if isinstance(fill, Value) else const(fill, dtype), shape)


def zeros(type: Type) -> Value:
    assert isinstance(type, ArrayType)
    return full(type.shape, 0, type.dtype)


def positions(shape: Sequence[Dim], axis: int) -> Value:
    """Each element's index along `axis`."""
    axes = tuple(0 if a == axis else None for a in range(len(shape)))
    return arrange(iota(shape[axis]), *shape, axes=axes)


def sum_over(x: Value, axes: Sequence[int]) -> Value:
    return reduce(x, op=add, axes=tuple(axes))


def any_of(flags: Value) -> Value:
    return reduce(flags, op=maximum, axes=tuple(range(len(flags.shape))))


def unreduce(x: Value, shape: Shape, axes: Sequence[int]) -> Value:
    """Repeat x along the axes that a reduction of an array of `shape` took away."""
    kept = iter(range(len(shape)))
    return arrange(
        x, *shape, axes=tuple(None if a in axes else next(kept) for a in range(len(shape)))
    )


def _adjoint(x: Value) -> Value:
    last = len(x.shape) - 1
    return conjugate(permute(x, [*range(last - 1), last, last - 1]))


@rewrite(arrange)
def merge_arrangements(x: Value, *shape: Value, axes: Axes) -> Value | None:
    if axes == tuple(range(len(x.shape))):
        return x
    if x.node and x.node.op is arrange:
        inner = x.node.attrs["axes"]
        merged = tuple(None if a is None else inner[a] for a in axes)
        return arrange(x.node.operands[0], *shape, axes=merged)
    return x if as_shape(shape) == x.shape and _only_moves_unit_axes(x, axes) else None


def _only_moves_unit_axes(x: Value, axes: Axes) -> bool:
    return all(a == k or x.shape[k] == 1 for k, a in enumerate(axes))


@rewrite(reduce)
def skip_unit_axes(x: Value, op: Elementwise, axes: tuple[int, ...]) -> Value | None:
    """There is nothing to combine along an axis of length 1."""
    if any(x.shape[a] != 1 for a in axes):
        return None
    kept = [a for a in range(len(x.shape)) if a not in axes]
    return permute(x, kept)
