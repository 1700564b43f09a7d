"""`outer`, `at` and `reduceat`, for every ufunc that has them."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from plaingrad import ir, ops
from plaingrad.ir import INT64, Value
from plaingrad.library.arrays import views
from plaingrad.library.arrays.indexing import along, select, value_for
from plaingrad.library.arrays.taking import confined
from plaingrad.library.broadcasting import c_or_unknown
from plaingrad.library.elementwise.kernels import KERNELS
from plaingrad.library.elementwise.ufuncs import apply, deliver, loop_dtypes, require_writeable
from plaingrad.library.numerics.reductions import reduce, working_dtype
from plaingrad.library.registry import implements
from plaingrad.library.tracers import Array
from plaingrad.library.values import allocate, as_array, axis_of, cast, integer, require, value_of


def outer(ufunc: np.ufunc, A: Any, B: Any, /, **options: Any) -> Any:
    a, b = as_array(A), as_array(B)
    return apply(ufunc, views.rearranged(a, [*range(a.ndim), *[None] * b.ndim]), b, **options)


def at(ufunc: np.ufunc, a: Any, indices: Any, b: Any = None, /) -> None:
    """Unlike `a[indices] += b`, an index that repeats counts each time."""
    require_writeable(a, "output array")
    if (b is None) != (ufunc.nin == 1):
        raise ValueError(f"{ufunc.__name__}.at takes {ufunc.nin} operands besides the indices")
    selection, others = select(a, indices), [] if b is None else [as_array(b)]
    region, dtypes = selection.view.region, loop_dtypes(ufunc, [a, *others], [None], None, "unsafe")
    given = [value_for(selection, other, dtypes[1]) for other in others]
    if ufunc in (np.add, np.subtract) and dtypes[0] == a.dtype and ir.is_inexact(a.dtype):
        ops.accumulate(region, given[0] if ufunc is np.add else -given[0])
        return

    def visit(offsets: ops.Region, sources: list[ops.Region]) -> list[Value]:
        if offsets.shape:
            return ir.repeat(
                offsets.shape[0], [], lambda i: visit(offsets.row(i), [x.row(i) for x in sources])
            )
        target = region._replace(offset=ops.read(offsets))
        updated = KERNELS[ufunc](cast(ops.read(target), dtypes[0]), *map(ops.read, sources))
        ops.write(target, cast(updated, a.dtype))
        return []

    visit(ops.store(ir.as_value(region.offset)), [ops.store(value) for value in given])


def reduceat(
    ufunc: np.ufunc, /, array: Any, indices: Any, axis: Any = 0, dtype: Any = None, out: Any = None
) -> Any:
    a = as_array(array)
    axis = axis_of(axis, a.ndim)
    length, starts = a.shape[axis], confined(indices, a.shape[axis], "raise")
    if starts.ndim != 1:
        raise ValueError("the indices of reduceat must have one dimension")
    require((starts >= 0) & (starts < length), IndexError, "index out-of-bounds in reduceat")
    stops = np.maximum(np.concatenate([starts, [length]], dtype=INT64)[1:], starts + 1)
    dtype = working_dtype(ufunc, a.dtype, dtype, out)
    shape = (*a.region.shape[:axis], *starts.region.shape, *a.region.shape[axis + 1 :])
    totals: Array = allocate(shape, dtype, c_or_unknown(a))

    def step(index: Value) -> None:
        k = integer(index)
        span = a[along(axis, slice(starts[k], stops[k]))]
        totals[along(axis, k)] = reduce(ufunc, span, axis, dtype)

    ir.each(shape[axis], step)
    return totals if out is None else deliver(value_of(totals), out)


for _ufunc in KERNELS:
    if _ufunc.nin == 2:
        implements(_ufunc.outer)(partial(outer, _ufunc))
    if _ufunc.nout == 1:
        implements(_ufunc.at)(partial(at, _ufunc))
    if _ufunc.nin == 2 and _ufunc.nout == 1:
        implements(_ufunc.reduceat)(partial(reduceat, _ufunc))
