"""The checks that the functions of `scipy.linalg` make of their operands."""

from __future__ import annotations

from typing import Any

from plaingrad import ir, ops
from plaingrad.library.algebra.decompositions import require_finite
from plaingrad.library.algebra.linear_systems import (
    square,
)
from plaingrad.library.broadcasting import same
from plaingrad.library.registry import unsupported
from plaingrad.library.tracers import Array
from plaingrad.library.values import as_array, value_of


def checked(x: Any, check_finite: bool = False) -> Array:
    array = as_array(x)
    if array.dtype.itemsize < 4:
        raise unsupported(f"scipy.linalg on {array.dtype}", "Convert the array with astype(float).")
    if check_finite:
        require_finite(value_of(array), ValueError)
    return array


def matrix(a: Any, check_finite: bool = False) -> Array:
    array = checked(a, check_finite)
    if array.ndim < 2:
        raise unsupported("scipy.linalg on a matrix of fewer than two axes")
    return square(array, ValueError)


def single(a: Array) -> Array:
    if a.ndim != 2:
        raise unsupported("this function of scipy.linalg on anything but one matrix")
    return a


def only_if_square(a: Any, check_finite: bool, what: str) -> Array:
    """For a function that SciPy has for any matrix, and we only for a square one."""
    a, what = single(checked(a, check_finite)), f"{what} of a matrix that is not square"
    is_square = ops.as_flag(same(*a.region.shape))
    if is_square is ir.FALSE:
        raise unsupported(what)
    ops.give_up_unless(is_square, f"cannot compile {what}")
    return square(a)
