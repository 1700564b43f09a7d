"""The methods of a Series or DataFrame of tracers. As in pandas, reductions skip NaN."""

from __future__ import annotations

import operator
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from plaingrad.library.classes.labelled import (
    ADVICE,
    LABELLED_FUNCTIONS,
    LABELLED_METHODS,
    Labelled,
    bare,
    derived,
    elementwise,
    matrix_product,
    numbering,
)
from plaingrad.library.registry import FUNCTIONS, Replacement, unsupported
from plaingrad.library.tracers import Array

Function = Callable[..., Any]
AXES = {0: 0, "index": 0, 1: 1, "columns": 1, None: None}


def _method(name: str, function: Function) -> None:
    checked = Replacement(f"pandas' {name}", function)
    LABELLED_METHODS[name] = lambda *args, **kwargs: checked(*args, **kwargs)


def _is_known(numbers: Any) -> Any:
    return numbers == numbers


def _count(numbers: Any, axis: int | None) -> Any:
    return np.sum(_is_known(numbers), axis)


def _skipping(function: Function, neutral: Any) -> Function:
    return lambda numbers, axis: function(np.where(_is_known(numbers), numbers, neutral), axis)


_sum = _skipping(np.sum, 0)


def _mean(numbers: Any, axis: int | None) -> Any:
    total = _sum(numbers, axis)
    return total / _count(numbers, axis).astype(np.result_type(total.dtype, np.float32))


def _variance(numbers: Any, axis: int | None, ddof: Any = 1) -> Any:
    mean = _mean(numbers, axis)
    errors = np.where(_is_known(numbers), numbers - (mean[:, None] if axis == 1 else mean), 0)
    freedom = (_count(numbers, axis) - ddof).astype(mean.real.dtype)
    return np.where(freedom > 0, np.sum(abs(errors) ** 2, axis) / freedom, np.nan)[()]


def _deviation(numbers: Any, axis: int | None, ddof: Any = 1) -> Any:
    return np.sqrt(_variance(numbers, axis, ddof))


def _extreme(function: Function, neutral: float, numbers: Any, axis: int | None) -> Any:
    if numbers.dtype.kind != "f":
        return function(numbers, axis)
    found = function(np.where(_is_known(numbers), numbers, neutral), axis, initial=neutral)
    return np.where(_count(numbers, axis) > 0, found, np.nan)[()]


def _reduce(
    kernel: Function, table: Labelled, axis: Any = 0, *, skipna: bool = True, **options: Any
) -> Any:
    if options.keys() - ({"ddof"} if kernel in (_variance, _deviation) else set()):
        raise unsupported(f"the option `{next(iter(options))}` of pandas' reductions", ADVICE)
    if axis not in AXES or (AXES[axis] or 0) >= table.ndim:
        raise ValueError(f"No axis named {axis} for object type {table.python_type.__name__}")
    if axis is None and table.ndim > 1 and sys.modules["pandas"].__version__.startswith("2."):
        raise unsupported("a reduction over both axes of a DataFrame", ADVICE)
    axis = AXES[axis] if table.ndim > 1 else None
    found = kernel(table.numbers, axis, **options)
    if not skipna and table.dtype.kind in "fc":
        found = np.where(np.all(_is_known(table.numbers), axis), found, np.nan)[()]
    return found if axis is None else Labelled(found, table.axes[1 - axis])


REDUCTIONS: dict[str, Function] = {
    "sum": _sum,
    "prod": _skipping(np.prod, 1),
    "mean": _mean,
    "var": _variance,
    "std": _deviation,
    "min": partial(_extreme, np.min, np.inf),
    "max": partial(_extreme, np.max, -np.inf),
    "any": _skipping(np.any, False),
    "all": _skipping(np.all, True),
}


def _as_numpy_reduces(kernel: Function, table: Labelled, axis: Any = None, **options: Any) -> Any:
    defaults: dict[str, Any] = {"ddof": 0} if kernel in (_variance, _deviation) else {}
    return _reduce(kernel, table, axis, **defaults | options)


