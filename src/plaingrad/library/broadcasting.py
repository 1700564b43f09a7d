"""Broadcasting, also of lengths known only at run time, and the layout that a result inherits."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from plaingrad import ir, ops
from plaingrad.ir import Dim, DType, Shape, Value
from plaingrad.library.tracers import Array, Ranks
from plaingrad.library.values import c_ranks, shape_text, value_of


def same(a: Dim, b: Dim) -> Value | bool:
    """Whether two lengths are equal: a bool if that is known now."""
    if a is b or (isinstance(a, int) and isinstance(b, int)):
        return a == b
    return ops.equal(a, b)


def either(a: Value | bool, b: Value | bool) -> Value | bool:
    if isinstance(a, bool) and isinstance(b, bool):
        return a or b
    return ops.as_flag(a) | ops.as_flag(b)


def broadcast_shapes(*shapes: Shape, error: type[Exception] = ValueError) -> Shape:
    text = " ".join(map(shape_text, shapes))
    message = f"operands could not be broadcast together with shapes {text} "
    details = [dim for shape in shapes for dim in shape]
    joint: list[Dim] = [1] * max(map(len, shapes), default=0)
    for shape in shapes:
        for axis, dim in enumerate(shape, len(joint) - len(shape)):
            so_far = joint[axis]
            if so_far == 1 or dim == 1 or dim == so_far:
                joint[axis] = dim if so_far == 1 else so_far
                continue
            agree = either(same(dim, so_far), either(same(dim, 1), same(so_far, 1)))
            ops.check(agree, error, message, *details)
            if isinstance(dim, int):
                joint[axis] = dim
            elif not isinstance(so_far, int):
                joint[axis] = ir.as_dim(ops.where(ops.equal(so_far, 1), dim, so_far))
    return tuple(joint)


def require_shape(shape: Shape, wanted: Shape, message: str) -> None:
    ops.check(len(shape) == len(wanted), ValueError, message)
    for dim, length in zip(shape, wanted, strict=True):
        ops.check(same(dim, length), ValueError, message)


def require_broadcastable(source: Shape, target: Shape) -> None:
    """As for an assignment, which also drops leading axes of length 1."""
    texts = shape_text(source), shape_text(target)
    message = "could not broadcast input array from shape {} into shape {}".format(*texts)
    for axis, dim in enumerate(source, len(target) - len(source)):
        fits = either(same(dim, 1), axis >= 0 and same(dim, target[axis]))
        ops.check(fits, ValueError, message, *source, *target)


def stretched(array: Array, shape: Shape) -> Array:
    """A view of `shape`, which the array is known to broadcast to."""
    region, extra = array.region, len(shape) - array.ndim
    strides: list[Dim] = []
    ranks = []
    for axis, dim in enumerate(shape, -extra):
        if axis < 0 or (region.shape[axis] == 1 and dim != 1):
            strides.append(0)
            ranks.append(0)
            continue
        own, stride = region.shape[axis], region.strides[axis]
        strides.append(stride if own == dim else ir.as_dim(ops.where(ops.equal(own, 1), 0, stride)))
        ranks.append(array.ranks[axis] if array.ranks else 0)
    view = region._replace(shape=shape, strides=tuple(strides))
    return Array(view, None if array.ranks is None else tuple(ranks), writeable=False)


def value_as(x: Any, shape: Shape, dtype: DType | None = None) -> Value:
    """The contents of an operand, broadcast. A scalar stays a scalar."""
    if not isinstance(x, Array) or not x.ndim:
        return value_of(x, dtype)
    own = x.region.shape[max(x.ndim - len(shape), 0) :]
    trailing = shape[len(shape) - len(own) :]
    # What is known to have length 1 is stretched as a value, so that its cotangent is a sum.
    thin = tuple(1 if dim == 1 else wanted for dim, wanted in zip(own, trailing, strict=True))
    return ops.broadcast(value_of(stretched(x, thin), dtype), shape)


def joint_ranks(operands: Sequence[Any], ndim: int) -> Ranks:
    """The layout of an elementwise result: that of the operands, and C where they disagree."""
    votes = []
    for x in operands:
        if isinstance(x, Array) and sum(dim != 1 for dim in x.region.shape) > 1:
            if x.ranks is None:
                return None
            ranks = [0 if dim == 1 else r for dim, r in zip(x.region.shape, x.ranks, strict=True)]
            votes.append([0] * (ndim - x.ndim) + ranks)
    inner_first: list[int] = []
    for axis in reversed(range(ndim)):
        place = len(inner_first)
        for k in reversed(range(place)):
            other = inner_first[k]
            opinions = [vote[axis] < vote[other] for vote in votes if vote[axis] and vote[other]]
            if opinions and not all(opinions):
                break
            if opinions:
                place = k
        inner_first.insert(place, axis)
    return tuple(inner_first.index(axis) + 1 for axis in range(ndim))


def c_or_unknown(*operands: Any) -> Ranks:
    """For a result that NumPy lays out in C order if its operands are, and otherwise by rules
    that we do not follow. The difference shows only in a write through a reshape of it."""
    arrays = [x for x in operands if isinstance(x, Array)]
    return () if all(joint_ranks([x], x.ndim) == c_ranks(x.ndim) for x in arrays) else None
