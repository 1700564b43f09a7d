"""`np.poly1d` and the classes of `numpy.polynomial`.

NumPy drops a highest coefficient that is zero. We keep it, for its derivative, and give up only
where the difference would show.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any, Self

import numpy as np
from numpy.polynomial import Polynomial

from plaingrad import ops
from plaingrad.library import polynomials, series
from plaingrad.library.convolution import convolve
from plaingrad.library.creation import array, asarray
from plaingrad.library.operators import UFUNCS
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
from plaingrad.library.ufuncs import choose
from plaingrad.library.values import is_weak, known_index, require, result_type, shape_of, value_of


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
        return other._descending if isinstance(other, Poly1d) else array(other, copy=None, ndmin=1)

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


def _floating(x: Any) -> Any:
    return array(x, result_type(array(x), 1.0), ndmin=1)


def _mapping(domain: Any, window: Any) -> tuple[Any, Any]:
    """The offset and the factor that take the one to the other."""
    length = domain[1] - domain[0]
    offset = (domain[1] * window[0] - domain[0] * window[1]) / length
    return offset, (window[1] - window[0]) / length


class Series(Algebraic):
    """If it `is_trimmed`, NumPy's would have no highest coefficient that is zero."""

    def __init__(self, kind: Any, coef: Any, domain: Any, window: Any, is_trimmed: bool) -> None:
        self.python_type, self._descending, self._is_trimmed = kind, coef[::-1], is_trimmed
        self.domain, self.window = domain, window

    @property
    def _basis(self) -> series.Basis:
        return series.BASES[self.python_type][1]

    def _with(self, descending: Any) -> Self:
        return type(self)(self.python_type, descending[::-1].copy(), self.domain, self.window, True)

    def _terms_of(self, other: Any) -> Any:
        if not isinstance(other, Proxy):
            return _floating(other)[::-1]
        if other.python_type is not self.python_type:
            raise TypeError("Polynomial types differ")
        require(self.domain == other.domain, TypeError, "Domains differ")
        require(self.window == other.window, TypeError, "Windows differ")
        return other._descending

    def _require_powers(self) -> None:
        if self.python_type is not Polynomial:
            raise unsupported(f"this operation on a {self.python_type.__name__} series")

    @property
    def coef(self) -> Any:
        return (self._exact() if self._is_trimmed else self._descending)[::-1]

    def degree(self) -> Any:
        return self.coef.size - 1

    def mapparms(self) -> tuple[Any, Any]:
        return _mapping(self.domain, self.window)

    def __call__(self, arg: Any) -> Any:
        offset, factor = self.mapparms()
        if isinstance(arg, Series):
            return self._of(arg * factor + offset)
        return series.evaluate(self._basis, offset + factor * asarray(arg), self._descending[::-1])

    def _changed(self, coef: Any) -> Series:
        return Series(self.python_type, coef, self.domain, self.window, self._is_trimmed)

    def deriv(self, m: Any = 1) -> Series:
        factor = self.mapparms()[1]
        return self._changed(series.differentiate(self._basis, self._descending[::-1], m, factor))

    def integ(self, m: Any = 1, k: Any = (), lbnd: Any = None) -> Series:
        offset, factor = self.mapparms()
        start, coef = 0 if lbnd is None else offset + factor * lbnd, self._descending[::-1]
        return self._changed(series.integrate(self._basis, coef, m, k, start, 1 / factor))

    def convert(self) -> Any:
        self._require_powers()
        offset, factor = self.mapparms()
        line, terms = Poly1d(array([factor, offset])), list(self._descending)
        total = reduce(lambda total, term: total * line + term, terms[1:], Poly1d(terms[0]))
        return _series(Polynomial, [0])._with(total._descending)

    def roots(self) -> Any:
        self._require_powers()
        offset, factor = self.mapparms()
        return (np.sort(FUNCTIONS[np.roots](self._descending)) - offset) / factor


def _series(kind: Any, /, coef: Any, domain: Any = None, window: Any = None) -> Series:
    terms = _floating(coef)
    require(terms.ndim == 1 and terms.size > 0, ValueError, "Coefficient array is empty or not 1-d")
    domain = _floating(kind.domain.tolist() if domain is None else domain)
    window = _floating(kind.window.tolist() if window is None else window)
    require((domain.size == 2) & (window.size == 2), ValueError, "An interval has two ends.")
    return Series(kind, terms, domain, window, is_trimmed=False)


def _fitted(kind: Any, /, x: Any, y: Any, deg: Any, domain: Any = None, *, w: Any = None) -> Series:
    x = asarray(x)
    if domain is None:
        low, high = x.min(), x.max()
        domain = [low - (low == high), high + (low == high)]
    frame = _series(kind, [0], None if isinstance(domain, list) and not domain else domain)
    offset, factor = frame.mapparms()
    return frame._changed(series.fit(frame._basis, offset + factor * x, y, deg, w=w))


def _from_outside(thing: Any, part: Callable[[str], Any]) -> Series:
    return Series(type(thing), part("coef"), part("domain"), part("window"), is_trimmed=False)


for _kind in series.BASES:
    implements(_kind)(partial(_series, _kind))
    implements(_kind.fit)(partial(_fitted, _kind))
    stands_for(_kind)(_from_outside)


def _of_series(name: str, /, c1: Any, c2: Any) -> Any:
    return getattr(_series(Polynomial, c1), name)(array(c2, ndmin=1)).coef


for _name in "add", "sub", "mul":
    _function = getattr(np.polynomial.polynomial, f"poly{_name}")
    implements(_function)(partial(_of_series, f"__{_name}__"))
implements(np.polynomial.polynomial.polyroots)(lambda c: _series(Polynomial, c).roots())
implements(np.polynomial.polynomial.polyfromroots)(
    lambda roots: polynomials.expanded(_floating(roots))[::-1].copy()
)
