"""The classes of `numpy.polynomial`, which share their arithmetic with `np.poly1d`."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, reduce
from typing import Any, Self

import numpy as np
from numpy.polynomial import Polynomial

from plaingrad.library.algebra import polynomials
from plaingrad.library.arrays.creation import array, asarray
from plaingrad.library.classes.poly1d import Algebraic, Poly1d
from plaingrad.library.numpy.polynomial import series
from plaingrad.library.registry import FUNCTIONS, Proxy, implements, stands_for, unsupported
from plaingrad.library.values import require, result_type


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