def _scan(function: Function, neutral: int, table: Labelled) -> Labelled:
    is_known = _is_known(table.numbers)
    found = function(np.where(is_known, table.numbers, neutral), 0)
    return Labelled(
        np.where(is_known, found, np.nan) if found.dtype.kind in "fc" else found, *table.axes
    )


def _each(function: Function, *operands: Any) -> Any:
    return elementwise(None, function, operands)


def _clip(table: Labelled, lower: Any = None, upper: Any = None) -> Any:
    """A bound that is NaN is none."""
    for bound, is_beyond in (upper, operator.gt), (lower, operator.lt):
        if bound is not None:
            table = _where(table, ~is_beyond(table, bound), bound)
    return table


def _where(table: Labelled, cond: Any, other: Any = np.nan) -> Any:
    if table.ndim > 1 and any(getattr(x, "ndim", 0) == 1 for x in (cond, other)):
        raise unsupported("this choice between a DataFrame and one row or column", ADVICE)
    return _each(FUNCTIONS[np.where], cond, table, other)


def _shifted(index: Any, periods: int) -> Any:
    return numbering(index).shift(periods)


def _shift(table: Labelled, periods: int = 1) -> Any:
    if table.ndim > 1:
        raise unsupported("DataFrame.shift of values that vary", ADVICE)
    return table.taken(derived(_shifted, table.index, periods))


def _to_numpy(table: Labelled, dtype: Any = None, copy: bool = False) -> Any:
    """Without `copy`, a write would reach the table or fail, by the version of pandas."""
    found = table.numbers.astype(table.dtype if dtype is None else dtype)
    return found if copy else Array(found.region, found.ranks, writeable=None)


def _round(table: Labelled, decimals: int = 0) -> Labelled:
    return Labelled(np.round(table.numbers, decimals), *table.axes)


for _name, _kernel in REDUCTIONS.items():
    _method(_name, partial(_reduce, _kernel))
    LABELLED_FUNCTIONS[getattr(np, _name)] = partial(_as_numpy_reduces, _kernel)
for _name in "add", "sub", "mul", "truediv", "pow":
    _method(_name, partial(lambda name, a, b: getattr(operator, name)(a, b), _name))
OTHERS: dict[str, Function] = {
    "abs": lambda table: abs(table),
    "astype": lambda table, dtype: Labelled(table.numbers.astype(dtype), *table.axes),
    "clip": _clip,
    "copy": lambda table: Labelled(table.numbers.copy(), *table.axes),
    "count": lambda table, axis=0: _reduce(_count, table, axis),
    "cumprod": partial(_scan, np.cumprod, 1),
    "cumsum": partial(_scan, np.cumsum, 0),
    "diff": lambda table, periods=1: table - _shift(table, periods),
    "div": lambda table, other: table / other,
    "dot": matrix_product,
    "fillna": lambda table, value: _where(table, _is_known(table), value),
    "isna": lambda table: ~_is_known(table),
    "median": partial(_reduce, np.nanmedian),
    "notna": _is_known,
    "round": _round,
    "shift": _shift,
    "to_numpy": _to_numpy,
    "tolist": lambda table: bare(table).tolist(),
    "where": _where,
}
for _name, _function in OTHERS.items():
    _method(_name, _function)

LABELLED_FUNCTIONS |= {
    np.amin: LABELLED_FUNCTIONS[np.min],
    np.amax: LABELLED_FUNCTIONS[np.max],
    np.around: _round,
    **{getattr(np, x): LABELLED_METHODS[x] for x in ("clip", "cumprod", "cumsum", "round")},
    # These too call a method of pandas' own, or give its objects back.
    **dict.fromkeys([np.argmax, np.argmin, np.argsort, np.flip, np.repeat, np.squeeze, np.take]),
    **dict.fromkeys([np.transpose, np.trim_zeros]),
}
