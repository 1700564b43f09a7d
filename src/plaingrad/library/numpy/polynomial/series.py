"""The series of `numpy.polynomial`, whose coefficients start at the lowest degree."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy import polynomial

from plaingrad import ir, ops
from plaingrad.ir import Value
from plaingrad.library.algebra.polynomials import order_of
from plaingrad.library.arrays import views
from plaingrad.library.arrays.creation import array, as_inexact, empty, zeros
from plaingrad.library.arrays.ranges import arange
from plaingrad.library.broadcasting import broadcast_shapes, require_shape, value_as
from plaingrad.library.elementwise.ufuncs import choose
from plaingrad.library.registry import FUNCTIONS, implements, unsupported
from plaingrad.library.tracers import Array
from plaingrad.library.values import (
    as_array,
    as_index,
    axis_of,
    cast,
    integer,
    operand,
    python_type,
    result,
    result_type,
    shape_of,
    value_of,
)
from plaingrad.records import dataclass


@dataclass(frozen=True)
class Basis:
    """Polynomials with `P[0] = 1` and `P[k + 1] = ahead(k, x) * P[k] - behind(k) * P[k - 1]`.

    `derivative(k, c)` gives a spare coefficient, and then those of the derivative.
    `integral(k, c)` gives what each coefficient adds to the degrees k + 1, k and k - 1.
    """

    ahead: Callable[[Value, Value], Any]
    behind: Callable[[Value], Any] | None
    derivative: Callable[[Any, Any], Any]
    integral: Callable[[Any, Any], tuple[Any, ...]]


def _tail_sums(c: Any) -> Any:
    return c[::-1].cumsum(0)[::-1]


def _alternate_tail_sums(c: Any) -> Any:
    sums = c.copy()
    sums[::2], sums[1::2] = _tail_sums(c[::2]), _tail_sums(c[1::2])
    return sums


def _doubled_unless_zero(k: Any) -> Any:
    return 2 - (k == 0).astype(k.dtype)


POWERS = Basis(
    ahead=lambda k, x: x,
    behind=None,
    derivative=lambda k, c: k * c,
    integral=lambda k, c: (c / (k + 1),),
)
CHEBYSHEV = Basis(
    ahead=lambda k, x: ops.where(ops.equal(k, 0), x, 2 * x),
    behind=lambda k: 1,
    derivative=lambda k, c: _doubled_unless_zero(k - 1) * _alternate_tail_sums(k * c),
    integral=lambda k, c: (
        c / (_doubled_unless_zero(k) * (k + 1)),
        0,
        choose(k > 1, c / (2 - 2 * k), 0),
    ),
)
LEGENDRE = Basis(
    ahead=lambda k, x: (2 * k + 1) / (k + 1) * x,
    behind=lambda k: k / (k + 1),
    derivative=lambda k, c: (2 * k - 1) * _alternate_tail_sums(c),
    integral=lambda k, c: (c / (2 * k + 1), 0, -c / (2 * k + 1)),
)
HERMITE = Basis(
    ahead=lambda k, x: 2 * x,
    behind=lambda k: 2 * k,
    derivative=lambda k, c: 2 * k * c,
    integral=lambda k, c: (c / (2 * k + 2),),
)
HERMITE_E = Basis(POWERS.ahead, lambda k: k, POWERS.derivative, POWERS.integral)
LAGUERRE = Basis(
    ahead=lambda k, x: (2 * k + 1 - x) / (k + 1),
    behind=lambda k: k / (k + 1),
    derivative=lambda k, c: -_tail_sums(c),
    integral=lambda k, c: (-c, c),
)


def _inexact(c: Any) -> Array:
    return as_inexact(array(c, ndmin=1))


def evaluate(basis: Basis, /, x: Any, c: Any, tensor: bool = True) -> Any:
    """By Clenshaw's recurrence."""
    c, x = _inexact(c), operand(x)
    if tensor and python_type(x) is np.ndarray:
        c = c[(..., *[None] * x.ndim)]
    shape, dtype = broadcast_shapes(c.region.shape[1:], shape_of(x)), result_type(c, x)
    at, last = value_as(x, shape, dtype), c.region.shape[0] - 1
    ops.check(last >= 0, IndexError, "a series has no coefficients")

    def coefficient(degree: ir.Dim) -> Value:
        return ops.broadcast(value_as(Array(c.region.row(degree), None), shape, dtype), shape)

    def step(index: Value, near: Value, far: Value) -> list[Value]:
        k = cast(last - 1 - index, dtype)
        total = coefficient(last - 1 - index) + basis.ahead(k, at) * near
        return [total - basis.behind(k + 1) * far if basis.behind else total, near]

    return result(ir.repeat(last, [coefficient(last), ops.full(shape, 0, dtype)], step)[0])


def _at_points(basis: Basis, c: Any, *coordinates: Any) -> Any:
    first, *others = map(as_array, coordinates)
    for other in others:
        require_shape(other.region.shape, first.region.shape, "the coordinates are incompatible")
    for x in first, *others:
        c = evaluate(basis, x, c, tensor=x is first)
    return c


