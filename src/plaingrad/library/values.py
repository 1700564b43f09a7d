"""Between what the user's code holds (numbers, lists, tracers) and IR values."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from plaingrad import ir, ops
from plaingrad.ir import BOOL, DTYPES, INT64, Const, Dim, DType, Shape, Value
from plaingrad.library.registry import Proxy, one, unsupported
from plaingrad.library.tracers import TIER, Array, Ranks, Scalar, Tracer, type_name

PYTHON_NUMBERS = (bool, int, float, complex)
NUMBERS = (int, float, complex, np.number, np.bool_, Scalar)
WEAK_DTYPES = {bool: BOOL, int: INT64, float: ir.FLOAT64, complex: ir.COMPLEX128}
MOST_BYTES, ADDRESSABLE_BYTES, DOUBTFUL_BYTES = 2**60, 2**47, 2**40


def scalar(value: Value, weak: bool = False) -> Any:
    """A tracer, or a plain number if the value is known."""
    if isinstance(value, Const):
        return value.data.item() if weak else value.data
    return Scalar(value, weak)


def integer(dim: Dim) -> Any:
    """A Python int for the user's code."""
    return dim if isinstance(dim, int) else scalar(dim, weak=True)


def strong(x: Any) -> Any:
    """An operand that promotes by its dtype, as it would after `np.asarray`."""
    return scalar(value_of(x)) if is_weak(x) else operand(x)


def is_weak(x: Any) -> bool:
    """Whether it is one of Python's own numbers, which takes its dtype from the other operand."""
    return x.weak if isinstance(x, Scalar) else type(x) in PYTHON_NUMBERS


def python_type(x: Any) -> type:
    return x.python_type if isinstance(x, Tracer | Proxy) else type(x)


def supported(dtype: Any) -> DType:
    """`np.dtype`, which refuses those that compiled code lacks."""
    found: DType = np.dtype(dtype)
    if found.names is not None and found.isnative:
        for name in found.names:
            supported(found[name].base)
    elif found not in DTYPES:
        name = "strings" if found.kind in "UST" else f"dtype {found}"
        raise unsupported(f"arrays of {name}", "Keep to float64, float32, complex and integers.")
    return found


def operand(x: Any) -> Any:
    """A number or an `Array`, from anything that NumPy takes for one."""
    if isinstance(x, Tracer | np.number | np.bool_) or type(x) in PYTHON_NUMBERS:
        return x
    return np.asarray(x)[()] if isinstance(x, PYTHON_NUMBERS) else as_array(x)


def dtype_of(x: Any) -> DType:
    x = operand(x)
    return WEAK_DTYPES[type(x)] if type(x) in WEAK_DTYPES else supported(x.dtype)


def shape_of(x: Any) -> Shape:
    x = operand(x)
    return x.region.shape if isinstance(x, Array) else ()


def promotion_key(x: Any) -> Any:
    """What NumPy's promotion sees: a dtype, or the class of a weak number."""
    kind = python_type(x)
    return kind if kind in (int, float, complex) else dtype_of(x)


def result_type(*operands: Any) -> DType:
    keys = [promotion_key(operand(x)) for x in operands]
    return supported(np.result_type(*[key(0) if isinstance(key, type) else key for key in keys]))


def cast(value: Value, dtype: DType) -> Value:
    """As `astype` does it."""
    if value.dtype == dtype:
        return value
    if dtype.names or value.dtype.names:
        raise unsupported(f"a cast from {value.dtype} to {dtype}")
    if dtype == BOOL:
        return ~ops.equal(value, 0)
    return ops.convert(value if dtype.kind == "c" else ops.real(value), dtype=supported(dtype))


def require_castable(source: DType, target: DType, casting: Any) -> None:
    if not np.can_cast(source, target, casting):
        raise TypeError(f"Cannot cast from {source!r} to {target!r} by the rule {casting!r}")


def require(holds: Any, kind: type[Exception], message: str) -> None:
    """Raise unless every element of `holds` is true."""
    ops.check(~ops.any_of(~value_of(holds, BOOL)), kind, message)


