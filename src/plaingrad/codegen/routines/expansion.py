"""Which routine stands for which primitive."""

from __future__ import annotations

from collections.abc import Callable

from plaingrad import ops
from plaingrad.codegen.routines import (
    complex_arithmetic,
    complex_exponential,
    complex_inverse,
    complex_logarithmic,
    error_function,
    exponential,
    gamma_function,
    inverse,
    logarithmic,
    polar,
    power,
    trigonometric,
)
from plaingrad.codegen.routines.routine import Pair
from plaingrad.ir import Value
from plaingrad.ops import Elementwise
from plaingrad.ops.special import gamma, integrals


def has_routine(op: Elementwise) -> bool:
    return op in _REAL


def expand_real(op: Elementwise, *operands: Value) -> Value | None:
    """Emit `op` on float scalars as simpler ops. Gives None if it has no routine."""
    if op not in _REAL or operands[0].dtype.kind != "f":
        return None
    return _REAL[op](*operands)


def expand_complex(op: Elementwise, *operands: Pair) -> Pair | Value:
    """Emit `op` on (real, imaginary) pairs of float scalars. A complex result is such a pair."""
    return _COMPLEX[op](*[part for operand in operands for part in operand])


def _rotated(function: Callable[[Value, Value], Pair]) -> Callable[[Value, Value], Pair]:
    """`f(iz) / i`, for an odd f that is real on the real axis. That only swaps the parts."""
    return lambda x, y: function(y, x)[::-1]


_REAL: dict[Elementwise, Callable[..., Value]] = {
    ops.exp: exponential.exp,
    ops.exp2: exponential.exp2,
    ops.expm1: exponential.expm1,
    ops.sinh: lambda x: exponential.sinh_cosh(x)[0],
    ops.cosh: lambda x: exponential.sinh_cosh(x)[1],
    ops.tanh: exponential.tanh,
    ops.log: logarithmic.log,
    ops.log2: logarithmic.log2,
    ops.log10: logarithmic.log10,
    ops.log1p: logarithmic.log1p,
    ops.logaddexp: logarithmic.logaddexp,
    ops.power: power.power,
    ops.cbrt: power.cbrt,
    ops.sin: lambda x: trigonometric.sin_cos(x)[0],
    ops.cos: lambda x: trigonometric.sin_cos(x)[1],
    ops.tan: trigonometric.tan,
    ops.hypot: polar.hypot,
    ops.arctan: polar.arctan,
    ops.arctan2: polar.arctan2,
    ops.arcsin: inverse.arcsin,
    ops.arccos: inverse.arccos,
    ops.arcsinh: inverse.arcsinh,
    ops.arccosh: inverse.arccosh,
    ops.arctanh: inverse.arctanh,
    integrals.erf: error_function.erf,
    integrals.erfc: error_function.erfc,
    integrals.erfcx: error_function.erfcx,
    integrals.ndtr: error_function.ndtr,
    integrals.log_ndtr: error_function.log_ndtr,
    gamma.gammaln: gamma_function.gammaln,
    gamma.psi: gamma_function.psi,
}

_COMPLEX: dict[Elementwise, Callable[..., Pair | Value]] = {
    ops.equal: lambda x, y, u, v: ops.equal(x, u) & ops.equal(y, v),
    ops.add: lambda x, y, u, v: (x + u, y + v),
    ops.subtract: lambda x, y, u, v: (x - u, y - v),
    ops.negative: lambda x, y: (-x, -y),
    ops.conjugate: lambda x, y: (x, -y),
    ops.multiply: complex_arithmetic.multiply,
    ops.divide: complex_arithmetic.divide,
    ops.absolute: polar.hypot,
    ops.sqrt: complex_arithmetic.complex_sqrt,
    ops.exp: complex_exponential.complex_exp,
    ops.exp2: complex_exponential.complex_exp2,
    ops.expm1: complex_exponential.complex_expm1,
    ops.sinh: complex_exponential.complex_sinh,
    ops.cosh: complex_exponential.complex_cosh,
    ops.tanh: complex_exponential.complex_tanh,
    ops.sin: _rotated(complex_exponential.complex_sinh),
    ops.cos: lambda x, y: complex_exponential.complex_cosh(-y, x),
    ops.tan: _rotated(complex_exponential.complex_tanh),
    ops.log: complex_logarithmic.complex_log,
    ops.log2: complex_logarithmic.complex_log2,
    ops.log10: complex_logarithmic.complex_log10,
    ops.log1p: complex_logarithmic.complex_log1p,
    ops.power: complex_logarithmic.complex_power,
    ops.arcsin: complex_inverse.complex_arcsin,
    ops.arccos: complex_inverse.complex_arccos,
    ops.arctan: _rotated(complex_inverse.complex_arctanh),
    ops.arcsinh: _rotated(complex_inverse.complex_arcsin),
    ops.arccosh: complex_inverse.complex_arccosh,
    ops.arctanh: complex_inverse.complex_arctanh,
}
