"""Sorting and partitioning: find an order along the last axis, and then gather by it."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from plaingrad import ir, ops
from plaingrad.ir import INT64, Value
from plaingrad.library.arrays import reshaping, views
from plaingrad.library.arrays.indexing import assign
from plaingrad.library.broadcasting import c_or_unknown, joint_ranks
from plaingrad.library.elementwise.kernels import is_nan
from plaingrad.library.elementwise.ufuncs import require_writeable
from plaingrad.library.registry import implements, method, unsupported
from plaingrad.library.tracers import Array, Ranks
from plaingrad.library.values import NUMBERS, as_array, axis_of, cast, new_array, scalar, value_of
from plaingrad.ops.ordering import order

# Up to this length, comparing every pair is quicker than a call back into Python.
LONGEST_COUNTED = 16


def places(region: ops.Region, index: Value) -> ops.Region:
    """The elements at `index` along the last axis, with no check of bounds. The other axes of
    the region line up with the leading axes of `index`."""
    offsets = region.offset + index * region.strides[-1]
    for axis, stride in enumerate(region.strides[:-1]):
        offsets = offsets + ops.positions(index.shape, axis) * stride
    return region._replace(offset=ir.as_dim(offsets), shape=(), strides=())


def gather(a: Array, index: Value) -> Value:
    return ops.read(places(a.region, index))


def inverse_order(index: Value) -> Value:
    inverse = ops.fresh_region(ir.ArrayType(INT64, index.shape))
    ops.write(places(inverse, index), ops.positions(index.shape, len(index.shape) - 1))
    return ops.read(inverse)


def precedes(x: Value, y: Value) -> Value:
    """NumPy's order of real numbers, in which NaN comes last."""
    return ops.bitwise_or(x < y, is_nan(y) & ~is_nan(x))


def _is_short(x: Value) -> bool:
    length = x.shape[-1]
    return isinstance(length, int) and length <= LONGEST_COUNTED and x.dtype.kind != "c"


def _order_by_counting(x: Value, reverse: bool = False) -> Value:
    """A stable order: each element's place is the number of those that go before it."""
    pairs, last = (*x.shape, x.shape[-1]), len(x.shape)
    own, other = ops.unreduce(x, pairs, [last]), ops.unreduce(x, pairs, [last - 1])
    own, other = (other, own) if reverse else (own, other)
    is_earlier = ops.positions(pairs, last) < ops.positions(pairs, last - 1)
    goes_before = ops.where(is_earlier, ~precedes(own, other), precedes(other, own))
    return inverse_order(ops.sum_over(cast(goes_before, INT64), [last]))


def ascending_order(x: Value, stable: bool = False) -> Value:
    if _is_short(x):
        return _order_by_counting(x)
    return order(x, rule=partial(np.argsort, stable=stable))


def _is_stable(kind: Any, stable: Any) -> bool:
    np.sort([0], kind=kind, stable=stable)  # for NumPy's errors
    return bool(stable) or (kind is not None and kind[0].lower() in "sm")


def _refuse_fields(a: Array, fields: Any) -> None:
    if fields is not None or a.dtype.names:
        raise unsupported("sorting records", "Take np.argsort or np.lexsort of their fields.")


def _along(a: Any, axis: Any, find: Callable[[Array], Value], ranks: Ranks) -> Array:
    """Apply `find`, which works along the last axis, along this one."""
    a, axis = (reshaping.flatten(a), 0) if axis is None else (as_array(a), axis)
    axis = axis_of(axis, a.ndim)
    found = find(views.moveaxis(a, axis, -1))
    back = [*range(axis), a.ndim - 1, *range(axis, a.ndim - 1)]
    return new_array(ops.permute(found, back), ranks if a.ndim > 1 else ())


def _rearranged(a: Array, axis: Any, find_order: Callable[[Value], Value]) -> Array:
    ranks = None if a.ranks is None or 0 in a.ranks else joint_ranks([a], a.ndim)
    return _along(a, axis, lambda rows: gather(rows, find_order(value_of(rows))), ranks)


@implements(np.sort)
def sort(
    a: Any, axis: Any = -1, kind: Any = None, order: Any = None, *, stable: Any = None
) -> Array:
    a = as_array(a)
    _refuse_fields(a, order)
    return _rearranged(a, axis, partial(ascending_order, stable=_is_stable(kind, stable)))


def _indices(a: Array, axis: Any, find_order: Callable[[Value], Value]) -> Array:
    a = a if a.ndim else a[None]
    return _along(a, axis, lambda rows: find_order(value_of(rows)), c_or_unknown(a))


