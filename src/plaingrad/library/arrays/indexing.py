"""Subscripts, for reading and for writing."""

from __future__ import annotations

import operator
from typing import Any, NamedTuple

import numpy as np

from plaingrad import ir, ops
from plaingrad.ir import BOOL, INT64, Dim, DType, Shape, Value
from plaingrad.library.arrays.positions import slice_span, true_positions, wrap_index
from plaingrad.library.broadcasting import (
    broadcast_shapes,
    c_or_unknown,
    require_broadcastable,
    same,
    value_as,
)
from plaingrad.library.elementwise.ufuncs import require_writeable
from plaingrad.library.registry import implements, unsupported
from plaingrad.library.tracers import Array, Record, Tracer
from plaingrad.library.values import (
    NUMBERS,
    allocate,
    as_array,
    as_index,
    dtype_of,
    is_integer,
    is_weak,
    nested_shape,
    new_array,
    operand,
    python_type,
    scalar,
    shape_of,
    value_of,
)

INVALID_INDEX = (
    "only integers, slices (`:`), ellipsis (`...`), numpy.newaxis (`None`) and integer or "
    "boolean arrays are valid indices"
)


class Selection(NamedTuple):
    """Where index arrays select, their axes come first in `view`, and belong at `place`."""

    view: Array
    is_element: bool
    is_copy: bool
    place: int = 0

    @property
    def order(self) -> list[int]:
        """The axes of the region that make up the result."""
        gathered = len(self.view.region.type.shape) - self.view.ndim
        rest = [gathered + axis for axis in range(self.view.ndim)]
        return [*rest[: self.place], *range(gathered), *rest[self.place :]]


def _component(key: Any) -> Any:
    if key is None or key is Ellipsis or isinstance(key, slice):
        return key
    if isinstance(key, list | tuple | range):
        key = as_array(key, None if len(key) else INT64)
    if not isinstance(key, (*NUMBERS, Array)):
        if not hasattr(key, "__index__"):
            raise IndexError(INVALID_INDEX)
        return operator.index(key)
    if dtype_of(key) == BOOL and not shape_of(key):
        raise unsupported("a single boolean beside other indices")
    if dtype_of(key).kind not in "biu":
        raise IndexError(INVALID_INDEX)
    return key


def _axes_taken(part: Any) -> int:
    if isinstance(part, Array) and part.dtype == BOOL:
        return part.ndim
    return 0 if part is None or part is Ellipsis else 1


def _require_mask_fit(mask: Array, shape: Shape, first_axis: int) -> None:
    for axis, dim in enumerate(mask.region.shape, first_axis):
        message = (
            f"boolean index did not match indexed array along axis {axis}; size of axis is {{}} "
            "but size of corresponding boolean axis is {}"
        )
        ops.check(same(dim, shape[axis]), IndexError, message, shape[axis], dim)


