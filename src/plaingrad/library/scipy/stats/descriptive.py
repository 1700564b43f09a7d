"""Statistics of samples. As in SciPy by default, a NaN spreads to the result."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
from scipy import special as sp
from scipy import stats

from plaingrad.ir import FLOAT64
from plaingrad.library.arrays import inquiries, views
from plaingrad.library.arrays.creation import asarray
from plaingrad.library.delegation import delegate, implements_or_delegates
from plaingrad.library.elementwise.ufuncs import choose
from plaingrad.library.nesting import rebuilt
from plaingrad.library.probing import stop_gradient
from plaingrad.library.registry import implements, unsupported
from plaingrad.library.scipy import special  # noqa: F401 (it implements the ufuncs)
from plaingrad.library.tracers import Tracer
from plaingrad.library.values import dtype_of, known_index, require


def _samples(a: Any) -> Any:
    if dtype_of(a).char in "fFD":
        raise unsupported("a statistic in single precision, or of complex numbers")
    return asarray(a, FLOAT64)


def _central(a: Any, order: int, axis: Any) -> Any:
    return ((a - a.mean(axis, keepdims=True)) ** order).mean(axis)


@implements_or_delegates(stats.moment)
def moment(a: Any, order: Any = 1, axis: Any = 0) -> Any:
    power = known_index(order, "the order of a moment") if not inquiries.ndim(order) else None
    if power is None:
        raise unsupported("several moments at once")
    return _central(_samples(a), power, axis) * (power != 1)


def _standardised(a: Any, order: int, axis: Any) -> tuple[Any, Any]:
    a = _samples(a)
    variance = _central(a, 2, axis)
    is_flat = variance <= (2.0**-52 * a.mean(axis)) ** 2
    found = choose(is_flat, np.nan, _central(a, order, axis) / variance ** (order / 2))
    return found, inquiries.size(a, axis)


@implements_or_delegates(stats.skew)
def skew(a: Any, axis: Any = 0, bias: bool = True) -> Any:
    found, n = _standardised(a, 3, axis)
    return found if bias else choose(n > 2, found * np.sqrt(n * (n - 1.0)) / (n - 2), found)


@implements_or_delegates(stats.kurtosis)
def kurtosis(a: Any, axis: Any = 0, fisher: bool = True, bias: bool = True) -> Any:
    found, n = _standardised(a, 4, axis)
    if not bias:
        found = choose(
            n > 3, ((n * n - 1) * found - 3 * (n - 1) ** 2) / (n - 2) / (n - 3) + 3, found
        )
    return found - 3 if fisher else found


@implements_or_delegates(stats.zscore)
def zscore(a: Any, axis: Any = 0, ddof: Any = 0) -> Any:
    a = _samples(a)
    mean, spread = a.mean(axis, keepdims=True), a.std(axis, ddof=ddof, keepdims=True)
    return choose(spread <= abs(2.0**-52 * mean), np.nan, (a - mean) / spread)


@implements_or_delegates(stats.sem)
def sem(a: Any, axis: Any = 0, ddof: Any = 1) -> Any:
    return _samples(a).std(axis, ddof=ddof) / inquiries.size(a, axis) ** 0.5


@implements_or_delegates(stats.variation)
def variation(a: Any, axis: Any = 0, *, ddof: Any = 0) -> Any:
    return _samples(a).std(axis, ddof=ddof) / _samples(a).mean(axis)


@implements_or_delegates(stats.gmean)
def gmean(a: Any, axis: Any = 0, *, weights: Any = None) -> Any:
    return np.exp(np.average(np.log(_samples(a)), axis, weights))


@implements_or_delegates(stats.hmean)
def hmean(a: Any, axis: Any = 0, *, weights: Any = None) -> Any:
    a = _samples(a)
    return 1 / np.average(choose(a < 0, np.nan, 1 / a), axis, weights)


@implements_or_delegates(stats.trim_mean)
def trim_mean(a: Any, proportiontocut: Any, axis: Any = 0) -> Any:
    ordered = np.sort(
        _samples(a).ravel() if axis is None else views.moveaxis(_samples(a), axis, 0), 0
    )
    count = ordered.shape[0]
    cut = asarray(proportiontocut * count).astype(int)[()]
    require(2 * cut <= count, ValueError, "Proportion too big.")
    return choose(np.isnan(ordered[-1]), np.nan, ordered[cut : count - cut].mean(0))


@implements_or_delegates(stats.iqr)
def iqr(x: Any, axis: Any = None, rng: Any = (25, 75)) -> Any:
    low, high = np.percentile(_samples(x), list(rng), axis)
    return abs(high - low)


@implements_or_delegates(stats.median_abs_deviation)
def median_abs_deviation(x: Any, axis: Any = 0, *, scale: Any = 1.0) -> Any:
    if isinstance(scale, str) and scale.lower() != "normal":
        raise ValueError(f"{scale} is not a valid scale value.")
    x, scale = _samples(x), sp.ndtri(0.75) if isinstance(scale, str) else scale
    return np.median(abs(x - np.median(x, axis, keepdims=True)), axis) / scale


@implements_or_delegates(stats.entropy)
def entropy(pk: Any, qk: Any = None, base: Any = None, axis: Any = 0) -> Any:
    given = np.broadcast_arrays(*[_samples(x) for x in (pk, qk) if x is not None])
    shares = [x / x.sum(axis, keepdims=True) for x in given]
    total = (sp.entr if qk is None else sp.rel_entr)(*shares).sum(axis)
    return total if base is None else total / np.log(base)


def _pair(x: Any, y: Any) -> tuple[Any, Any, Any, Any]:
    """Their variances, their correlation, and the chance of so large a one by accident."""
    if x.ndim != 1 or y.ndim != 1:
        raise unsupported("a correlation of anything but two vectors")
    require((x.size == y.size) & (x.size > 1), ValueError, "x and y must have one length above 1.")
    x, y = x - x.mean(), y - y.mean()
    across, along = (x * x).mean(), (y * y).mean()
    r = np.clip((x * y).mean() / np.sqrt(across * along), -1, 1)
    return (
        across,
        along,
        r,
        choose(x.size > 2, sp.betainc(x.size / 2 - 1, 0.5, (1 - r) * (1 + r)), 1.0),
    )


def _filled(example: Any, **fields: Any) -> Any:
    """A result tuple of the example's class."""
    found = tuple.__new__(type(example), [fields.pop(name) for name in example._fields])
    vars(found).update(fields)
    return found


