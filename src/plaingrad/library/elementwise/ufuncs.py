"""Calling a ufunc: promotion, broadcasting, `out=` and `where=`."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from plaingrad import ops
from plaingrad.ir import BOOL, INT64, DType, Value
from plaingrad.library.broadcasting import (
    broadcast_shapes,
    joint_ranks,
    require_broadcastable,
    value_as,
)
from plaingrad.library.elementwise import bit_kernels  # noqa: F401 (it adds to KERNELS)
from plaingrad.library.elementwise.kernels import KERNELS
from plaingrad.library.registry import implements, unsupported
from plaingrad.library.tracers import Array, Ranks
from plaingrad.library.values import (
    cast,
    dtype_of,
    is_weak,
    operand,
    promotion_key,
    result,
    result_type,
    shape_of,
    supported,
)

COMPARISONS = (np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal)


def require_writeable(array: Any, role: str = "assignment destination") -> None:
    if not isinstance(array, Array):
        raise TypeError("return arrays must be of ArrayType")
    if array.writeable is None:
        raise unsupported("a write to an array that is read-only on some paths")
    if not array.writeable:
        raise ValueError(f"{role} is read-only")


def deliver(value: Value, out: Any, ranks: Ranks = ()) -> Any:
    """Give `value` as a function's result, through its `out=` argument if there is one."""
    if out is None:
        return result(value, ranks)
    require_writeable(out, "output array")
    if out.ndim != len(value.shape):
        raise ValueError("output parameter has the wrong number of dimensions")
    for dim, wanted in zip(out.region.shape, value.shape, strict=True):
        ops.check(ops.equal(dim, wanted), ValueError, "output parameter has the wrong shape")
    ops.write(out.region._replace(shape=value.shape), cast(value, out.dtype))
    return out


def loop_dtypes(
    ufunc: np.ufunc, inputs: Sequence[Any], outs: Sequence[Any], dtype: Any, casting: Any
) -> Sequence[DType]:
    keys = [promotion_key(x) for x in inputs]
    if ufunc in COMPARISONS and all(dtype_of(x).kind in "biu" for x in inputs):
        # A Python integer compares by value, whatever the width of the other side.
        keys = [INT64 if is_weak(x) else key for x, key in zip(inputs, keys, strict=True)]
    options: dict[str, Any] = {"casting": casting}
    if dtype is not None:
        options["signature"] = (None,) * ufunc.nin + (np.dtype(dtype),) * ufunc.nout
    wanted = [None if out is None else out.dtype for out in outs]
    return [supported(each) for each in ufunc.resolve_dtypes((*keys, *wanted), **options)]


def apply(
    ufunc: np.ufunc,
    /,
    *arguments: Any,
    out: Any = None,
    where: Any = True,
    dtype: Any = None,
    casting: Any = "same_kind",
) -> Any:
    if not ufunc.nin <= len(arguments) <= ufunc.nargs:
        raise TypeError(f"{ufunc.__name__}() takes from {ufunc.nin} to {ufunc.nargs} arguments")
    inputs = [operand(x) for x in arguments[: ufunc.nin]]
    outs = list(arguments[ufunc.nin :] or (out if isinstance(out, tuple) else [out]))
    outs += [None] * (ufunc.nout - len(outs))
    given = [each for each in outs if each is not None]
    for each in given:
        require_writeable(each, "output array")
    if where is not True and len(given) < ufunc.nout:
        raise unsupported("where= without out=, which leaves elements unset")
    dtypes = loop_dtypes(ufunc, inputs, outs, dtype, casting)
    mask = operand(where)
    shape = broadcast_shapes(*map(shape_of, [*inputs, mask] if shape_of(mask) else inputs))
    if given:
        if len(shape) > given[0].ndim:
            raise ValueError("non-broadcastable output operand")
        require_broadcastable(shape, given[0].region.shape)
        shape = given[0].region.shape
    values = KERNELS[ufunc](*[value_as(x, shape, t) for x, t in zip(inputs, dtypes, strict=False)])
    ranks = joint_ranks(inputs, len(shape))
    results = []
    for value, target in zip(values if ufunc.nout > 1 else [values], outs, strict=True):
        if where is not True:
            old = value_as(target, shape)
            value = ops.where(value_as(mask, shape, BOOL), cast(value, old.dtype), old)
        results.append(deliver(ops.broadcast(value, shape), target, ranks))
    return tuple(results) if ufunc.nout > 1 else results[0]


for _ufunc in KERNELS:
    implements(_ufunc)(partial(apply, _ufunc))


def elementwise(kernel: Any, operands: Sequence[Any], dtypes: Sequence[DType | None]) -> Any:
    """Broadcast the operands, and give `kernel` their values in these dtypes."""
    operands = [operand(x) for x in operands]
    shape = broadcast_shapes(*map(shape_of, operands))
    value = kernel(*[value_as(x, shape, dtype) for x, dtype in zip(operands, dtypes, strict=True)])
    return result(ops.broadcast(value, shape), joint_ranks(operands, len(shape)))


def choose(condition: Any, x: Any, y: Any) -> Any:
    """`np.where` of three arguments, except that scalars give a scalar."""
    dtype = result_type(x, y)
    return elementwise(ops.where, [condition, x, y], [BOOL, dtype, dtype])
