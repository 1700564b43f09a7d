"""Calling a ufunc: promotion, broadcasting, `out=` and `where=`."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from plaingrad import ops
from plaingrad.ir import BOOL, INT64, DType, Value
from plaingrad.library import bit_kernels  # noqa: F401 (it adds to KERNELS)
from plaingrad.library.broadcasting import (
    broadcast_shapes,
    joint_ranks,
    require_broadcastable,
    value_as,
)
from plaingrad.library.kernels import KERNELS
from plaingrad.library.registry import implements, method, unsupported
from plaingrad.library.tracers import Array, Ranks
from plaingrad.library.values import (
    cast,
    dtype_of,
    integer,
    is_weak,
    known_index,
    operand,
    promotion_key,
    python_type,
    result,
    result_type,
    scalar,
    shape_of,
    strong,
    supported,
    value_of,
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


@method("conj", "conjugate")
def conjugate(x: Any) -> Any:
    if dtype_of(x).kind != "c":
        return x
    return scalar(ops.conjugate(value_of(x)), True) if is_weak(x) else apply(np.conjugate, x)


@implements(np.angle)
def angle(z: Any, deg: bool = False) -> Any:
    z = operand(z)
    turn = apply(np.arctan2, z.imag, z.real) if dtype_of(z).kind == "c" else apply(np.arctan2, 0, z)
    return turn * (180 / np.pi) if deg else turn


@implements(np.clip)
def clip(
    a: Any,
    a_min: Any = None,
    a_max: Any = None,
    out: Any = None,
    *,
    min: Any = None,
    max: Any = None,
) -> Any:
    a, low, high = strong(a), (min if a_min is None else a_min), (max if a_max is None else a_max)
    if a.dtype.kind in "iu":
        # A Python integer beyond the dtype's range clips nothing.
        limits = np.iinfo(a.dtype)
        if python_type(low) is int:
            low = integer(ops.maximum(value_of(low), int(limits.min)))
        if python_type(high) is int and limits.max < 2**63:
            high = integer(ops.minimum(value_of(high), int(limits.max)))
    if low is not None:
        a = apply(np.maximum, a, low, dtype=None if high is None else result_type(a, low, high))
    return apply(np.positive, a, out=out) if high is None else apply(np.minimum, a, high, out=out)


method("clip")(clip)


@implements(np.round, np.around)
@method("round")
def rounded(a: Any, decimals: int = 0, out: Any = None) -> Any:
    a, decimals = operand(a), known_index(decimals, "a number of decimals")
    if dtype_of(a).kind in "iu":
        whole = a if decimals >= 0 else rounded(a * 1.0, decimals)
        return apply(np.positive, strong(whole).astype(dtype_of(a), copy=False), out=out)
    if not decimals:
        return apply(np.rint, a, out=out)
    factor = 10.0 ** abs(decimals)
    there, back = (np.multiply, np.divide) if decimals > 0 else (np.divide, np.multiply)
    return apply(back, apply(np.rint, apply(there, a, factor)), factor, out=out)