def select(array: Array, key: Any) -> Selection:
    parts = [_component(part) for part in (key if isinstance(key, tuple) else (key,))]
    ellipses, taken = sum(part is Ellipsis for part in parts), sum(map(_axes_taken, parts))
    if ellipses > 1:
        raise IndexError("an index can only have a single ellipsis ('...')")
    if taken > array.ndim:
        raise IndexError(
            f"too many indices for array: array is {array.ndim}-dimensional, "
            f"but {taken} were indexed"
        )
    region, ranks = array.region, array.ranks or (0,) * array.ndim
    offset, axis, place = region.offset, 0, 0
    kept: list[tuple[Dim, Dim, int]] = []
    arrays: list[tuple[Array, int]] = []
    pickers: list[int] = []  # which parts are integers or arrays
    for number, part in enumerate(parts if ellipses else [*parts, ...]):
        if part is None:
            kept.append((1, 0, 0))
        elif part is Ellipsis:
            whole = range(axis, axis + array.ndim - taken)
            kept += [(region.shape[a], region.strides[a], ranks[a]) for a in whole]
            axis += len(whole)
        elif isinstance(part, slice):
            start, step, count = slice_span(part, region.shape[axis])
            offset += start * region.strides[axis]
            kept.append((count, ir.as_dim(step * region.strides[axis]), ranks[axis]))
        else:
            place = place if pickers else len(kept)
            pickers.append(number)
            if is_integer(part):
                offset += (
                    wrap_index(as_index(part), region.shape[axis], axis) * region.strides[axis]
                )
            elif part.dtype == BOOL:
                _require_mask_fit(part, region.shape, axis)
                arrays += [(index, a) for a, index in enumerate(true_positions(part), axis)]
            else:
                arrays.append((part, axis))
        axis += _axes_taken(part)
    if arrays:
        offset = offset + _gathered_offsets(region, arrays)
    shape, strides, new_ranks = zip(*kept, strict=True) if kept else ((), (), ())
    region = region._replace(offset=ir.as_dim(offset), shape=shape, strides=strides)
    view = Array(region, None if array.ranks is None else new_ranks, array.writeable)
    adjacent = bool(arrays) and pickers[-1] - pickers[0] == len(pickers) - 1
    is_copy = any(isinstance(part, Array) for part in parts)
    return Selection(view, not (kept or arrays or ellipses), is_copy, place if adjacent else 0)


def _gathered_offsets(region: ops.Region, arrays: list[tuple[Array, int]]) -> Value:
    shape = broadcast_shapes(*[index.region.shape for index, _ in arrays], error=IndexError)
    offsets = ir.as_value(0)
    for index, axis in arrays:
        wrapped = wrap_index(value_as(index, shape, INT64), region.shape[axis], axis)
        offsets += wrapped * region.strides[axis]
    return offsets


def field(array: Array, name: str) -> Array:
    if array.dtype.fields is None:
        raise IndexError(INVALID_INDEX)
    if name not in array.dtype.fields:
        raise ValueError(f"no field of name {name}")
    dtype, start = array.dtype.fields[name][:2]
    region, inner = array.region, ops.packed(dtype.shape, dtype.base.itemsize)[0]
    region = ops.Region(
        region.buffer,
        ir.as_dim(region.offset + start),
        region.shape + dtype.shape,
        region.strides + inner,
        dtype.base,
    )
    ranks = None if dtype.shape else array.ranks
    return Array(region, ranks, array.writeable)


def _field_name(array: Array, key: Any) -> str | None:
    if isinstance(array, Record) and isinstance(key, int):
        return (array.dtype.names or ())[key]
    if isinstance(key, list) and key and isinstance(key[0], str):
        raise unsupported("an index of several fields")
    return key if isinstance(key, str) else None


def element(view: Array) -> Any:
    if view.dtype.names:
        return Record(view.region, (), view.writeable)
    return scalar(ops.read(view.region))


def _is_single_boolean(key: Any) -> bool:
    return isinstance(key, (*NUMBERS, Array)) and dtype_of(key) == BOOL and not shape_of(key)


@implements(operator.getitem)
def getitem(array: Tracer, key: Any) -> Any:
    if not isinstance(array, Array):
        if is_weak(array):
            raise TypeError(f"'{python_type(array).__name__}' object is not subscriptable")
        array = as_array(array)
    if (name := _field_name(array, key)) is not None:
        view = field(array, name)
        return element(view) if isinstance(array, Record) and not view.ndim else view
    if _is_single_boolean(key):
        return getitem(array[None], as_array(key)[None])
    selection = select(array, key)
    if selection.is_element:
        return element(selection.view)
    if not selection.is_copy:
        return selection.view
    ranks = None if selection.place else c_or_unknown(array, *key if type(key) is tuple else [key])
    if not array.dtype.names:
        return new_array(ops.permute(value_of(selection.view), selection.order), ranks)
    shape = selection.view.region.type.shape
    copy = allocate(tuple(shape[axis] for axis in selection.order), array.dtype, ranks)
    for name in array.dtype.names:
        assign(field(copy, name), getitem(field(array, name), key))
    return copy


