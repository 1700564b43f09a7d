"""The orders that sort. Where NumPy promises no order, as among ties and on each side of a
partition, that of a stable sort is given."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from plaingrad.devices.routines.namespace import Namespace, Routine
from plaingrad.library.ordering import sets, sorting
from plaingrad.placement import place_of


def _plain_keys(xp: Namespace, x: Any) -> list[Any]:
    """Keys that any library sorts as NumPy sorts x, with the one that counts least first."""
    kind = xp.kind(x)
    if kind in "biu":
        return [xp.cast(x, xp.int8) if kind == "b" else x]
    parts = [xp.imag(x), xp.real(x)] if kind == "c" else [x]
    numbers = [xp.where(xp.isnan(part) | (part == 0), 0.0, part) for part in parts]
    nans = parts if xp.any(xp.isnan(x)) else []
    return [*numbers, *[xp.cast(xp.isnan(part), xp.int8) for part in nans]]


def _lexical(xp: Namespace, keys: Sequence[Any]) -> Any:
    first, *others = [plain for key in keys for plain in _plain_keys(xp, key)]
    found = xp.stable_order(first)
    for key in others if first.size else ():
        refined = xp.stable_order(xp.take_along_axis(key, found, axis=-1))
        found = xp.take_along_axis(found, refined, axis=-1)
    return found


def _sort(xp: Namespace, *keys: Any, rule: Any) -> Any:
    return [_lexical(xp, keys)]


def _partition(xp: Namespace, x: Any, kth: Any, rule: Any) -> Any:
    length, is_one = x.shape[-1], isinstance(kth, int | np.integer)
    if not is_one and xp.kind(kth) not in "iu":
        raise TypeError("Partition index must be integer")
    if x.size and (is_one or kth.size):
        for k in [int(kth)] if is_one else [int(xp.min(kth)), int(xp.max(kth))]:
            if not -length <= k < length:
                raise ValueError(f"kth(={k + length * (k < 0)}) out of bounds ({length})")
    return [_lexical(xp, [x])]


def _columns(xp: Namespace, like: Any, keys: Any, rule: Any) -> Any:
    rows = [keys[k, :] for k in reversed(range(keys.shape[0]))]
    return [_lexical(xp, rows) if rows else xp.count(like.shape[0])]


def _as_python(xp: Namespace, *columns: Any, rule: Any) -> Any:
    if any(xp.kind(x) == "f" and xp.any(xp.isnan(x)) for x in columns):
        # Among NaNs, the outcome depends on which comparisons Python happens to make.
        place = place_of(columns[0])
        assert place is not None
        return [place.from_host(np.array(rule(*map(place.to_host, columns))))]
    if not rule.keywords["reverse"]:
        return [_lexical(xp, columns[::-1])]
    backwards = _lexical(xp, [xp.flip(x) for x in reversed(columns)])
    return [columns[0].shape[0] - 1 - xp.flip(backwards)]


_BY_RULE: dict[Any, Routine] = {
    np.argsort: _sort,
    np.argpartition: _partition,
    sorting.partition_order: _partition,
    sorting.lexical_order: _sort,
    sorting.python_order: _as_python,
    sets.order_of_columns: _columns,
}


def routine(rule: Any) -> Routine | None:
    return _BY_RULE.get(rule.func if isinstance(rule, partial) else rule)
