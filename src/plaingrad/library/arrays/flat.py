"""Reading and writing by position in C order: `flat`, `put` and their like."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NoReturn

import numpy as np

from plaingrad import ops
from plaingrad.ir import BOOL, INT64
from plaingrad.library.arrays import reshaping, views
from plaingrad.library.arrays.creation import asarray, copyto
from plaingrad.library.arrays.indexing import element
from plaingrad.library.arrays.positions import slice_span
from plaingrad.library.arrays.ranges import arange
from plaingrad.library.arrays.taking import confined, flatnonzero, grid_with
from plaingrad.library.arrays.triangles import require_equal_sides
from plaingrad.library.broadcasting import same
from plaingrad.library.elementwise.ufuncs import require_writeable
from plaingrad.library.registry import Proxy, attribute, implements, method, unsupported
from plaingrad.library.tracers import Array
from plaingrad.library.values import (
    as_array,
    as_index,
    axis_of,
    dims_of,
    integer,
    is_integer,
    product,
    require,
    require_castable,
    strong,
)


def _digits(position: Any, shape: Sequence[Any]) -> tuple[Any, ...]:
    """The index of a position in C order, which is taken to be within the shape."""
    index = []
    for dim in shape[:0:-1]:
        position, digit = divmod(position, dim)
        index.append(digit)
    return (position, *index[::-1])[: len(shape)]


def cycled(values: Any, shape: Sequence[Any], dtype: Any) -> Any:
    """The elements of `values`, repeated or cut short to fill the shape."""
    source, count = reshaping.flatten(asarray(values, dtype)), product(dims_of(shape))
    (length,) = source.region.shape
    if length == 1:
        return source[0]
    if length != count:
        ops.give_up_unless(
            ops.less(0, length) | ops.equal(count, 0), "there are no values to place"
        )
        source = source[arange(integer(count)) % integer(length)]
    return source.reshape(shape)


class FlatIterator(Proxy):
    python_type = np.flatiter

    def __init__(self, base: Array) -> None:
        self.base, self.count = base, product(base.region.shape)

    def _locate(self, key: Any) -> tuple[Array, Any]:
        """An array and a key that select what `key` selects here."""
        key = key[0] if isinstance(key, tuple) and len(key) == 1 else key
        if key is None or isinstance(key, tuple):
            raise IndexError("a flat iterator takes one index")
        if self.base.ndim < 2 or reshaping.is_contiguous(self.base):
            return reshaping.reshape(self.base, -1), key
        size = integer(self.count)
        if is_integer(key):
            require((key >= -size) & (key < size), IndexError, "flat index is out of bounds")
            position = asarray(key, INT64) % size
        elif isinstance(key, slice):
            start, step, count = map(integer, slice_span(key, self.count))
            position = start + step * arange(count)
        else:
            position = arange(size)[key]
        return self.base, _digits(position, self.base.shape)

    def __getitem__(self, key: Any) -> Any:
        array, key = self._locate(key)
        return array[key].copy()

    def __setitem__(self, key: Any, value: Any) -> None:
        require_writeable(self.base)
        is_single = is_integer(key)
        array, key = self._locate(key)
        array[key] = value if is_single else cycled(value, array[key].shape, array.dtype)

    def item_at(self, position: Any) -> Any:
        array = self.base if self.base.ndim else self.base[None]
        index = [as_index(i) for i in _digits(position, array.shape)]
        return element(Array(array.region.element(index), (), array.writeable))

    def copy(self) -> Array:
        return reshaping.flatten(self.base)

    def as_array(self) -> Array:
        """Even `np.array` gives a view of a contiguous base, in some versions of NumPy."""
        return reshaping.reshape(reshaping.undecided_copy(self.base), -1)

    def __len__(self) -> int:
        return len(self.copy())

    def _refuse(self, *args: Any) -> NoReturn:
        raise unsupported("this use of ndarray.flat", "Use .ravel() instead.")

    def __iter__(self) -> Iterator[Any]:
        return map(self.item_at, range(integer(self.count)))

    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = _refuse
    __hash__ = Proxy.__hash__


attribute("flat")(lambda a: FlatIterator(as_array(a)))


def _flat(a: Any) -> FlatIterator:
    require_writeable(a)
    return FlatIterator(a)


@implements(np.put)
@method("put")
def put(a: Any, ind: Any, v: Any, mode: str = "raise") -> None:
    _flat(a)[reshaping.ravel(confined(ind, a.size, mode))] = v


def _mask_for(a: Any, mask: Any, values: Any) -> Array:
    require_writeable(a)
    if isinstance(values, Array):
        require_castable(values.dtype, a.dtype, "safe")
    flags = asarray(mask, BOOL)
    sizes = product(flags.region.shape), product(a.region.shape)
    ops.check(same(*sizes), ValueError, "mask and data must be the same size")
    return flags


@implements(np.place)
def place(arr: Any, mask: Any, vals: Any) -> None:
    _flat(arr)[flatnonzero(_mask_for(arr, mask, vals))] = vals


@implements(np.putmask)
def putmask(a: Any, /, mask: Any, values: Any) -> None:
    flags = _mask_for(a, mask, values).reshape(a.shape)
    copyto(a, cycled(values, a.shape, a.dtype), where=flags)


@implements(np.put_along_axis)
def put_along_axis(arr: Any, indices: Any, values: Any, axis: Any) -> None:
    if axis is None:
        raise unsupported("np.put_along_axis with axis=None", "np.put compiles.")
    arr[grid_with(arr, as_array(indices), axis_of(axis, arr.ndim))] = values


@implements(np.fill_diagonal)
def fill_diagonal(a: Any, val: Any, wrap: bool = False) -> None:
    require_writeable(a)
    if a.ndim < 2:
        raise ValueError("array must be at least 2-d")
    if a.ndim == 2 and wrap:
        _flat(a)[:: a.shape[1] + 1] = val
        return
    if a.ndim > 2:
        require_equal_sides(a.region.shape)
    while a.ndim > 1:
        a = views.diagonal_view(a)
    _flat(a)[...] = val


def _integers(x: Any) -> Any:
    x = strong(x)
    if x.dtype.kind not in "biu":
        raise TypeError("only int indices permitted")
    return x.astype(INT64)


def _way(order: Any) -> int:
    """The step that goes from the slowest axis to the quickest."""
    return -1 if reshaping.order_letter(order, allowed="CF") == "F" else 1


@implements(np.unravel_index)
def unravel_index(indices: Any, shape: Any, order: str = "C") -> tuple[Any, ...]:
    position, dims = _integers(indices)[()], dims_of(shape)
    is_within = (position >= 0) & (position < integer(product(dims)))
    require(is_within, ValueError, "index is out of bounds for an array of this shape")
    way = _way(order)
    return _digits(position, [integer(dim) for dim in dims[::way]])[::way]


@implements(np.ravel_multi_index)
def ravel_multi_index(multi_index: Any, dims: Any, mode: Any = "raise", order: str = "C") -> Any:
    lengths, parts = [integer(dim) for dim in dims_of(dims)], list(multi_index)
    modes = [mode] * len(lengths) if isinstance(mode, str) else mode
    if len(parts) != len(lengths):
        raise ValueError(f"parameter multi_index must be a sequence of length {len(lengths)}")
    position: Any = np.int64(0)
    for axis in range(len(parts))[:: _way(order)]:
        index = confined(_integers(parts[axis]), lengths[axis], modes[axis])
        require((index >= 0) & (index < lengths[axis]), ValueError, "invalid entry in coordinates")
        position = position * lengths[axis] + index
    return position
