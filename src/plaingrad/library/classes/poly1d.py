"""`np.poly1d`, and what it shares with the classes of `numpy.polynomial`.

NumPy drops a highest coefficient that is zero. We keep it, for its derivative, and give up only
where the difference would show.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any, Self

import numpy as np

from plaingrad import ops
from plaingrad.library.algebra import polynomials
from plaingrad.library.arrays.creation import array, at_least
from plaingrad.library.elementwise.ufuncs import choose
from plaingrad.library.numerics.convolution import convolve
from plaingrad.library.python.operators import UFUNCS
from plaingrad.library.registry import (
    FUNCTIONS,
    Overriding,
    Proxy,
    Replacement,
    implements,
    stands_for,
    unsupported,
)
from plaingrad.library.tracers import Tracer
from plaingrad.library.values import is_weak, known_index, require, shape_of, value_of


class Algebraic(Overriding):
    """`_descending` holds the coefficients from the highest degree down."""

    _descending: Any

    def _with(self, descending: Any) -> Self:
        raise NotImplementedError

    def _terms_of(self, other: Any) -> Any:
        raise NotImplementedError

    def _require_powers(self) -> None:
        pass

    def _exact(self) -> Any:
        is_whole = (self._descending[0] != 0) | (self._descending.size == 1)
        ops.give_up_unless(value_of(is_whole), "the highest coefficient of a polynomial is zero")
        return self._descending

    def _refuse(self, *args: Any) -> Any:
        raise unsupported(f"this use of a {self.python_type.__name__}")

    __eq__ = __ne__ = __repr__ = __iter__ = __bool__ = __setitem__ = __array__ = __len__ = _refuse

    def override(self, replacement: Replacement, args: Any, kwargs: Any) -> Any:
        return NotImplemented if replacement.original in UFUNCS else self._refuse()

    def __add__(self, other: Any) -> Self:
        return self._with(polynomials.polyadd(self._descending, self._terms_of(other)))

    def __sub__(self, other: Any) -> Self:
        return self._with(polynomials.polysub(self._descending, self._terms_of(other)))

    def __rsub__(self, other: Any) -> Any:
        return -self + other

    def __neg__(self) -> Self:
        return self._with(-self._descending)

    def __mul__(self, other: Any) -> Self:
        if not isinstance(other, Proxy) and not shape_of(other):
            return self._with(self._descending * other)
        self._require_powers()
        return self._with(convolve(self._descending, self._terms_of(other)))

    __radd__, __rmul__ = __add__, __mul__

    def __truediv__(self, other: Any) -> Self:
        if isinstance(other, Proxy) or shape_of(other):
            self._refuse()
        return self._with(self._descending / other)

    def __pow__(self, n: Any) -> Self:
        count = known_index(n, "a power of a polynomial")
        require(count >= 0, ValueError, "Power to non-negative integers only.")
        return reduce(Algebraic.__mul__, [self] * count, self._with(array([1])))

    def _of(self, inner: Algebraic) -> Any:
        self._require_powers()
        terms = list(self._descending)
        return reduce(lambda total, term: total * inner + term, terms[1:], inner * 0 + terms[0])


def _arithmetic(name: str) -> Callable[..., Any]:
    return lambda a, b: getattr(Poly1d(a), name)(b)


class Poly1d(Algebraic):
    python_type = np.poly1d

    def __init__(self, c_or_r: Any, r: bool = False, variable: Any = None) -> None:
        terms = self._terms_of(polynomials.poly(c_or_r) if r else c_or_r)
        require(terms.ndim == 1, ValueError, "Polynomial must be 1d only.")
        self._descending = terms

    def _with(self, descending: Any) -> Self:
        return type(self)(descending)

    def _terms_of(self, other: Any) -> Any:
        return other._descending if isinstance(other, Poly1d) else at_least(1, other)

    def override(self, replacement: Replacement, args: Any, kwargs: Any) -> Any:
        if replacement.original in OF_POLY1D:
            return OF_POLY1D[replacement.original](*args, **kwargs)
        if replacement.original in (np.array, np.asarray, np.roots) and args[0] is self:
            return replacement(self._exact(), *args[1:], **kwargs)
        return super().override(replacement, args, kwargs)

    def _reflected(self, function: Any, other: Any) -> Any:
        """NumPy's own scalars and arrays take a poly1d for its coefficients."""
        is_numpy = isinstance(other, Tracer | np.generic) and not is_weak(other)
        return function(other, self._exact()) if is_numpy else function(Poly1d(other), self)

    def __radd__(self, other: Any) -> Any:
        return self._reflected(operator.add, other)

    def __rsub__(self, other: Any) -> Any:
        return self._reflected(operator.sub, other)

    def __rmul__(self, other: Any) -> Any:
        return self._reflected(operator.mul, other)

    def __call__(self, val: Any) -> Any:
        return (
            self._of(val) if isinstance(val, Poly1d) else polynomials.polyval(self._descending, val)
        )

    def __getitem__(self, power: Any) -> Any:
        is_held = (power >= 0) & (power < self._descending.size)
        return choose(is_held, self._descending[-1 - power * is_held], 0)

    c = coef = coeffs = coefficients = property(Algebraic._exact)
    o = order = property(lambda self: self._exact().size - 1)
    r = roots = property(lambda self: FUNCTIONS[np.roots](self._exact()))

    def deriv(self, m: Any = 1) -> Poly1d:
        terms = polynomials.polyder(self._descending, m)
        if isinstance(terms.size, int) and not terms.size:
            return Poly1d(self._descending[:1] * 0)
        ops.give_up_unless(value_of(terms.size > 0), "the derivative of a poly1d has no terms")
        return Poly1d(terms)

    def integ(self, m: Any = 1, k: Any = 0) -> Poly1d:
        return Poly1d(polynomials.polyint(self._descending, m, k))


OF_POLY1D: dict[Any, Any] = {
    np.poly1d: Poly1d,
    np.polyval: _arithmetic("__call__"),
    np.polyadd: _arithmetic("__add__"),
    np.polysub: _arithmetic("__sub__"),
    np.polymul: _arithmetic("__mul__"),
    np.polyder: Poly1d.deriv,
    np.polyint: Poly1d.integ,
}
implements(np.poly1d)(Poly1d)
stands_for(np.poly1d)(lambda _, part: Poly1d(part("coeffs")))