def value_of(x: Any, dtype: DType | None = None) -> Value:
    """The contents of x as they are now."""
    x = operand(x)
    if isinstance(x, Array):
        if x.dtype.names:
            raise unsupported("arithmetic on whole records", "Take their fields one by one.")
        value = ops.read(x.region)
    elif isinstance(x, Scalar):
        value = x.value
    elif type(x) is int and (dtype is None or dtype == INT64) and not -(2**63) <= x < 2**63:
        raise unsupported("an integer of more than 64 bits beside run-time values")
    elif type(x) in PYTHON_NUMBERS:
        return ir.const(x, dtype_of(x) if dtype is None else supported(dtype))
    else:
        value = ir.const(x, supported(x.dtype))
    if dtype is not None and is_weak(x):
        _require_fit(value, dtype)
    return value if dtype is None else cast(value, dtype)


def _require_fit(value: Value, dtype: DType) -> None:
    if value.dtype.kind == "c" and dtype.kind not in "cb":
        raise TypeError("float() argument must be a string or a real number, not 'complex'")
    if value.dtype == INT64 and dtype.kind in "iu":
        message = f"Python integer {{}} out of bounds for {dtype}"
        ops.check(fits(value, dtype), OverflowError, message, value)
    if value.dtype.kind == "f" and dtype.kind in "iu":
        limits, whole = np.iinfo(dtype), ops.trunc(value)
        ops.check(~ops.is_nan(value), ValueError, "cannot convert float NaN to integer")
        within = (whole >= float(limits.min)) & (whole < float(limits.max + 1))
        ops.check(within, OverflowError, f"Python float out of bounds for {dtype}")


def fits(value: Value, dtype: DType) -> Value:
    limits = np.iinfo(dtype)
    return (value >= int(limits.min)) & (value <= min(int(limits.max), 2**63 - 1))


def is_integer(x: Any) -> bool:
    if isinstance(x, Tracer):
        return x.dtype.kind in "iu" and not shape_of(x)
    return isinstance(x, int | np.integer)


def as_index(x: Any) -> Dim:
    """`operator.index`, for integers of any width and arrays of rank 0."""
    if isinstance(x, Tracer) and (is_integer(x) or x.python_type is bool):
        return ir.as_dim(cast(value_of(x), INT64))
    if isinstance(x, Tracer) or not hasattr(x, "__index__"):
        name = type_name(python_type(x))
        raise TypeError(f"'{name}' object cannot be interpreted as an integer")
    return int(x.__index__())


def known_index(x: Any, what: str) -> int:
    """An integer that decides the rank or the form of a result, such as an axis."""
    index = as_index(x)
    if not isinstance(index, int):
        raise unsupported(f"{what} that is known only at run time")
    return index


def axis_of(axis: Any, ndim: int) -> int:
    return int(np.lib.array_utils.normalize_axis_index(known_index(axis, "an axis"), ndim))


def axes_of(axis: Any, ndim: int) -> tuple[int, ...]:
    if axis is None:
        return tuple(range(ndim))
    is_many = isinstance(axis, tuple | list | range) or (isinstance(axis, Array) and axis.ndim)
    listed = axis if is_many else [axis]
    axes = tuple(axis_of(each, ndim) for each in listed)
    if len(set(axes)) < len(axes):
        raise ValueError("repeated axis")
    return axes


def dims_of(shape: Any) -> Shape:
    if is_integer(shape) or isinstance(shape, Scalar):
        return (as_index(shape),)
    return tuple(as_index(dim) for dim in shape)


def product(dims: Sequence[Dim]) -> Dim:
    total: Dim = 1
    for dim in dims:
        total = total * dim
    return ir.as_dim(total)


def shape_text(shape: Shape) -> str:
    """A format string with a field for each dimension."""
    return "({},)" if len(shape) == 1 else f"({','.join(['{}'] * len(shape))})"


def c_ranks(ndim: int) -> tuple[int, ...]:
    return tuple(range(ndim, 0, -1))


def require_memory(size: Dim) -> None:
    """An array that is fused away needs no memory, but its loop would run for days."""
    fits = ir.as_value(size) <= ADDRESSABLE_BYTES
    if isinstance(size, int) and size > DOUBTFUL_BYTES:
        try:
            np.empty(size, np.uint8)
        except MemoryError:
            fits = ir.FALSE
    ops.check_that(fits, ops.OUT_OF_MEMORY, [size])