@implements_or_delegates(stats.pearsonr)
def pearsonr(x: Any, y: Any) -> Any:
    *_, r, chance = _pair(_samples(x), _samples(y))
    return _filled(stats.pearsonr([0, 1, 2], [0, 2, 1]), statistic=r, pvalue=chance, correlation=r)


@implements_or_delegates(stats.linregress)
def linregress(x: Any, y: Any) -> Any:
    x, y = _samples(x), _samples(y)
    across, along, r, chance = _pair(x, y)
    require(x.max() > x.min(), ValueError, "Cannot calculate a regression if all x are identical")
    slope = ((x - x.mean()) * (y - y.mean())).mean() / across
    error = choose(x.size > 2, np.sqrt((1 - r * r) * along / across / (x.size - 2)), 0.0)
    return _filled(
        stats.linregress([0, 1, 2], [0, 2, 1]),
        slope=slope,
        intercept=y.mean() - slope * x.mean(),
        rvalue=r,
        pvalue=choose(x.size > 2, chance, 0.0),
        stderr=error,
        intercept_stderr=error * np.sqrt((x * x).mean()),
    )


def _of_ranks(original: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Ranks stay as they are while their values move a little."""
    args, kwargs = rebuilt(
        (args, kwargs), lambda x: stop_gradient(x) if isinstance(x, Tracer) else x
    )
    return delegate(original, args, kwargs)


for _function in stats.rankdata, stats.spearmanr, stats.kendalltau:
    implements(_function)(partial(_of_ranks, _function))
