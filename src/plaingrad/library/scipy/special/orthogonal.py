"""Orthogonal polynomials and spherical harmonics, by their recurrences in the degree."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from scipy import special

from plaingrad import ir, ops
from plaingrad.ir import FLOAT64, INT64, Value
from plaingrad.library.classes.poly1d import Poly1d
from plaingrad.library.elementwise.ufuncs import elementwise
from plaingrad.library.registry import implements, stands_for, unsupported
from plaingrad.library.values import as_array, cast, result_type, value_of
from plaingrad.ops.special import gamma

# Gives `ahead` and `behind` in `P[k + 1] = ahead * P[k] - behind * P[k - 1]`, from k, the
# parameters and x.
Step = Callable[..., tuple[Any, Any]]
# Beyond this, coefficients give less accurate values than SciPy's own recurrence.
HIGHEST_EXPANDED = 16


def _jacobi(k: Value, a: Value, b: Value, x: Value) -> tuple[Value, Value]:
    s = 2 * k + a + b
    divisor, is_first = 2 * (k + 1) * (k + a + b + 1) * s, ops.equal(k, 0)
    ahead = (s + 1) * ((s + 2) * s * x + a * a - b * b) / divisor
    behind = 2 * (k + a) * (k + b) * (s + 2) / divisor
    return ops.where(is_first, ((s + 2) * x + a - b) / 2, ahead), ops.where(is_first, 0, behind)


STEPS: dict[str, Step] = {
    "legendre": lambda k, x: ((2 * k + 1) * x / (k + 1), k / (k + 1)),
    "sh_legendre": lambda k, x: ((2 * k + 1) * (2 * x - 1) / (k + 1), k / (k + 1)),
    "chebyt": lambda k, x: (ops.where(ops.equal(k, 0), x, 2 * x), 1),
    "chebyu": lambda k, x: (2 * x, 1),
    "hermite": lambda k, x: (2 * x, 2 * k),
    "hermitenorm": lambda k, x: (x, k),
    "laguerre": lambda k, x: ((2 * k + 1 - x) / (k + 1), k / (k + 1)),
    "genlaguerre": lambda k, a, x: ((2 * k + 1 + a - x) / (k + 1), (k + a) / (k + 1)),
    "gegenbauer": lambda k, a, x: (2 * (k + a) * x / (k + 1), (k + 2 * a - 1) / (k + 1)),
    "jacobi": _jacobi,
}


def _whole(n: Value) -> Value:
    is_whole = ops.equal(n, ops.floor(n)) & (n >= 0) & (n < 2.0**31)
    ops.give_up_unless(~ops.any_of(~is_whole), "a degree is negative, or is not a whole number")
    return cast(n, INT64)


def _recur(step: Step, n: Value, *rest: Value) -> Value:
    degrees, dtype = _whole(n), rest[-1].dtype
    shape = max([x.shape for x in (n, *rest)], key=len)

    def advance(k: Value, near: Value, far: Value) -> list[Value]:
        ahead, behind = step(cast(k, dtype), *rest)
        following = ahead * near - behind * far
        return [ops.where(k < degrees, following, near) if n.shape else following, near]

    highest = ops.reduce(degrees, op=ops.maximum, axes=tuple(range(len(n.shape))))
    return ir.repeat(highest, [ops.full(shape, 1, dtype), ops.full(shape, 0, dtype)], advance)[0]


def _evaluate(name: str, /, n: Any, *rest: Any) -> Any:
    dtype = result_type(*rest, 1.0)
    if dtype.char in "fF":
        raise unsupported(f"scipy.special.eval_{name} in single precision")
    if name in ("genlaguerre", "gegenbauer"):
        is_usual = (as_array(rest[0]).real > (-1 if name == "genlaguerre" else 0)).all()
        ops.give_up_unless(value_of(is_usual), f"the parameter of eval_{name} is out of its range")
    return elementwise(partial(_recur, STEPS[name]), [n, *rest], [FLOAT64, *[dtype] * len(rest)])


for _name in STEPS:
    implements(getattr(special, f"eval_{_name}"))(partial(_evaluate, _name))
implements(special.assoc_laguerre)(lambda x, n, k=0.0: _evaluate("genlaguerre", n, k, x))


def _associated(m: Value, degree: Value, x: Value, sine: Value) -> Value:
    """Legendre's function of the order m >= 0, times sqrt((degree - m)! / (degree + m)!)."""

    def step(k: Value, m: Value, x: Value) -> tuple[Value, Value]:
        divisor = ops.sqrt((k + 1) * (k + 2 * m + 1))
        return (2 * (k + m) + 1) * x / divisor, ops.sqrt(k * (k + 2 * m)) / divisor

    start = ops.sqrt(gamma.poch(m + 1, ops.full((), -0.5, FLOAT64)) / math.sqrt(math.pi))
    power = _recur(lambda k, sine: (-sine, 0), m, sine)
    return ops.where(m > degree, 0, start * power * _recur(step, ops.maximum(degree - m, 0), m, x))


def _mirrored(m: Value, found: Value) -> Value:
    return ops.where((m < 0) & ops.equal(cast(m, INT64) & 1, 1), -found, found)


@implements(special.lpmv)
def lpmv(m: Any, v: Any, x: Any) -> Any:
    def kernel(m: Value, v: Value, x: Value) -> Value:
        is_usual = (ops.absolute(x) <= 1) & (m >= -v) & (v >= 0)
        ops.give_up_unless(~ops.any_of(~is_usual), "an argument of lpmv is out of its usual range")
        found = _associated(ops.absolute(m), v, x, ops.sqrt((1 - x) * (1 + x)))
        return _mirrored(m, found) * ops.where(m > v, 0, ops.sqrt(gamma.poch(v - m + 1, 2 * m)))

    return elementwise(kernel, [m, v, x], [FLOAT64] * 3)


@implements(special.sph_harm_y)
def spherical_harmonic(n: Any, m: Any, theta: Any, phi: Any) -> Any:
    def kernel(n: Value, m: Value, theta: Value, phi: Value) -> Value:
        found = _associated(ops.absolute(m), n, ops.cos(theta), ops.sin(theta))
        size = _mirrored(m, found) * ops.sqrt((2 * n + 1) / (4 * math.pi))
        return ops.make_complex(size * ops.cos(m * phi), size * ops.sin(m * phi))

    is_usual = value_of(((as_array(theta) >= 0) & (as_array(theta) <= math.pi)).all())
    ops.give_up_unless(is_usual, "the polar angle of a spherical harmonic is outside [0, pi]")
    return elementwise(kernel, [n, m, theta, phi], [FLOAT64] * 4)


@stands_for(type(special.legendre(1)))
def _expanded(thing: Any, part: Callable[[str], Any]) -> Poly1d:
    if thing.order > HIGHEST_EXPANDED:
        raise unsupported("an orthopoly1d of so high a degree", "Use eval_legendre and its like.")
    return Poly1d(part("coeffs"))
