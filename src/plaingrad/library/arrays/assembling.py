"""Arrays made from blocks, from repeats, or by adding and dropping rows."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from plaingrad import ir, ops
from plaingrad.ir import BOOL, INT64, Value
from plaingrad.library.arrays import reshaping, views
from plaingrad.library.arrays.creation import asarray, at_least, empty, ones, zeros
from plaingrad.library.arrays.flat import cycled
from plaingrad.library.arrays.grids import spaced
from plaingrad.library.arrays.indexing import along
from plaingrad.library.arrays.joining import concatenate
from plaingrad.library.arrays.positions import slice_span, wrap_index
from plaingrad.library.arrays.ranges import arange
from plaingrad.library.arrays.taking import confined, flatnonzero, take
from plaingrad.library.broadcasting import c_or_unknown
from plaingrad.library.elementwise.ufuncs import choose
from plaingrad.library.registry import Proxy, implements, method, stands_for, unsupported
from plaingrad.library.tracers import Array
from plaingrad.library.values import (
    allocate,
    as_array,
    as_index,
    dims_of,
    dtype_of,
    integer,
    is_integer,
    require,
    result_type,
    shape_of,
    value_of,
)


def _blocks(nest: Any, depth: int = 0) -> Iterator[tuple[Any, int]]:
    if isinstance(nest, tuple):
        raise TypeError("only lists can be used to arrange blocks")
    if not isinstance(nest, list):
        yield nest, depth
    elif not nest:
        raise ValueError("a list of blocks cannot be empty")
    else:
        for item in nest:
            yield from _blocks(item, depth + 1)


@implements(np.block)
def block(arrays: Any) -> Any:
    leaves, depths = zip(*_blocks(arrays), strict=True)
    if len(set(depths)) > 1:
        raise ValueError("List depths are mismatched.")
    ndim = max(depths[0], *[len(shape_of(leaf)) for leaf in leaves])

    def join(nest: Any, depth: int) -> Any:
        if not depth:
            return at_least(ndim, nest)
        return concatenate([join(item, depth - 1) for item in nest], -depth)

    return join(arrays, depths[0]) if depths[0] else as_array(arrays).copy()


class Concatenator(Proxy):
    """`np.r_` and `np.c_`. A directive gives the axis to join along, the least rank, and where
    the axes of a part of lower rank go."""

    def __init__(self, kind: type, directive: tuple[int, int, int]) -> None:
        self.python_type, self._directive = kind, directive

    def __getitem__(self, key: Any) -> Any:
        items, directive = list(key) if isinstance(key, tuple) else [key], self._directive
        if isinstance(items[0], str):
            text = items.pop(0)
            if not set(text) <= set("-0123456789, "):
                raise unsupported(f"the directive {text!r}, which makes a matrix")
            given = [int(number) for number in text.split(",")]
            directive = (*given, *directive[len(given) :])  # type: ignore[assignment]
        axis, ndmin, start = directive
        parts = [spaced(item) if isinstance(item, slice) else item for item in items]
        dtype, raised = result_type(*parts), []
        for item, part in zip(items, parts, strict=True):
            a = asarray(part, dtype)
            missing = max(ndmin - a.ndim, 0)
            if isinstance(item, slice):
                before = start % max(ndmin, 1)
            else:
                before = min(start if start >= 0 else start + missing + 1, missing)
            before = max(before, 0)
            axes = [*[None] * before, *range(a.ndim), *[None] * (missing - before)]
            raised.append(views.rearranged(a, axes))
        return concatenate(raised, axis)


stands_for(type(np.r_))(lambda original, _: Concatenator(type(original), (0, 1, -1)))
stands_for(type(np.c_))(lambda original, _: Concatenator(type(original), (-1, 2, 0)))


@implements(np.tile)
def tile(A: Any, reps: Any) -> Any:
    counts = [integer(count) for count in dims_of(reps)]
    a = at_least(len(counts), A)
    pairs = list(zip([1] * (a.ndim - len(counts)) + counts, a.shape, strict=True))
    tiled = allocate(dims_of([count * dim for count, dim in pairs]), a.dtype, ())
    spread = views.rearranged(a, [axis for k in range(a.ndim) for axis in (None, k)])
    for count in counts:
        require(count >= 0, ValueError, "negative dimensions are not allowed")
    tiled.reshape([length for pair in pairs for length in pair])[...] = spread
    return tiled if c_or_unknown(a) == () else views.in_unknown_layout(tiled)


@implements(np.repeat)
@method("repeat")
def repeat(a: Any, repeats: Any, axis: Any = None) -> Any:
    a, axis = reshaping.with_axis(at_least(1, a), axis)
    shape = list(a.shape)
    if not is_integer(repeats):
        return take(a, _repeated_positions(repeats, shape[axis]), axis)
    count = integer(as_index(repeats))
    repeated = empty([*shape[: axis + 1], count, *shape[axis + 1 :]], a.dtype)
    repeated[...] = views.expand_dims(a, axis + 1)
    shape[axis] *= count
    return repeated.reshape(shape)


def _repeated_positions(repeats: Any, length: Any) -> Array:
    counts = views.broadcast_to(confined(repeats, length, "raise"), length)
    require(counts >= 0, ValueError, "repeats may not contain negative values.")
    ops.give_up_unless(ops.less(value_of(counts.sum(dtype=float)), 2.0**56), "too many repeats")
    is_listed = isinstance(repeats, list | tuple) and len(repeats) > 1
    positions = empty(sum(repeats) if is_listed else counts.sum(), INT64)

    def step(index: Value, filled: Value) -> list[Value]:
        count = ops.read(counts.region.row(index))
        ops.write(positions.region.row(filled)._replace(shape=(count,), strides=(8,)), index)
        return [filled + count]

    ir.repeat(as_index(length), [ir.as_value(0)], step)
    return positions


@implements(np.resize)
def resize(a: Any, new_shape: Any) -> Array:
    a = as_array(a)
    resized = zeros(new_shape, a.dtype)
    if 0 not in a.region.shape:
        resized[...] = cycled(a, resized.shape, a.dtype)
    return resized


def _is_known(key: Any) -> bool:
    if isinstance(key, slice):
        return all(isinstance(part, int | None) for part in (key.start, key.stop, key.step))
    return isinstance(key, list | tuple | range) and all(isinstance(x, int) for x in key)


@implements(np.delete)
def delete(arr: Any, obj: Any, axis: Any = None) -> Any:
    a, axis = reshaping.with_axis(arr, axis)
    length = a.shape[axis]
    if is_integer(obj):
        gone, kept = wrap_index(as_index(obj), as_index(length), axis), arange(length - 1)
        kept += kept >= integer(gone)
    elif _is_known(obj) and isinstance(length, int):
        kept = as_array(np.delete(np.arange(length), obj))
    else:
        stays = ones(length, BOOL)
        if isinstance(obj, Array) and obj.dtype == BOOL:
            require(obj.size == length, ValueError, "a mask for delete must match the axis")
        stays[list(obj) if isinstance(obj, tuple) else obj] = False
        kept = flatnonzero(stays)
    rest = take(a, kept, axis)
    is_c_ordered = c_or_unknown(a) == () and (is_integer(obj) or not axis)
    return rest if is_c_ordered else views.in_unknown_layout(rest)


@implements(np.insert)
def insert(arr: Any, obj: Any, values: Any, axis: Any = None) -> Array:
    a, axis = reshaping.with_axis(arr, axis)
    length, new = a.shape[axis], at_least(a.ndim, values, a.dtype)
    if isinstance(obj, slice):
        start, step, count = map(integer, slice_span(obj, as_index(length)))
        obj = start + step * arange(count)
    elif dtype_of(obj) == BOOL:
        raise unsupported("np.insert at the true elements of a mask")
    before = confined(obj, length, "raise")
    if before.ndim > 1:
        raise ValueError("index array argument obj to insert must be one dimensional or scalar")
    require((before >= -length) & (before <= length), IndexError, "index is out of bounds")
    before = as_array(choose(before < 0, before + length, before))
    if before.region.shape in ((), (1,)):
        new = new if before.ndim else views.moveaxis(new, 0, axis)
        places = before + arange(new.shape[axis])
    else:
        is_plural = ~ops.equal(before.region.shape[0], 1) | ops.equal(new.region.shape[axis], 1)
        ops.give_up_unless(is_plural, "np.insert met a single index only at run time")
        places = before.copy()
        places[np.argsort(before, kind="stable")] += arange(before.size)
    shape = [dim + places.size if k == axis else dim for k, dim in enumerate(a.shape)]
    grown, is_old = allocate(dims_of(shape), a.dtype, c_or_unknown(a)), ones(shape[axis], BOOL)
    is_old[places] = False
    grown[along(axis, places)] = new
    grown[along(axis, is_old)] = a
    return grown
