"""Special functions that compiled code gets from SciPy's ufuncs, a whole array at a time: those of
complex numbers, and those with several results. They are holomorphic in their argument."""

from __future__ import annotations

import importlib
import math
from collections.abc import Callable, Sequence
from typing import Any

from plaingrad.ir import ArrayType, Type, Value
from plaingrad.ops import convert, cos, equal, exp, maximum, real, scale, sin, where
from plaingrad.ops.barriers import reason, unknown_slope
from plaingrad.ops.foreign import Foreign
from plaingrad.ops.matrices import total
from plaingrad.ops.primitive import Tangent
from plaingrad.ops.special.gamma import hurwitz_zeta

# From the operands and the results, the slope of each result in the argument.
Slopes = Callable[..., Any]
ERF_SLOPE = 2 / math.sqrt(math.pi)


class Called(Foreign):
    """The results have the dtype of the operand at `argument`. Operands have one shape, or none."""

    def __init__(self, name: str, slopes: Slopes, results: int, argument: int) -> None:
        super().__init__(f"called_{name}")
        self.ufunc, self.slopes, self.results, self.argument = name, slopes, results, argument

    def infer(self, *operands: Value, **attrs: Any) -> Sequence[Type]:
        shape = max([x.shape for x in operands], key=len)
        return [ArrayType(operands[self.argument].dtype, shape)] * self.results

    def evaluate(self, *operands: Any, **attrs: Any) -> Any:
        found = getattr(importlib.import_module("scipy.special"), self.ufunc)(*operands)
        return found if self.results > 1 else [found]

    def tangents(
        self,
        outs: Sequence[Value],
        operands: Sequence[Value],
        tangents: Sequence[Tangent],
        **attrs: Any,
    ) -> Sequence[Tangent]:
        others, terms = list(tangents), [None] * len(outs)
        if (tangent := others.pop(self.argument)) is not None:
            slopes = self.slopes(*operands, *outs)
            terms = [scale(tangent, x) for x in (slopes if self.results > 1 else [slopes])]  # type: ignore[misc]
        why = reason(f"no derivative of scipy.special.{self.ufunc} is known in this argument")
        return [
            total(term, *[unknown_slope(x, out, why) for x in others if x is not None])
            for term, out in zip(terms, outs, strict=True)
        ]


CALLED: dict[str, Called] = {}


def _declare(name: str, slopes: Slopes, results: int = 1, argument: int = -1) -> Called:
    CALLED[name] = Called(name, slopes, results, argument)
    return CALLED[name]


def _like(n: Value, z: Value) -> Value:
    return convert(convert(n, dtype=z.dtype.type(0).real.dtype), dtype=z.dtype)


def _trigamma(z: Value) -> Value:
    is_left, sine = real(z) < 0, sin(math.pi * z)
    size = hurwitz_zeta(2, where(is_left, 1 - z, z), lambda base: 1 / (base * base))
    return where(is_left, math.pi**2 / sine / sine - size, size)


def _cylindrical(name: str, below: float, above: float, own: complex = 0) -> None:
    """The slope is a sum of the orders beside it, and of itself if it is scaled."""

    def slope(v: Value, z: Value, out: Value) -> Value:
        beside = below * CALLED[name](v - 1, z) + above * CALLED[name](v + 1, z)
        return beside + out * own if own else beside

    _declare(name, slope)


def _spherical(name: str, below: float, above: float) -> None:
    def slope(n: Value, z: Value, out: Value) -> Value:
        lower, upper, k = CALLED[name](maximum(n - 1, 0), z), CALLED[name](n + 1, z), _like(n, z)
        return (below * k * lower + above * (k + 1) * upper) / (2 * k + 1)

    _declare(name, slope)


for _name in "jv", "yv", "hankel1", "hankel2":
    _cylindrical(_name, 0.5, -0.5)
_cylindrical("iv", 0.5, 0.5)
_cylindrical("kv", -0.5, -0.5)
_cylindrical("kve", -0.5, -0.5, 1)
_cylindrical("hankel1e", 0.5, -0.5, -1j)
_cylindrical("hankel2e", 0.5, -0.5, 1j)
_spherical("spherical_jn", 1, -1)
_spherical("spherical_yn", 1, -1)
_spherical("spherical_in", 1, 1)
_spherical("spherical_kn", -1, -1)

_declare("erf", lambda z, out: ERF_SLOPE * exp(-z * z))
_declare("erfc", lambda z, out: -ERF_SLOPE * exp(-z * z))
_declare("erfi", lambda z, out: ERF_SLOPE * exp(z * z))
_declare("erfcx", lambda z, out: 2 * z * out - ERF_SLOPE)
_declare("dawsn", lambda z, out: 1 - 2 * z * out)
wofz = _declare("wofz", lambda z, out: 1j * ERF_SLOPE - 2 * z * out)
psi = _declare("psi", lambda z, out: _trigamma(z))
_declare("gamma", lambda z, out: out * psi(z))
_declare("loggamma", lambda z, out: psi(z))
_declare("exp1", lambda z, out: -exp(-z) / z)
_declare("expi", lambda z, out: exp(z) / z)
_declare("lambertw", lambda z, k, w: exp(-w) / (1 + w), argument=0)
_declare("airy", lambda z, a, da, b, db: (da, z * a, db, z * b), results=4)
_declare("fresnel", lambda z, s, c: (sin(math.pi / 2 * z * z), cos(math.pi / 2 * z * z)), results=2)
_declare("sici", lambda z, s, c: (where(equal(z, 0), 1, sin(z) / z), cos(z) / z), results=2)
_declare("shichi", lambda z, s, c: ((exp(z) - exp(-z)) / 2 / z, (exp(z) + exp(-z)) / 2 / z), 2)
_declare("ellipj", lambda u, m, s, c, d, _: (c * d, -s * d, -m * s * c, d), results=4, argument=0)
expn: Called = _declare(
    "expn", lambda n, x, out: -where(equal(n, 0), out * (1 + 1 / x), expn(maximum(n - 1, 0), x))
)
hyperu: Called = _declare("hyperu", lambda a, b, x, out: -a * hyperu(a + 1, b + 1, x))
struve: Called = _declare("struve", lambda v, x, out: struve(v - 1, x) - v * out / x)