def allocate(shape: Shape, dtype: DType, ranks: Ranks, zeroed: bool = False) -> Array:
    """A dense array, with its axes in the order of `ranks`."""
    size: Dim = max(dtype.itemsize, 1)
    for dim in shape:
        ops.check(dim >= 0, ValueError, "negative dimensions are not allowed")
        if not isinstance(size, int) or not isinstance(dim, int):
            ops.check(~ops.product_overflows(size, dim), ValueError, "array is too big")
        size = ir.as_dim(size * dim)
        if isinstance(size, int) and size > MOST_BYTES:
            raise ValueError("array is too big")
    if isinstance(size, int) and size > DOUBTFUL_BYTES:
        require_memory(size)
    order = sorted(range(len(shape)), key=lambda axis: -ranks[axis] if ranks else 0)
    strides, size = ops.packed(shape, dtype.itemsize, order)
    dense = tuple(len(order) - order.index(axis) for axis in range(len(order)))
    region = ops.Region(ops.alloc(size, zeroed), 0, shape, strides, dtype)
    is_unknown = ranks is None and sum(dim != 1 for dim in shape) > 1
    return Array(region, None if is_unknown else dense)


def new_array(value: Value, ranks: Ranks = ()) -> Array:
    """An array that holds `value`, by default in C order."""
    array = allocate(value.shape, value.dtype, ranks)
    ops.write(array.region, value)
    return array


def result(value: Value, ranks: Ranks = ()) -> Any:
    """What a NumPy function returns: an array, or for rank 0 a scalar."""
    return new_array(value, ranks) if value.shape else scalar(value)


def as_array(x: Any, dtype: DType | None = None) -> Array:
    """`np.asarray`, except that `dtype` only applies to what is not yet an array."""
    if isinstance(x, Array):
        return x
    if isinstance(x, Scalar):
        return new_array(value_of(x, dtype))
    if isinstance(x, Proxy) and hasattr(type(x), "as_array"):
        return x.as_array()  # type: ignore[no-any-return]
    if type(x) is np.ndarray and (adopted := TIER.get().adopt(x)) is not None:
        return adopted
    if isinstance(x, list | tuple) and (whole := TIER.get().whole(x)) is not None:
        return whole if dtype in (None, whole.dtype) else new_array(value_of(whole, dtype))
    leaves = list(_leaves(x))
    if not any(isinstance(leaf, Tracer) for leaf in leaves):
        if not all(type(leaf) is np.ndarray or isinstance(leaf, NUMBERS) for leaf in leaves):
            odd = next(leaf for leaf in leaves if not isinstance(leaf, NUMBERS))
            raise unsupported(f"the use of {one(python_type(odd))} as an array")
        known = np.asarray(x, dtype)
        return new_array(ir.const(known, supported(known.dtype)))
    if dtype is None:
        dtype = supported(np.result_type(*{dtype_of(leaf) for leaf in leaves}))
    array = allocate(nested_shape(x), dtype, ())
    _fill(array.region, x)
    return array


def _leaves(x: Any) -> Any:
    if isinstance(x, list | tuple | range):
        for item in x:
            yield from _leaves(item)
    else:
        yield x


def nested_shape(x: Any) -> Shape:
    if not isinstance(x, list | tuple | range):
        return shape_of(x)
    shapes = [nested_shape(item) for item in x]
    message = "setting an array element with a sequence of inhomogeneous shape"
    for shape in shapes[1:]:
        ops.check(len(shape) == len(shapes[0]), ValueError, message)
        for dim, first in zip(shape, shapes[0], strict=True):
            ops.check(dim == first or ops.equal(dim, first), ValueError, message)
    return (len(x), *(shapes[0] if shapes else ()))


def _fill(region: ops.Region, x: Any) -> None:
    if isinstance(x, list | tuple | range):
        for k, item in enumerate(x):
            _fill(region.row(k), item)
    else:
        x = operand(x)
        if isinstance(x, Array):
            x = Array(x.region._replace(shape=region.shape), x.ranks)
        ops.write(region, value_of(x, region.dtype))


def truth(x: Tracer) -> Value:
    """`bool(x)`."""
    if isinstance(x, Array):
        size = product(x.region.shape)
        message = (
            "The truth value of an empty array is ambiguous. Use `array.size > 0` to check that "
            "an array is not empty."
        )
        ops.check(size > 0, ValueError, message)
        message = (
            "The truth value of an array with more than one element is ambiguous. "
            "Use a.any() or a.all()"
        )
        return cast(only_element(x, ValueError, message), BOOL)
    return cast(value_of(x), BOOL)


def only_element(x: Array, kind: type[Exception], message: str) -> Value:
    size = product(x.region.shape)
    ops.check(size == 1 if isinstance(size, int) else ops.equal(size, 1), kind, message, size)
    return ops.read(x.region._replace(shape=(), strides=()))
