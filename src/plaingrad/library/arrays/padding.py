"""`np.pad`. Each mode says how a line goes on past its end; its start is the end of its mirror."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from plaingrad.library.arrays import views
from plaingrad.library.arrays.inquiries import is_sequence
from plaingrad.library.arrays.ranges import arange, linspace
from plaingrad.library.broadcasting import c_or_unknown
from plaingrad.library.elementwise.ufuncs import choose
from plaingrad.library.registry import implements, unsupported
from plaingrad.library.tracers import Array
from plaingrad.library.values import (
    allocate,
    as_array,
    as_index,
    axis_of,
    dims_of,
    integer,
    require,
)


def _column(line: Array, like: Array) -> Array:
    return views.rearranged(line, [0, *[None] * (like.ndim - 1)])


def _mirrored(repeats_edge: bool, lines: Array, width: Any, kind: str) -> Any:
    length = lines.shape[0]
    # A single element has nothing to reflect, and repeats.
    half = length if repeats_edge else length - 1 + (length == 1)
    periods, phase = divmod(length + arange(width), 2 * half)
    is_flipped = phase >= length
    source = choose(is_flipped, 2 * length - 2 + repeats_edge - phase, phase).clip(0)
    found = lines[source]
    if kind != "odd":
        return found
    found = choose(_column(is_flipped, lines), 2 * lines[-1] - found, found)
    periods = _column(periods, lines)
    return choose(periods > 0, found + periods * 2 * (lines[-1] - lines[0]), found)


def _ramp(lines: Array, width: Any, end: Any) -> Any:
    return linspace(end, lines[-1], width, endpoint=False, dtype=lines.dtype)[::-1]


def _statistic(function: Callable[..., Any], lines: Array, width: Any, length: Any) -> Any:
    if length is not None:
        require(length >= 0, ValueError, "index can't contain negative values")
    found = function(lines[::-1][:length], axis=0)
    return found.round() if lines.dtype.kind in "iu" else found


# For each mode: its option, that option's default, and what follows `lines` along their first axis.
MODES: dict[str, tuple[str | None, Any, Callable[[Array, Any, Any], Any]]] = {
    "constant": ("constant_values", 0, lambda lines, width, value: value),
    "empty": (None, None, lambda lines, width, _: 0),
    "edge": (None, None, lambda lines, width, _: lines[-1]),
    "wrap": (None, None, lambda lines, width, _: lines[arange(width) % lines.shape[0]]),
    "reflect": ("reflect_type", "even", partial(_mirrored, False)),
    "symmetric": ("reflect_type", "even", partial(_mirrored, True)),
    "linear_ramp": ("end_values", 0, _ramp),
    "maximum": ("stat_length", None, partial(_statistic, np.max)),
    "minimum": ("stat_length", None, partial(_statistic, np.min)),
    "mean": ("stat_length", None, partial(_statistic, np.mean)),
    "median": ("stat_length", None, partial(_statistic, np.median)),
}


def _stretch(given: Any, count: int) -> list[Any]:
    items = list(given) if is_sequence(given) else [given]
    if len(items) not in (1, count):
        raise ValueError(f"operands could not be broadcast: {len(items)} values for {count} places")
    return items if len(items) == count else items * count


def _pairs(given: Any, ndim: int) -> list[list[Any]]:
    """What applies before and after each axis."""
    if isinstance(given, dict):
        by_axis = {axis_of(axis, ndim): pair for axis, pair in given.items()}
        return [_stretch(by_axis.get(axis, 0), 2) for axis in range(ndim)]
    is_nested = is_sequence(given) and is_sequence(given[0])
    return [_stretch(pair, 2) for pair in _stretch(given if is_nested else [given], ndim)]


@implements(np.pad)
def pad(array: Any, pad_width: Any, mode: Any = "constant", **options: Any) -> Array:
    if not isinstance(mode, str):
        raise unsupported("np.pad with a function for its mode")
    if mode not in MODES:
        raise ValueError(f"mode '{mode}' is not supported")
    (option, default, continuation), a = MODES[mode], as_array(array)
    if set(options) - {option}:
        raise ValueError(f"unsupported keyword arguments for mode '{mode}': {set(options)}")
    settings = _pairs(options.get(option or "", default), a.ndim)
    widths = [[integer(as_index(x)) for x in pair] for pair in _pairs(pad_width, a.ndim)]
    shape, inside = [], []
    for dim, (before, after) in zip(a.shape, widths, strict=True):
        require((before >= 0) & (after >= 0), ValueError, "index can't contain negative values")
        shape.append(before + dim + after)
        inside.append(slice(before, before + dim))
    padded = allocate(dims_of(shape), a.dtype, c_or_unknown(a))
    padded[tuple(inside)] = a
    for axis in range(a.ndim):
        # Earlier axes are padded already, and so their padding is padded in turn.
        strip = views.moveaxis(padded[(..., *inside[axis + 1 :])], axis, 0)
        lines = strip[inside[axis]]
        for way, width, setting in zip((-1, 1), widths[axis], settings[axis], strict=True):
            if isinstance(width, int) and not width:
                continue
            if mode not in ("constant", "empty"):
                message = f"can't extend empty axis {axis} in the mode '{mode}'"
                require(a.shape[axis] > 0, ValueError, message)
            strip[::way][shape[axis] - width :] = continuation(lines[::way], width, setting)
    return padded