@implements(np.argsort)
@method("argsort")
def argsort(
    a: Any, axis: Any = -1, kind: Any = None, order: Any = None, *, stable: Any = None
) -> Array:
    a = as_array(a)
    _refuse_fields(a, order)
    if _is_stable(kind, stable):
        return _indices(a, axis, partial(ascending_order, stable=True))
    return _indices(a, axis, partial(_ask, partial(np.argsort, kind=kind)))


def _ask(rule: Callable[..., Any], x: Value, **arguments: Value) -> Value:
    return order(x, *arguments.values(), rule=rule)


def partition_order(x: Any, kth: Any) -> Any:
    """The order that `np.partition` leaves, which is not the one that `np.argpartition` gives."""
    found = np.empty(x.shape, np.int64)
    np.put_along_axis(found, np.argsort(np.partition(x, kth)), np.argsort(x), -1)
    return found


@implements(np.partition)
def partition(
    a: Any, kth: Any, axis: Any = -1, kind: Any = "introselect", order: Any = None
) -> Array:
    a = as_array(a)
    _refuse_fields(a, order)
    np.partition([0], 0, kind=kind)  # for NumPy's errors
    return _rearranged(a, axis, partial(_ask, partition_order, kth=value_of(kth)))


@implements(np.argpartition)
@method("argpartition")
def argpartition(
    a: Any, kth: Any, axis: Any = -1, kind: Any = "introselect", order: Any = None
) -> Array:
    a = as_array(a)
    _refuse_fields(a, order)
    return _indices(a, axis, partial(_ask, partial(np.argpartition, kind=kind), kth=value_of(kth)))


@method("sort")
def sort_in_place(
    a: Array, axis: Any = -1, kind: Any = None, order: Any = None, *, stable: Any = None
) -> None:
    require_writeable(a, "sort array")
    assign(a, sort(a, axis_of(axis, a.ndim), kind, order, stable=stable))


@method("partition")
def partition_in_place(
    a: Array, kth: Any, axis: Any = -1, kind: Any = "introselect", order: Any = None
) -> None:
    require_writeable(a, "partition array")
    assign(a, partition(a, kth, axis_of(axis, a.ndim), kind, order))


def lexical_order(*keys: Any) -> Any:
    return np.lexsort(keys)


@implements(np.lexsort)
def lexsort(keys: Any, axis: Any = -1) -> Array:
    columns = [as_array(key) for key in keys]
    if not columns:
        raise TypeError("need sequence of keys with len > 0 in lexsort")
    rest = [value_of(views.moveaxis(column, axis, -1)) for column in columns[1:]]
    return _indices(columns[0], axis, lambda first: order(first, *rest, rule=lexical_order))


@implements(np.sort_complex)
def sort_complex(a: Any) -> Any:
    ordered = sort(a)
    return ordered.astype(np.sort_complex(np.zeros(1, ordered.dtype)).dtype)


def python_order(*columns: Any, reverse: bool) -> Any:
    keys = list(zip(*[column.tolist() for column in columns], strict=True))
    scores = keys if len(columns) > 1 else columns[0].tolist()
    return sorted(range(len(keys)), key=scores.__getitem__, reverse=reverse)


def sorted_order(keys: list[Any], reverse: bool) -> list[Any]:
    """The indices at which Python's `sorted` would take its items, given their keys: numbers, or
    tuples of numbers that are all of one length."""
    if len(keys) < 2:
        return list(range(len(keys)))
    rows = [key if isinstance(key, tuple) else (key,) for key in keys]
    forms = {(isinstance(key, tuple), len(row)) for key, row in zip(keys, rows, strict=True)}
    if len(forms) > 1 or not all(row and all(isinstance(x, NUMBERS) for x in row) for row in rows):
        raise unsupported("sorting by run-time keys that are not numbers or like tuples of them")
    columns = [value_of(column) for column in zip(*rows, strict=True)]
    if any(column.dtype.kind == "c" for column in columns):
        raise unsupported("sorting by complex keys")

    def ask_python() -> list[Value]:
        return [order(*columns, rule=partial(python_order, reverse=reverse))]

    # Among NaNs, the outcome depends on which comparisons Python happens to make.
    is_easy = ops.as_flag(len(columns) == 1 and _is_short(columns[0]))
    is_easy &= ~ops.any_of(is_nan(columns[0]))
    (found,) = ir.branch(is_easy, lambda: [_order_by_counting(columns[0], reverse)], ask_python)
    stored = ops.store(found)
    return [scalar(ops.read(stored.row(k)), weak=True) for k in range(len(keys))]
