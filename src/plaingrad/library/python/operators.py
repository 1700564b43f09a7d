"""Python's operators. Between Python's own numbers they follow Python, and otherwise NumPy."""

from __future__ import annotations

import operator
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from plaingrad import ir, ops
from plaingrad.ir import BOOL, FLOAT64, INT64, Value
from plaingrad.library.elementwise import kernels
from plaingrad.library.registry import FUNCTIONS, implements, unsupported
from plaingrad.library.tracers import Array, Tracer
from plaingrad.library.values import (
    NUMBERS,
    cast,
    is_weak,
    python_type,
    result_type,
    scalar,
    value_of,
)

UFUNCS: dict[Any, np.ufunc] = {
    operator.add: np.add,
    operator.sub: np.subtract,
    operator.mul: np.multiply,
    operator.truediv: np.divide,
    operator.floordiv: np.floor_divide,
    operator.mod: np.remainder,
    operator.pow: np.power,
    operator.matmul: np.matmul,
    operator.and_: np.bitwise_and,
    operator.or_: np.bitwise_or,
    operator.xor: np.bitwise_xor,
    operator.lshift: np.left_shift,
    operator.rshift: np.right_shift,
    operator.lt: np.less,
    operator.le: np.less_equal,
    operator.gt: np.greater,
    operator.ge: np.greater_equal,
    operator.eq: np.equal,
    operator.ne: np.not_equal,
    operator.neg: np.negative,
    operator.pos: np.positive,
    operator.invert: np.invert,
    operator.abs: np.absolute,
    divmod: np.divmod,
}
IN_PLACE = {
    getattr(operator, f"i{plain.__name__.rstrip('_')}"): plain
    for plain in UFUNCS
    if hasattr(operator, f"i{plain.__name__.rstrip('_')}")
}
DIVISIONS = (operator.truediv, operator.floordiv, operator.mod, divmod)
ARRAY_LIKE = (*NUMBERS, Array, list, tuple, range, np.ndarray)


def operate(function: Any, *operands: Any) -> Any:
    if not all(isinstance(x, ARRAY_LIKE) for x in operands):
        if any(isinstance(x, deque) for x in operands):
            return operate(function, *[list(x) if isinstance(x, deque) else x for x in operands])
        return NotImplemented
    if function in (operator.eq, operator.ne) and all(map(_has_fields, operands)):
        are_equal = _equal_records(*operands)
        return are_equal if function is operator.eq else ~are_equal
    if all(map(is_weak, operands)):
        return _between_python_numbers(function, operands)
    if not any(
        isinstance(x, Tracer | np.generic | np.ndarray) and not is_weak(x) for x in operands
    ):
        if function is operator.mul and not any(python_type(x) is float for x in operands):
            raise unsupported("repeating a sequence a run-time number of times")
        return NotImplemented
    is_sequence = [isinstance(x, list | tuple) for x in operands]
    if function is operator.mul and any(is_sequence) and Array not in map(type, operands):
        raise unsupported("a sequence times a NumPy scalar")
    if (
        function is operator.pow
        and isinstance(operands[0], Array)
        and type(operands[1]) is int
        and operands[1] == 2
    ):
        return FUNCTIONS[np.square](operands[0])  # which keeps booleans narrow
    return FUNCTIONS[UFUNCS[function]](*operands)


def operate_in_place(function: Any, target: Array, other: Any) -> Any:
    return FUNCTIONS[UFUNCS[function]](target, other, out=target)


for _function in UFUNCS:
    implements(_function)(partial(operate, _function))
for _function, _plain in IN_PLACE.items():
    implements(_function)(partial(operate_in_place, _plain))


def _between_python_numbers(function: Any, operands: tuple[Any, ...]) -> Any:
    # Python itself knows which pairs it refuses, and whether booleans stay booleans.
    sample = function(*[python_type(x)(1) for x in operands])
    ufunc, dtype = UFUNCS[function], result_type(*operands)
    if function is operator.truediv and dtype.kind != "c":
        dtype = FLOAT64
    if dtype == BOOL and not isinstance(sample, bool):
        dtype = INT64
    if function is operator.pow and dtype == INT64 and _is_known_negative(operands[1]):
        dtype = FLOAT64
    values = [value_of(x, dtype) for x in operands]
    if function in _PRECONDITIONS:
        _PRECONDITIONS[function](*values)
    elif function in DIVISIONS:
        error = _error_of(function, python_type(operands[0])(1), python_type(operands[1])(0))
        ops.check(~ops.equal(values[1], 0), ZeroDivisionError, str(error))
    if isinstance(sample, bool) and dtype == FLOAT64:
        _require_exact_comparison(operands, *values)
    found = (kernels.python_power if ufunc is np.power else kernels.KERNELS[ufunc])(*values)
    if dtype == INT64 and function in _OVERFLOWS:
        keep_within_64_bits(~_OVERFLOWS[function](found, *values))
    if function is operator.pow and dtype.kind == "f":
        finite = kernels.is_finite(values[0]) & kernels.is_finite(values[1])
        ops.check(
            ~(finite & kernels.is_infinite(found)), OverflowError, str(_error_of(pow, 10.0, 1e3))
        )
    if isinstance(found, tuple):
        return tuple(scalar(each, weak=True) for each in found)
    return scalar(found, weak=True)