@implements(operator.setitem)
def setitem(array: Tracer, key: Any, value: Any) -> None:
    if not isinstance(array, Array):
        raise TypeError(f"'{python_type(array).__name__}' object does not support item assignment")
    require_writeable(array)
    if _is_single_boolean(key):
        setitem(array[None], as_array(key)[None], value)
    elif (name := _field_name(array, key)) is not None:
        assign(field(array, name), value)
    elif array.dtype.names:
        _assign_records(array, key, value)
    elif (
        isinstance(key, Array)
        and key.dtype == BOOL
        and key.ndim == array.ndim > 0
        and isinstance(value, NUMBERS)
    ):
        _require_mask_fit(key, array.region.shape, 0)
        chosen = value_as(key, array.region.shape)
        ops.write(array.region, ops.where(chosen, value_of(value, array.dtype), value_of(array)))
    else:
        selection = select(array, key)
        ops.write(selection.view.region, value_for(selection, value))


def value_for(selection: Selection, value: Any, dtype: DType | None = None) -> Value:
    """`value`, cast and broadcast so that it can be stored in the selected region."""
    region, order = selection.view.region, selection.order
    dtype = region.dtype if dtype is None else dtype
    value = as_array(value, dtype) if isinstance(value, list | tuple) else operand(value)
    shape = tuple(region.type.shape[axis] for axis in order)
    if selection.is_element and shape_of(value):
        raise ValueError("setting an array element with a sequence.")
    require_broadcastable(shape_of(value), shape)
    stored = ops.broadcast(value_as(value, shape, dtype), shape)
    return ops.permute(stored, [order.index(axis) for axis in range(len(order))])


def _assign_records(array: Array, key: Any, value: Any) -> None:
    names = array.dtype.names or ()
    value = as_records(value, array.dtype) if isinstance(value, list | range) else value
    if isinstance(value, Array) and value.dtype.names:
        # Every field is read before any is written, as the two may overlap.
        parts: Any = [copy_of(field(value, name)) for name in value.dtype.names]
    elif isinstance(value, Array) and value.ndim and not ir.current().is_eager:
        # It may stand for a tuple or a list of them, whose items would go to a field each.
        raise unsupported(
            "making records of a plain array, or of a sequence of run-time length",
            "Fill in the fields of np.zeros instead.",
        )
    else:
        parts = value if isinstance(value, tuple) else [value] * len(names)
    if len(parts) != len(names):
        raise ValueError(f"could not assign {len(parts)} values to a record of {len(names)} fields")
    for name, part in zip(names, parts, strict=True):
        setitem(field(array, name), key, part)


def as_records(x: Any, dtype: DType) -> Array:
    """`as_array` for a dtype with fields. Only lists make axes, since a tuple is one record."""
    is_array = isinstance(x, Array | np.ndarray)
    if is_array and x.dtype.names:
        return as_array(x)
    if not isinstance(x, list | range):
        made = allocate(shape_of(x) if is_array else (), dtype, (), zeroed=True)
        assign(made, x)
        return made
    rows = [as_records(row, dtype) for row in x]
    made = allocate(nested_shape(rows), dtype, (), zeroed=True)
    for k, row in enumerate(rows):
        assign(Array(made.region.row(k), None), row)
    return made


def along(axis: int, key: Any) -> tuple[Any, ...]:
    """The subscript that applies `key` to one axis."""
    return (*[slice(None)] * axis, key)


def assign(array: Array, value: Any) -> None:
    """`array[...] = value`."""
    setitem(array, ..., value)


def copy_of(array: Array, ranks: Any = (), dtype: Any = None) -> Array:
    dtype = array.dtype if dtype is None else dtype
    copy = allocate(array.region.shape, dtype, ranks, zeroed=dtype.names is not None)
    assign(copy, array)
    return copy
