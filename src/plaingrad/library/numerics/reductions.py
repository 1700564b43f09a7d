"""Sums, products and extremes, and the running forms of them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from plaingrad import ir, ops
from plaingrad.ir import BOOL, DType, Value
from plaingrad.library import installed
from plaingrad.library.arrays import reshaping, views
from plaingrad.library.broadcasting import require_broadcastable, value_as
from plaingrad.library.elementwise.kernels import KERNELS, is_nan
from plaingrad.library.elementwise.ufuncs import deliver
from plaingrad.library.registry import implements, method, unsupported
from plaingrad.library.tracers import Array, Ranks
from plaingrad.library.values import (
    allocate,
    as_array,
    axes_of,
    axis_of,
    operand,
    product,
    scalar,
    shape_of,
    supported,
    value_of,
)

# These may combine in any order. On booleans, "any" is a maximum and "all" a minimum.
UNORDERED: dict[np.ufunc, ops.Elementwise] = {
    np.add: ops.add,
    np.maximum: ops.maximum,
    np.minimum: ops.minimum,
    np.logical_or: ops.maximum,
    np.logical_and: ops.minimum,
}


def working_dtype(ufunc: np.ufunc, own: DType, dtype: Any, out: Any) -> DType:
    if dtype is None and out is not None and ufunc not in (np.logical_and, np.logical_or):
        dtype = np.promote_types(own, out.dtype)
    return supported(np.asarray(ufunc.reduce(np.ones(2, own), dtype=dtype)).dtype)


def _finish(value: Value, a: Array, axes: Sequence[int], keepdims: bool, out: Any) -> Any:
    ranks: Ranks = a.ranks
    if keepdims:
        thin = tuple(1 if axis in axes else dim for axis, dim in enumerate(a.region.shape))
        value = ops.unreduce(value, thin, axes)
    elif ranks is not None:
        ranks = tuple(rank for axis, rank in enumerate(ranks) if axis not in axes)
    return deliver(value, out, ranks)


def _require_elements(a: Array, axes: Sequence[int], message: str) -> None:
    for axis in axes:
        ops.check(ops.less(0, a.region.shape[axis]), ValueError, message)


def _fold(
    kernel: Callable[..., Value], x: Value, axis: int, start: Value | None, keep: Any = None
) -> Value:
    """Combine in order along one axis. Each partial result is given to `keep(index, value)`."""
    region = views.moveaxis(Array(ops.store(x), None), axis, 0).region

    def at(index: ir.Dim) -> Value:
        return ops.read(region.row(index))

    def step(index: Value, total: Value) -> list[Value]:
        total = kernel(total, at(index + skipped))
        if keep:
            keep(index + skipped, total)
        return [total]

    skipped = int(start is None)
    first = at(0) if start is None else ops.broadcast(start, region.shape[1:])
    if keep and start is None:
        keep(0, first)
    return ir.repeat(region.shape[0] - skipped, [first], step)[0]


def reduce(
    ufunc: np.ufunc,
    /,
    array: Any,
    axis: Any = 0,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Any:
    a = as_array(array)
    axes = () if not a.ndim and axis in (0, -1) else tuple(sorted(axes_of(axis, a.ndim)))
    dtype = working_dtype(ufunc, a.dtype, dtype, out)
    x, kernel = value_of(a, dtype), KERNELS[ufunc]
    start = None if initial is None else value_of(initial, dtype)
    neutral = start if ufunc.identity is None else ir.const(np.array(ufunc.identity).astype(dtype))
    if neutral is None:
        message = f"zero-size array to reduction operation {ufunc.__name__} which has no identity"
        _require_elements(a, axes, message)
    op = UNORDERED.get(ufunc) if ufunc is np.add or dtype.kind != "c" else None
    op = ops.maximum if op is ops.add and dtype == BOOL else op
    if where is not True:
        if neutral is None or (ufunc.identity is None and op is None):
            raise unsupported(f"where= in a reduction by {ufunc.__name__} that has no identity")
        require_broadcastable(shape_of(where), x.shape)
        x = ops.where(value_as(operand(where), x.shape, BOOL), x, neutral)
    if op is not None:
        total = ops.reduce(x, op=op, axes=axes)
        total = total if start is None else kernel(start, total)
    else:
        ufunc.reduce(np.ones((1,) * a.ndim, dtype), axes)  # Only some take several axes.
        total = x if axes or start is None else kernel(start, x)
        for each in reversed(axes):
            total = _fold(
                kernel, total, each, start if each == axes[0] and start is not None else neutral
            )
    return _finish(total, a, axes, keepdims, out)


def accumulate(
    ufunc: np.ufunc, /, array: Any, axis: Any = 0, dtype: Any = None, out: Any = None
) -> Any:
    a = as_array(array)
    if axis is None and a.ndim > 1:
        raise ValueError("accumulate does not allow multiple axes")
    axis = axis_of(0 if axis is None else axis, a.ndim)
    dtype = working_dtype(ufunc, a.dtype, dtype, out)
    running = allocate(a.region.shape, dtype, a.ranks)
    rows = views.moveaxis(running, axis, 0).region

    def fill() -> list[Value]:
        keep = lambda index, total: ops.write(rows.row(index), total)  # noqa: E731
        _fold(KERNELS[ufunc], value_of(a, dtype), axis, None, keep)
        return []

    ir.branch(ops.less(0, rows.shape[0]), fill, list)
    return running if out is None else deliver(value_of(running), out)


for _ufunc in KERNELS:
    if _ufunc.nin == 2 and _ufunc.nout == 1:
        implements(_ufunc.reduce)(partial(reduce, _ufunc))
        implements(_ufunc.accumulate)(partial(accumulate, _ufunc))


def _total(ufunc: np.ufunc, /, a: Any, axis: Any = None, *args: Any, **kwargs: Any) -> Any:
    return reduce(ufunc, a, axis, *args, **kwargs)


def _extreme(ufunc: np.ufunc, /, a: Any, axis: Any = None, *args: Any, **kwargs: Any) -> Any:
    return reduce(ufunc, a, axis, None, *args, **kwargs)


def _running(
    ufunc: np.ufunc, /, a: Any, axis: Any = None, dtype: Any = None, out: Any = None
) -> Any:
    is_flattened = axis is None or not shape_of(a)
    return accumulate(ufunc, reshaping.ravel(a) if is_flattened else a, axis, dtype, out)


def _position(
    op: ops.Elementwise, /, a: Any, axis: Any = None, out: Any = None, *, keepdims: bool = False
) -> Any:
    """The first index of the extreme, or of a NaN."""
    a = as_array(a)
    if a.dtype.kind == "c":
        raise unsupported("the position of an extreme among complex numbers")
    axes = axes_of(None if axis is None else axis_of(axis, a.ndim), a.ndim)
    _require_elements(a, axes, f"attempt to get arg{op.name[:3]} of an empty sequence")
    x, index = value_of(a), ir.as_value(0)
    for each in axes:
        index = index * x.shape[each] + ops.positions(x.shape, each)
    best = ops.unreduce(ops.reduce(x, op=op, axes=axes), x.shape, axes)
    last = product([x.shape[each] for each in axes]) - 1
    first = ops.reduce(
        ops.where(ops.equal(x, best) | is_nan(x), index, last), op=ops.minimum, axes=axes
    )
    return _finish(first, Array(a.region, ()), axes, keepdims, out)


for _name, _function in {
    "sum": partial(_total, np.add),
    "prod": partial(_total, np.multiply),
    "max": partial(_extreme, np.maximum),
    "min": partial(_extreme, np.minimum),
    "any": partial(_extreme, np.logical_or),
    "all": partial(_extreme, np.logical_and),
    "cumsum": partial(_running, np.add),
    "cumprod": partial(_running, np.multiply),
    "argmax": partial(_position, ops.maximum),
    "argmin": partial(_position, ops.minimum),
}.items():
    implements(getattr(np, _name))(method(_name)(_function))
implements(np.amax)(partial(_extreme, np.maximum))
implements(np.amin)(partial(_extreme, np.minimum))


@implements(np.count_nonzero)
def count_nonzero(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    count = reduce(np.add, as_array(a) != 0, axis, keepdims=keepdims)
    is_weak = axis is None and not keepdims and installed.count_nonzero_gives_python_int()
    return scalar(value_of(count), weak=True) if is_weak else count


@implements(np.trace)
@method("trace")
def trace(a: Any, offset: Any = 0, axis1: Any = 0, axis2: Any = 1, dtype: Any = None) -> Any:
    return reduce(np.add, views.diagonal(a, offset, axis1, axis2), -1, dtype)