def _is_known_negative(x: Any) -> bool:
    return isinstance(x, int) and x < 0


def _has_fields(x: Any) -> bool:
    return isinstance(x, Array | np.ndarray) and x.dtype.names is not None


def _equal_records(a: Any, b: Any) -> Any:
    np.result_type(a.dtype, b.dtype)  # for the error if their fields differ
    found: Any = np.True_
    for name in a.dtype.names:
        inner_axes = tuple(range(-a.dtype[name].ndim, 0))
        found = found & (a[name] == b[name]).all(inner_axes)
    return found


def keep_within_64_bits(holds: Value) -> None:
    ops.give_up_unless(
        holds,
        "a Python integer outgrew the 64 bits that compiled code has for it",
        "Use a float if the last digits do not matter.",
    )


def _require_exact_comparison(operands: tuple[Any, ...], x: Value, y: Value) -> None:
    """Python compares an integer with a float exactly. Rounding it can only make a false tie."""
    for each in operands:
        if python_type(each) is not int:
            continue
        ends = ops.bounds(each if isinstance(each, int) else each.value)
        if max(map(abs, ends)) > 2**53:
            is_close = ops.equal(x, y) & (ops.absolute(x) >= 2.0**53)
            ops.give_up_unless(~is_close, "an integer is too long to compare with this float")


def _error_of(function: Any, *operands: Any) -> ArithmeticError:
    """Each version of Python has its own words."""
    try:
        function(*operands)
    except ArithmeticError as error:
        return error.with_traceback(None)
    raise AssertionError(operands)


def _require_power(x: Value, y: Value) -> None:
    if x.dtype.kind == "i":
        ops.give_up_unless(y >= 0, "a negative power turned an integer into a float")
        return
    undefined = ops.equal(x, 0) & (ops.real(y) < 0)
    ops.check(~undefined, ZeroDivisionError, "0.0 cannot be raised to a negative power")
    if x.dtype.kind == "f":
        is_complex = (x < 0) & (x > -np.inf) & (ops.floor(y) < y)
        ops.give_up_unless(~is_complex, "a fractional power turned a float into a complex number")


def _require_shift(x: Value, y: Value) -> None:
    ops.check(y >= 0, ValueError, "negative shift count")


_PRECONDITIONS: dict[Any, Callable[..., None]] = {
    operator.pow: _require_power,
    operator.lshift: _require_shift,
    operator.rshift: _require_shift,
}


def _sum_overflows(sign: int, out: Value, x: Value, y: Value) -> Value:
    ends = [a + sign * b for a in ops.bounds(x) for b in ops.bounds(y)]
    if min(ends) >= -(2**63) and max(ends) < 2**63:
        return ir.FALSE
    return ((x ^ out) & (y ^ out if sign > 0 else x ^ y)) < 0


def _power_overflows(out: Value, x: Value, y: Value) -> Value:
    if max(map(abs, ops.bounds(x))) ** min(max(ops.bounds(y)[1], 0), 64) < 2**63:
        return ir.FALSE
    rough = kernels.power(cast(x, FLOAT64), cast(y, FLOAT64))
    return ops.absolute(rough) > 0.999 * 2.0**63


def _is_lowest(x: Value) -> Value:
    return ops.equal(x, -(2**63))


_OVERFLOWS: dict[Any, Callable[..., Value]] = {
    operator.add: partial(_sum_overflows, 1),
    operator.sub: partial(_sum_overflows, -1),
    operator.mul: lambda out, x, y: ops.product_overflows(x, y),
    operator.pow: _power_overflows,
    operator.lshift: lambda out, x, y: ~ops.equal(kernels.right_shift(out, y), x),
    **dict.fromkeys([operator.neg, operator.abs], lambda out, x: _is_lowest(x)),
    **dict.fromkeys(
        [operator.floordiv, divmod], lambda out, x, y: _is_lowest(x) & ops.equal(y, -1)
    ),
}
