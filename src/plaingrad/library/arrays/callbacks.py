"""The functions that call the user's code or yield to it. They are staged, so loops stay loops."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from plaingrad import ops
from plaingrad.library.arrays.indexing import copy_of
from plaingrad.library.broadcasting import c_or_unknown, joint_ranks
from plaingrad.library.registry import Replacement, implements, stands_for, unsupported
from plaingrad.library.tracers import Array
from plaingrad.library.values import as_array, require

# Staged code may not ask for the type of an iterator.
_is_array = Replacement("isinstance", lambda thing: isinstance(thing, Array))
_laid_out_like = Replacement(
    "numpy.vectorize", lambda a, others: copy_of(a, joint_ranks(others, a.ndim))
)


def _indices(shape: Any, chosen: tuple[Any, ...]) -> Iterator[tuple[Any, ...]]:
    if len(chosen) == len(shape):
        yield chosen
    else:
        for i in range(shape[len(chosen)]):
            for index in _indices(shape, (*chosen, i)):  # noqa: UP028
                yield index


@implements(np.ndindex, staged=True)
def ndindex(*shape: Any) -> Iterator[tuple[Any, ...]]:
    if len(shape) == 1 and isinstance(shape[0], tuple):
        shape = shape[0]
    for dim in shape:
        if dim < 0:
            raise ValueError("negative dimensions are not allowed")
    for index in _indices(shape, ()):  # noqa: UP028
        yield index


@implements(np.ndenumerate, staged=True)
def ndenumerate(arr: Any) -> Iterator[tuple[Any, Any]]:
    arr = np.asarray(arr)
    for index in _indices(arr.shape, ()):
        yield index, arr[index]


@implements(np.nditer, staged=True)
def nditer(op: Any, *, op_flags: Any = None, order: str = "K") -> Iterator[Any]:
    writes = _writes(op_flags)
    arrays = [np.asarray(x) for x in (op if isinstance(op, list | tuple) else [op])]
    shape = np.broadcast_shapes(*[x.shape for x in arrays])
    arrays = [
        x if writes[k % len(writes)] else np.broadcast_to(x, shape) for k, x in enumerate(arrays)
    ]
    if any([x.shape != shape for x in arrays]):  # noqa: C419
        raise ValueError("non-broadcastable output operand")
    if order != "C":
        _require_c_order(order, arrays)
    for index in _indices(shape, ()):
        items = tuple([x[(*index, ...)] for x in arrays])
        yield items[0] if len(items) == 1 else items


@partial(Replacement, "numpy.nditer")
def _writes(op_flags: Any) -> tuple[bool, ...]:
    """For each operand, or for all of them."""
    listed: Any = [["readonly"]] if op_flags is None else op_flags
    flags = ["+".join(x) for x in ([listed] if isinstance(listed[0], str) else listed)]
    if not {"readonly", "readwrite", "writeonly"}.issuperset(flags):
        raise unsupported(f"np.nditer with op_flags={op_flags}")
    return tuple(flag != "readonly" for flag in flags)


@partial(Replacement, "numpy.nditer")
def _require_c_order(order: str, arrays: Any) -> None:
    strides = [stride for x in arrays for stride in x.region.strides]
    runs_forwards = all(ops.bounds(stride)[0] >= 0 for stride in strides)
    if order != "K" or c_or_unknown(*arrays) is None or not runs_forwards:
        raise unsupported("np.nditer in any order but C's", 'Pass order="C".')


@implements(np.fromfunction, staged=True)
def fromfunction(function: Any, shape: Any, *, dtype: Any = float, **kwargs: Any) -> Any:
    return function(*np.indices(shape, dtype), **kwargs)


@implements(np.fromiter, staged=True)
def fromiter(iter: Any, dtype: Any, count: Any = -1) -> Any:
    if count < 0:
        return np.array(iter if _is_array(iter) else list(iter), dtype)
    made, filled = np.zeros(count, dtype), 0
    if count:
        for item in iter:
            made[filled] = item
            filled += 1
            if filled == count:
                break
    if filled < count:
        raise ValueError("iterator too short")
    return made


@implements(np.mask_indices, staged=True)
def mask_indices(n: Any, mask_func: Any, k: Any = 0) -> Any:
    return np.nonzero(mask_func(np.ones((n, n), int), k))


@implements(np.piecewise, staged=True)
def piecewise(x: Any, condlist: Any, funclist: Any, *args: Any, **kw: Any) -> Any:
    x = np.asarray(x)
    conditions = np.array(condlist, bool)
    if conditions.ndim == 0 or (conditions.ndim == 1 and x.ndim):
        conditions = conditions[None]
    if len(funclist) == len(conditions) + 1:
        conditions = np.concatenate([conditions, ~conditions.any(0, keepdims=True)])
    if len(funclist) != len(conditions):
        raise ValueError("piecewise expects a function for each condition, and at most one more")
    y = np.zeros_like(x)
    for k, piece in enumerate(funclist):
        if not callable(piece):
            y[conditions[k]] = piece
        elif conditions[k].any():
            y[conditions[k]] = piece(x[conditions[k]], *args, **kw)
    return y


@implements(np.apply_along_axis, staged=True)
def apply_along_axis(func1d: Any, axis: Any, arr: Any, *args: Any, **kwargs: Any) -> Any:
    lines = np.moveaxis(np.asarray(arr), axis, -1)
    outer = lines.shape[:-1]
    if 0 in outer:
        raise ValueError("Cannot apply_along_axis when any iteration dimensions are 0")
    origin = (0,) * len(outer)
    first = np.asarray(func1d(lines[origin], *args, **kwargs))
    results = np.zeros(outer + first.shape, first.dtype)
    results[origin] = first
    for index in _indices(outer, ()):
        if sum(index):
            results[index] = np.asarray(func1d(lines[index], *args, **kwargs))
    start = axis % lines.ndim
    return np.moveaxis(
        results, tuple(range(len(outer), results.ndim)), tuple(range(start, start + first.ndim))
    )


@implements(np.apply_over_axes, staged=True)
def apply_over_axes(func: Any, a: Any, axes: Any) -> Any:
    a = np.asarray(a)
    for axis in axes if np.ndim(axes) else [axes]:
        axis = axis + a.ndim if axis < 0 else axis
        found = func(a, axis)
        found = found if found.ndim == a.ndim else np.expand_dims(found, axis)
        if found.ndim != a.ndim:
            raise ValueError("function is not returning an array of the correct shape")
        a = found
    return a


def _on_each(function: Any, otypes: Any, excluded: Any, /, *args: Any, **kwargs: Any) -> Any:
    given = dict(enumerate(args)) | kwargs
    keys = [key for key in given if key not in excluded]
    if not keys:
        return function(*args, **kwargs)
    arrays = np.broadcast_arrays(*[given[key] for key in keys])
    columns, shape, size = [x.flatten() for x in arrays], arrays[0].shape, arrays[0].size

    def call(items: Any) -> Any:
        values = given | dict(zip(keys, items, strict=True))
        found = function(*[values[k] for k in range(len(args))], **{k: values[k] for k in kwargs})
        return found if isinstance(found, tuple) else (found,)

    if otypes is None:
        if not size:
            raise ValueError("cannot call `vectorize` on size 0 inputs unless `otypes` is set")
        # As in NumPy, one more call finds the dtypes. The others get Python's own numbers.
        otypes = [np.asarray(found).dtype for found in call([x[0] for x in columns])]
    results = [np.zeros(size, dtype) for dtype in otypes]
    for k in range(size):
        for result, found in zip(results, call([x[k].item() for x in columns]), strict=True):
            result[k] = found
    shaped = [_laid_out_like(result.reshape(shape), arrays) for result in results]
    return shaped[0] if len(shaped) == 1 else tuple(shaped)


@partial(Replacement, "numpy.vectorize")
def _split_cores(cores: Any, args: Any) -> list[tuple[Array, int]]:
    """Each argument with the first of its core axes. Those of one name must agree in length."""
    lengths: dict[str, Any] = {}
    pairs = [(x, x.ndim - len(names)) for x, names in zip(map(as_array, args), cores, strict=True)]
    for (x, split), names in zip(pairs, cores, strict=True):
        require(split >= 0, ValueError, "an argument does not have enough dimensions for its core")
        for name, length in zip(names, x.shape[split:], strict=True):
            message = f"inconsistent size for core dimension '{name}'"
            require(lengths.setdefault(name, length) == length, ValueError, message)
    return pairs


def _on_each_core(function: Any, cores: Any, /, *args: Any) -> Any:
    """`cores` names the last axes of each argument, which it keeps."""
    pairs = _split_cores(cores, args)
    outer = np.broadcast_shapes(*[x.shape[:split] for x, split in pairs])
    arrays = [np.broadcast_to(x, outer + x.shape[split:]) for x, split in pairs]

    def call(index: Any) -> Any:
        found = function(*[x[index] for x in arrays])
        return [np.asarray(x) for x in (found if isinstance(found, tuple) else (found,))]

    origin = (0,) * len(outer)
    results = [np.broadcast_to(first, outer + first.shape).copy() for first in call(origin)]
    for index in _indices(outer, ()):
        if sum(index):
            for result, found in zip(results, call(index), strict=True):
                result[index] = found
    return results[0] if len(results) == 1 else tuple(results)


@implements(np.vectorize)
def vectorize(
    pyfunc: Any,
    otypes: Any = None,
    doc: Any = None,
    excluded: Any = None,
    cache: bool = False,
    signature: Any = None,
) -> Any:
    if cache or (signature is not None and (otypes or excluded)):
        raise unsupported("np.vectorize with cache=, or with signature= beside other options")
    if signature is not None:
        inputs = re.findall(r"\((.*?)\)", signature.partition("->")[0])
        cores = tuple(tuple(re.findall(r"\w+", names)) for names in inputs)
        return partial(Replacement("numpy.vectorize", _on_each_core, staged=True), pyfunc, cores)
    on_each = Replacement("numpy.vectorize", _on_each, staged=True)
    return partial(on_each, pyfunc, otypes and tuple(otypes), tuple(excluded or ()))


@stands_for(np.vectorize)
def _vectorized(_: Any, part: Callable[[str], Any]) -> Any:
    names = "pyfunc", "otypes", "excluded", "cache", "signature"
    return vectorize(**{name: part(name) for name in names})