def _on_grid(basis: Basis, c: Any, *coordinates: Any) -> Any:
    for x in coordinates:
        c = evaluate(basis, x, c)
    return c


def vandermonde(basis: Basis, /, x: Any, deg: Any) -> Array:
    x, degree = _inexact(x), as_index(deg)
    ops.check(degree >= 0, ValueError, "deg must be non-negative")
    at, table = value_of(x), empty((integer(degree + 1), *x.shape), x.dtype)

    def step(index: Value, near: Value, far: Value) -> list[Value]:
        k = cast(index, x.dtype)
        following = basis.ahead(k, at) * near
        following = following - basis.behind(k) * far if basis.behind else following
        ops.write(table.region.row(index + 1), following)
        return [following, near]

    table[0] = x * 0 + 1
    ir.repeat(degree, [value_of(table[0]), ops.zeros(at.type)], step)
    return views.moveaxis(table, 0, -1)


def _degrees(c: Array) -> Any:
    return arange(c.shape[0], dtype=ir.real_dtype(c.dtype))[(..., *[None] * (c.ndim - 1))]


def _moved_back(c: Array, axis: int) -> Array:
    moved = views.moveaxis(c, 0, axis)
    return moved if c.ndim == 1 else views.in_unknown_layout(moved)


def differentiate(basis: Basis, /, c: Any, m: Any = 1, scl: Any = 1, axis: Any = 0) -> Array:
    c = _inexact(c)
    axis = axis_of(axis, c.ndim)
    c = views.moveaxis(c, axis, 0)
    for _ in range(order_of(m, "derivation")):
        c *= scl
        # The derivative of a constant keeps one coefficient.
        is_constant = c.shape[0] <= 1
        c = choose(is_constant, c * 0, basis.derivative(_degrees(c), c))[1 - is_constant :]
    return _moved_back(c, axis)


def integrate(
    basis: Basis, /, c: Any, m: Any = 1, k: Any = (), lbnd: Any = 0, scl: Any = 1, axis: Any = 0
) -> Array:
    c, count = _inexact(c), order_of(m, "integration")
    constants = list(k) if isinstance(k, list | tuple) or shape_of(k) else [k]
    if len(constants) > count:
        raise ValueError("Too many integration constants")
    if shape_of(lbnd) or shape_of(scl):
        raise ValueError("lbnd and scl must be scalars.")
    axis = axis_of(axis, c.ndim)
    c = views.moveaxis(c, axis, 0)
    for constant in [*constants, *[0] * (count - len(constants))]:
        c *= scl
        length = c.shape[0]
        padded = zeros((length + 2, *c.shape[1:]), c.dtype)
        for shift, part in enumerate(basis.integral(_degrees(c), c)):
            padded[2 - shift : -shift or None] += part
        total = padded[1:]
        total[0] += constant - evaluate(basis, lbnd, total)
        # NumPy does not lengthen the series that is only a zero.
        may_be_zero = not isinstance(length, int) or length == 1
        c = total[: length + ((length != 1) | (c != 0).any())] if may_be_zero else total
    return _moved_back(c, axis)


def fit(basis: Basis, /, x: Any, y: Any, deg: Any, rcond: Any = None, *, w: Any = None) -> Any:
    if shape_of(deg):
        raise unsupported("a fit with a list of degrees")
    x, y = _inexact(x), _inexact(y)
    columns = vandermonde(basis, x, deg)
    if w is not None:
        columns, y = columns * as_array(w)[:, None], (y.T * as_array(w)).T
    lengths = np.linalg.norm(columns, axis=0)
    lengths = choose(lengths == 0, 1, lengths)
    rcond = x.size * np.finfo(x.dtype).eps if rcond is None else rcond
    return (FUNCTIONS[np.linalg.lstsq](columns / lengths, y, rcond)[0].T / lengths).T


def _register(module: Any, prefix: str, basis: Basis) -> None:
    functions: dict[str, Callable[..., Any]] = {
        "val": partial(evaluate, basis),
        "val2d": lambda x, y, c: _at_points(basis, c, x, y),
        "val3d": lambda x, y, z, c: _at_points(basis, c, x, y, z),
        "grid2d": lambda x, y, c: _on_grid(basis, c, x, y),
        "grid3d": lambda x, y, z, c: _on_grid(basis, c, x, y, z),
        "vander": partial(vandermonde, basis),
        "der": partial(differentiate, basis),
        "int": partial(integrate, basis),
        "fit": partial(fit, basis),
    }
    for suffix, function in functions.items():
        implements(getattr(module, prefix + suffix))(function)


BASES: dict[Any, tuple[str, Basis]] = {
    polynomial.Polynomial: ("poly", POWERS),
    polynomial.Chebyshev: ("cheb", CHEBYSHEV),
    polynomial.Legendre: ("leg", LEGENDRE),
    polynomial.Hermite: ("herm", HERMITE),
    polynomial.HermiteE: ("herme", HERMITE_E),
    polynomial.Laguerre: ("lag", LAGUERRE),
}
for _kind, (_prefix, _basis) in BASES.items():
    _register(sys.modules[_kind.__module__], _prefix, _basis)
