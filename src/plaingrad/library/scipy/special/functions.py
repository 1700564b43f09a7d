"""The special functions, other than polynomials."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from plaingrad import ops
from plaingrad.ir import COMPLEX128, FLOAT64, INT64, DType, Value
from plaingrad.library import installed
from plaingrad.library.arrays import creation, views
from plaingrad.library.delegation import implements_or_delegates
from plaingrad.library.elementwise.kernels import KERNELS, Kernel
from plaingrad.library.elementwise.ufuncs import apply, choose, elementwise
from plaingrad.library.registry import implements, unsupported
from plaingrad.library.values import (
    as_array,
    cast,
    known_index,
    operand,
    result_type,
    shape_of,
    value_of,
)
from plaingrad.ops.special import bessel, gamma, incomplete, integrals, logistic
from plaingrad.ops.special.called import CALLED, wofz
from plaingrad.ops.special.declaration import declared_in


def _require_real(name: str, dtype: DType) -> None:
    if dtype.kind == "c":
        raise unsupported(f"scipy.special.{name} of complex numbers")


def _by_dtype(name: str, kernel: Kernel, *operands: Value) -> Any:
    if operands[-1].dtype.kind == "c" and name in CALLED:
        return CALLED[name](*operands)
    for x in operands:
        _require_real(name, x.dtype)
    return kernel(*operands)


def _called(name: str, *operands: Value) -> Any:
    found = CALLED[name].emit(*operands)
    return found if found[1:] else found[0]


def _voigt(x: Value, sigma: Value, gamma: Value) -> Value:
    width = math.sqrt(2) * sigma
    smeared = ops.real(wofz(ops.make_complex(x / width, gamma / width))) / width
    lorentzian = gamma / math.pi / (x * x + gamma * gamma)
    return ops.where(ops.equal(sigma, 0), lorentzian, smeared / math.sqrt(math.pi))


def _of_whole_order(op: ops.Elementwise) -> Kernel:
    return lambda n, x: op(ops.trunc(cast(n, x.dtype)), x)


def _huber(delta: Value, r: Value) -> Value:
    size = ops.absolute(r)
    loss = ops.where(size <= delta, 0.5 * r * r, delta * (size - 0.5 * delta))
    return ops.where(delta < 0, math.inf, loss)


def _pseudo_huber(delta: Value, r: Value) -> Value:
    ratio = r / delta
    loss = delta * delta * ops.expm1(0.5 * ops.log1p(ratio * ratio))
    is_zero = ops.equal(delta, 0) | (ops.equal(r, 0) & ops.is_nan(loss))
    return ops.where(delta < 0, math.inf, ops.where(is_zero, 0, loss))


_KERNELS: dict[str, Kernel] = {
    **{op.name: op for op in declared_in(bessel, gamma, incomplete, integrals, logistic)},
    "gammaln": lambda x: ops.where(ops.equal(x, -math.inf), -math.inf, gamma.gammaln(x)),
    "loggamma": lambda x: ops.where(x < 0, math.nan, gamma.gammaln(x)),
    "expit": logistic.expit,
    "log_expit": lambda x: -ops.logaddexp(0, -x),
    "xlogy": logistic.xlogy,
    "xlog1py": logistic.xlog1py,
    "boxcox": lambda x, power: logistic.box_cox(ops.log(x), power),
    "boxcox1p": lambda x, power: logistic.box_cox(ops.log1p(x), power),
    "huber": _huber,
    "voigt_profile": _voigt,
    "cosm1": lambda x: -2 * ops.sin(x / 2) * ops.sin(x / 2),
    "pseudo_huber": _pseudo_huber,
    "yn": _of_whole_order(bessel.yv),
    "kn": _of_whole_order(bessel.kv),
    "exp10": lambda x: ops.power(10, x),
    **{op.name: op for op in (ops.log1p, ops.expm1, ops.exp2, ops.cbrt)},
}
for _name, _kernel in _KERNELS.items():
    _ufunc = getattr(special, _name)
    KERNELS[_ufunc] = partial(_by_dtype, _name, _kernel)
    implements(_ufunc)(partial(apply, _ufunc))


for _name in CALLED.keys() - _KERNELS.keys():
    if isinstance(_ufunc := getattr(special, _name), np.ufunc):
        KERNELS[_ufunc] = partial(_called, _name)
        implements(_ufunc)(partial(apply, _ufunc))


@implements(special.lambertw)
def lambertw(z: Any, k: Any = 0) -> Any:
    return elementwise(CALLED["lambertw"], [z, k], [COMPLEX128, INT64])


def _spherical(name: str, /, n: Any, z: Any, derivative: bool = False) -> Any:
    op, dtype = CALLED[name], np.promote_types(result_type(z), FLOAT64)
    kernel = (lambda n, z: op.slopes(n, z, None)) if derivative else op
    return elementwise(kernel, [n, z], [INT64, dtype])


for _name in "spherical_jn", "spherical_yn", "spherical_in", "spherical_kn":
    implements(getattr(special, _name))(partial(_spherical, _name))


def _bessel_slope(function: Any, sign: int, /, v: Any, z: Any, n: Any = 1) -> Any:
    order, at = known_index(n, "the order of a derivative"), partial(apply, function)
    terms = [sign**k * math.comb(order, k) * at(v - order + 2 * k, z) for k in range(order + 1)]
    return sum(terms) / (-2 if function is special.kv else 2) ** order


for _name, _of in [("jvp", "jv"), ("yvp", "yv"), ("h1vp", "hankel1"), ("h2vp", "hankel2")]:
    implements(getattr(special, _name))(partial(_bessel_slope, getattr(special, _of), -1))
implements(special.ivp)(partial(_bessel_slope, special.iv, 1))
implements(special.kvp)(partial(_bessel_slope, special.kv, 1))


def _floating(name: str, *operands: Any) -> DType:
    dtype = result_type(*operands, 1.0)
    _require_real(name, dtype)
    return dtype


@implements_or_delegates(special.polygamma)
def polygamma(n: Any, x: Any) -> Any:
    if shape_of(n):
        raise unsupported("scipy.special.polygamma with an array of orders")
    order = known_index(n, "an order of polygamma")
    if order < 0:
        raise unsupported("scipy.special.polygamma of a negative order")
    _floating("polygamma", x)
    kernel = partial(gamma.polygamma, order) if order else gamma.psi
    return as_array(elementwise(kernel, [x], [FLOAT64]))


@implements_or_delegates(special.zeta)
def zeta(x: Any, q: Any = None) -> Any:
    dtype = _floating("zeta", x, 1 if q is None else q)

    def kernel(s: Value, start: Value) -> Value:
        is_continued = (s < 1) if q is None else (start <= 0)
        ops.give_up_unless(
            ~ops.any_of(is_continued), "scipy.special.zeta compiles only for x >= 1 and q > 0"
        )
        total = gamma.hurwitz_zeta(s, start, lambda base: ops.power(base, -s))
        return cast(ops.where(s < 1, math.nan, total), dtype)

    return elementwise(kernel, [x, 1 if q is None else q], [FLOAT64, FLOAT64])


@implements(special.multigammaln)
def multigammaln(a: Any, d: Any) -> Any:
    a, count = as_array(a), known_index(d, "a dimension of multigammaln")
    message = f"condition a > 0.5 * (d-1) ({0.5 * (count - 1)}) not met"
    ops.check(~ops.any_of(value_of(a <= 0.5 * (count - 1))), ValueError, message)
    terms = special.gammaln(a[..., None] - np.arange(count, dtype=_floating("multigammaln", a)) / 2)
    return count * (count - 1) / 4 * np.log(np.pi) + terms.sum(axis=-1)


def _require_inexact(name: str, exact: Any) -> None:
    if exact:
        raise unsupported(f"scipy.special.{name} with exact=True, of run-time values")


@implements_or_delegates(special.comb)
def comb(N: Any, k: Any, *, exact: bool = False, repetition: bool = False) -> Any:
    _require_inexact("comb", exact)
    N, k = as_array(N), as_array(k)
    if repetition and installed.comb_repeats_by_plain_comb():
        return comb(N + k - 1, k)
    if repetition:
        return choose((k == 0) & (N >= 0), 1, special.binom(N + k - 1, k))
    return choose((k <= N) & (k >= 0), special.binom(N, k), 0)


@implements_or_delegates(special.perm)
def perm(N: Any, k: Any, exact: bool = False) -> Any:
    _require_inexact("perm", exact)
    N, k = as_array(N), as_array(k)
    return choose((k <= N) & (k >= 0), special.poch(N - k + 1, k), 0)


@implements_or_delegates(special.factorial)
def factorial(n: Any, exact: bool = False) -> Any:
    _require_inexact("factorial", exact)
    n = operand(n)
    dtype = _floating("factorial", n)
    n = creation.asarray(n, FLOAT64 if shape_of(n) else dtype)
    return choose(n < 0, 0, special.gamma(n + 1))


@implements(special.softplus)
def softplus(x: Any, **options: Any) -> Any:
    return apply(np.logaddexp, 0, x, **options)


def _peak(x: Any, axis: Any, **options: Any) -> Any:
    """What to subtract so that exp does not overflow. No result depends on it."""
    return elementwise(ops.stop_gradient, [x.max(axis, keepdims=True, **options)], [None])


def _if_finite(x: Any) -> Any:
    return choose(np.isfinite(x), x, 0)


def _log_of_total(a: Any, axis: Any, keepdims: bool) -> Any:
    """The largest terms are summed apart, so that the rest are not rounded away beside them."""
    peak = _if_finite(_peak(a, axis, initial=-np.inf))
    terms, is_largest = np.exp(a - peak), (a == peak).astype(a.dtype)
    excess = (terms - is_largest).sum(axis, keepdims=keepdims)
    excess = excess + (is_largest.sum(axis, keepdims=keepdims) - 1)
    return np.log1p(excess) + (peak if keepdims else views.squeeze(peak, axis))


@implements(special.logsumexp)
def logsumexp(
    a: Any, axis: Any = None, b: Any = None, keepdims: bool = False, return_sign: bool = False
) -> Any:
    dtype = _floating("logsumexp", a, 1 if b is None else b)
    a = creation.at_least(1, a, dtype)
    if b is None:
        if not return_sign:
            return _log_of_total(a, axis, keepdims)
        b = 1
    b = creation.asarray(b, dtype)
    peak = _if_finite(_peak(choose(b == 0, -np.inf, a), axis, initial=-np.inf))
    unweighted = np.exp(a - peak)
    terms = b * choose(b == 0, _if_finite(unweighted), unweighted)
    total = terms.sum(axis, keepdims=keepdims)
    logarithm = np.log(abs(total) if return_sign else total)
    found = logarithm + (peak if keepdims else views.squeeze(peak, axis))
    return (found, np.sign(total)) if return_sign else found


def _exponents(name: str, x: Any) -> Any:
    x = as_array(x)
    _require_real(name, x.dtype)
    return x if x.dtype.kind == "f" else x.astype(np.exp.resolve_dtypes((x.dtype, None))[1])


@implements(special.softmax)
def softmax(x: Any, axis: Any = None) -> Any:
    x = _exponents("softmax", x)
    weights = np.exp(x - _peak(x, axis))
    return weights / weights.sum(axis, keepdims=True)


@implements(special.log_softmax)
def log_softmax(x: Any, axis: Any = None) -> Any:
    x = _exponents("log_softmax", x)
    shifted = x - _if_finite(_peak(x, axis))
    return shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))
