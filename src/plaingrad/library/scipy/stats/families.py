"""What all distributions of one variable share: location and scale, support, and freezing.

A family gives formulas for its standard form that need only hold inside the support. They get
NumPy scalars or tracers of float64.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from dataclasses import dataclass
from inspect import Parameter, Signature
from types import MethodType
from typing import Any

import numpy as np
from scipy import stats

from plaingrad import ops
from plaingrad.errors import CannotCompileError
from plaingrad.ir import FLOAT64
from plaingrad.library.delegation import delegate
from plaingrad.library.elementwise.ufuncs import choose, elementwise
from plaingrad.library.registry import PROXIES, Proxy, stands_for, unsupported
from plaingrad.library.scipy.stats.moments import MOMENTS
from plaingrad.library.values import dtype_of, require, value_of

Formula = Callable[..., Any]
METHODS = "logpdf", "pdf", "logpmf", "pmf", "cdf", "sf", "logcdf", "logsf", "ppf", "isf"
SUMMARIES = "mean", "var", "std", "median", "entropy", "stats", "support", "interval", "moment"


def as_double(x: Any) -> Any:
    if dtype_of(x).kind == "c":
        raise unsupported("a distribution of complex numbers")
    return elementwise(lambda value: value, [x], [FLOAT64])


def whole_line(*shapes: Any) -> tuple[Any, Any]:
    return -np.inf, np.inf


def half_line(*shapes: Any) -> tuple[Any, Any]:
    return 0, np.inf


def all_positive(*shapes: Any) -> Any:
    return functools.reduce(operator.and_, [shape > 0 for shape in shapes], np.True_)


@dataclass(frozen=True)
class Family:
    original: Any
    support: Formula
    log_density: Formula | None
    cdf: Formula | None = None
    sf: Formula | None = None
    ppf: Formula | None = None
    isf: Formula | None = None
    logcdf: Formula | None = None
    logsf: Formula | None = None
    # The mass, where it is zero but grows linearly as a parameter leaves the end of its range. The
    # exponential of its logarithm has no slope there. Gives pairs of a condition and a mass.
    vanishing: Formula = lambda *args: ()
    moments: Formula | None = None  # the mean and the variance
    is_valid: Formula = all_positive
    is_open: bool = False  # whether the ends of the support are outside it

    @property
    def is_discrete(self) -> bool:
        return isinstance(self.original, stats.rv_discrete)

    @functools.cached_property
    def signature(self) -> Signature:
        names = (self.original.shapes or "").replace(",", " ").split()
        defaults = dict.fromkeys(names, Parameter.empty) | {"loc": 0}
        defaults |= {} if self.is_discrete else {"scale": 1}
        kind = Parameter.POSITIONAL_OR_KEYWORD
        return Signature([Parameter(name, kind, default=x) for name, x in defaults.items()])


class Member:
    """A family with its parameters, as they are at the time of one call."""

    def __init__(self, family: Family, /, *args: Any, **kwargs: Any) -> None:
        bound = family.signature.bind(*args, **kwargs)
        bound.apply_defaults()
        given = {name: as_double(x) for name, x in bound.arguments.items()}
        self.family, self.loc, self.scale = family, given.pop("loc"), given.pop("scale", 1.0)
        self.shapes = list(given.values())
        self.low, self.high = family.support(*self.shapes)

    def _formula(self, name: str, z: Any) -> Any:
        formula = getattr(self.family, name)
        if formula is None:
            raise unsupported(f"scipy.stats.{self.family.original.name}.{name}")
        return formula(z, *self.shapes)

    def _standard(self, x: Any) -> Any:
        return (as_double(x) - self.loc) / self.scale

    def _if_valid(self, z: Any, found: Any) -> Any:
        is_valid = self.family.is_valid(*self.shapes) & (self.scale > 0)
        return choose(is_valid & ~np.isnan(z), found, np.nan)

    def logpdf(self, x: Any) -> Any:
        z = self._standard(x)
        if self.family.is_open:
            is_outside = (z <= self.low) | (z >= self.high)
        else:
            is_outside = (z < self.low) | (z > self.high)
        if self.family.is_discrete:
            is_outside = is_outside | (np.floor(z) < z)
        inside = self._formula("log_density", z) - np.log(self.scale)
        return self._if_valid(z, choose(is_outside, -np.inf, inside))

    def pdf(self, x: Any) -> Any:
        found = np.exp(self.logpdf(x))
        for holds, mass in self.family.vanishing(self._standard(x), *self.shapes):
            found = choose(holds & (found == 0), mass, found)
        return found

    logpmf, pmf = logpdf, pdf

    def _tail(self, x: Any, below: float, inside: Formula, above: float) -> Any:
        z = self._standard(x)
        is_below = z < self.low if self.family.is_discrete else z <= self.low
        found = inside(np.floor(z) if self.family.is_discrete else z)
        return self._if_valid(z, choose(z >= self.high, above, choose(is_below, below, found)))

    def cdf(self, x: Any) -> Any:
        return self._tail(x, 0.0, functools.partial(self._formula, "cdf"), 1.0)

    def sf(self, x: Any) -> Any:
        return self._tail(x, 1.0, functools.partial(self._formula, "sf"), 0.0)

    def _log_tail(self, name: str, opposite: str, z: Any) -> Any:
        if getattr(self.family, f"log{name}"):
            return self._formula(f"log{name}", z)
        mass = self._formula(name, z)
        return choose(mass < 0.5, np.log(mass), np.log1p(-self._formula(opposite, z)))

    def logcdf(self, x: Any) -> Any:
        found = self._tail(x, -np.inf, functools.partial(self._log_tail, "cdf", "sf"), 0.0)
        # Here alone, SciPy gives a number even for invalid parameters.
        return (
            choose(self._standard(x) >= self.high, 0, found) if self.family.is_discrete else found
        )

    def logsf(self, x: Any) -> Any:
        return self._tail(x, 0.0, functools.partial(self._log_tail, "sf", "cdf"), -np.inf)

    def _quantile(self, name: str, q: Any, at_zero: Any, at_one: Any) -> Any:
        q = as_double(q)
        z = choose(q == 0, at_zero, choose(q == 1, at_one, self._formula(name, q)))
        return self._if_valid(q, choose((q < 0) | (q > 1), np.nan, z * self.scale + self.loc))

    def ppf(self, q: Any) -> Any:
        return self._quantile("ppf", q, self.low, self.high)

    def isf(self, q: Any) -> Any:
        return self._quantile("isf", q, self.high, self.low)

    def median(self) -> Any:
        return self.ppf(0.5)

    def interval(self, confidence: Any) -> Any:
        share = as_double(confidence)
        require(~((share < 0) | (share > 1)), ValueError, "confidence must be between 0 and 1")
        return self.ppf((1 - share) / 2), self.ppf((1 + share) / 2)

    def _moment(self, k: int) -> Any:
        if self.family.moments is None:
            raise unsupported(f"the moments of scipy.stats.{self.family.original.name}")
        found = self.family.moments(*self.shapes)[k] * self.scale ** (k + 1)
        return self._if_valid(self.loc, found if k else found + self.loc)

    def mean(self) -> Any:
        return self._moment(0)

    def var(self) -> Any:
        return self._moment(1)

    def std(self) -> Any:
        return np.sqrt(self.var())

    def __getattr__(self, name: str) -> Any:
        raise unsupported(f"scipy.stats.{self.family.original.name}.{name}")


class Distribution(Proxy):
    """`stats.norm`, or with `frozen` arguments `stats.norm(mu, sigma)`."""

    def __init__(self, family: Family, frozen: tuple[Any, Any] | None = None) -> None:
        self._family, self._frozen = family, frozen
        self.python_type = FROZEN_TYPES[family.is_discrete] if frozen else type(family.original)

    def __call__(self, *args: Any, **kwargs: Any) -> Distribution:
        if self._frozen:
            raise TypeError(f"'{self.python_type.__name__}' object is not callable")
        self._family.signature.bind(*args, **kwargs)
        return Distribution(self._family, (args, kwargs))

    freeze = __call__

    def __getattr__(self, name: str) -> Any:
        if name in METHODS + SUMMARIES and hasattr(self.python_type, name):
            return MethodType(_method(name), self)
        if self._frozen and name in ("args", "kwds", "dist", "a", "b"):
            raise unsupported(f"the attribute `{name}` of a frozen distribution")
        return super().__getattr__(name)


def _arguments(name: str, own: Distribution, args: Any, kwargs: Any) -> tuple[Any, ...]:
    """The method's own argument, if it has one, and then the parameters."""
    point = "q" if name in ("ppf", "isf") else "k" if own._family.is_discrete else "x"
    if own._frozen and name in ("cdf", "sf", "logcdf", "logsf"):
        point = "x"
    point = {"interval": "confidence", "moment": "order"}.get(name, point)
    count = name in (*METHODS, "interval", "moment")
    if count and not args and point not in kwargs:
        raise TypeError(f"{name}() missing 1 required positional argument: '{point}'")
    args = args or [kwargs.pop(point)] if count else args
    if own._frozen and (args[count:] or kwargs):
        raise unsupported(f"these arguments of {name} of a frozen distribution")
    return args[:count], *(own._frozen or (args[count:], kwargs))


@functools.cache
def _method(name: str) -> Formula:
    def method(self: Distribution, /, *args: Any, **kwargs: Any) -> Any:
        own, parameters, options = _arguments(name, self, args, kwargs)
        try:
            if name == "stats":
                raise unsupported("this summary of a distribution")
            with np.errstate(all="ignore"):
                return getattr(Member(self._family, *parameters, **options), name)(*own)
        except CannotCompileError as refusal:
            theirs = getattr(self._family.original, name)
            return delegate(theirs, [*own, *parameters], options, refusal=refusal)

    return method


def family(original: Any, support: Formula, log_density: Formula | None, **formulas: Any) -> None:
    declared = Family(
        original, support, log_density, moments=MOMENTS.get(original.name), **formulas
    )

    @stands_for(type(original))
    def stand_in(thing: Any, part: Callable[[str], Any]) -> Distribution:
        is_usual = (part("a") == original.a) & (part("b") == original.b)
        cause = f"cannot compile a scipy.stats.{original.name} that was given another support"
        ops.give_up_unless(value_of(is_usual), cause)
        return Distribution(declared)


DELEGATED: set[str] = set()


def delegate_the_rest() -> None:
    """The distributions that have no formulas here still serve where no derivative is needed."""
    for thing in vars(stats).values():
        if (
            isinstance(thing, stats.rv_continuous | stats.rv_discrete)
            and type(thing) not in PROXIES
        ):
            family(thing, whole_line, None)
            DELEGATED.add(thing.name)


FROZEN_TYPES = type(stats.norm()), type(stats.poisson(1))


@stands_for(*FROZEN_TYPES)
def frozen(thing: Any, part: Callable[[str], Any]) -> Distribution:
    unfrozen = part("dist")
    if not isinstance(unfrozen, Distribution):
        raise unsupported(f"the distribution {thing.dist.name}")
    return Distribution(unfrozen._family, (part("args"), part("kwds")))
