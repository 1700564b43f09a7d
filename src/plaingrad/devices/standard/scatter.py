"""Elements anywhere in a flat array. The standard can gather but not scatter, so a scatter sorts
its indices, and then each element of the target looks for its own."""

from __future__ import annotations

from typing import Any

from plaingrad.devices.standard.arrays import Arrays
from plaingrad.devices.standard.layouts import Layout
from plaingrad.ir import INT64

# Searching this many elements costs about as much as asking which of them need it.
SHORT = 4096


def indices_of(xp: Arrays, layout: Layout) -> Any:
    """Flat. Elements that share no byte have different indices, even if they are not aligned."""
    offsets = layout.offset if layout.is_scattered else xp.sent(INT64.type(layout.offset))
    for length, stride in zip(layout.shape, layout.strides, strict=True):
        offsets = offsets[..., None] + xp.cast(xp.count(length), offsets.dtype) * stride
    return xp.reshape(offsets // layout.dtype.itemsize, (-1,))


def scattered(xp: Arrays, flat: Any, indices: Any, values: Any, adds: bool) -> Any:
    """Of values with one index, all are added or the last is written. It may write to `flat`."""
    order = xp.stable_order(indices)
    indices, values = xp.take(indices, order), xp.take(values, order)
    start, stop = 0, flat.shape[0]
    if stop > 4 * indices.shape[0] + SHORT:
        start, stop = int(indices[0]), int(indices[-1]) + 1
    old, targets = flat[start:stop], xp.cast(xp.count(stop - start), indices.dtype) + start
    last = _last_not_above(xp, indices, targets)
    new = old + xp.take(_running_sums(xp, indices, values), last) if adds else xp.take(values, last)
    new = xp.where(xp.take(indices, last) == targets, new, old)
    return new if new.shape == flat.shape else xp.assigned(flat, start, 1, new)


def are_last(xp: Arrays, indices: Any) -> Any:
    """Whether each index does not come again."""
    order = xp.stable_order(indices)
    last = xp.take(order, _last_not_above(xp, xp.take(indices, order), indices))
    return last == xp.cast(xp.count(indices.shape[0]), last.dtype)


def _last_not_above(xp: Arrays, ordered: Any, targets: Any) -> Any:
    after = xp.searchsorted(ordered, targets, side="right")
    return xp.where(after > 0, after - 1, after)


def _running_sums(xp: Arrays, ordered: Any, values: Any) -> Any:
    """Within each run of equal indices. Differences of one running sum would lose the digits of a
    small run after a large one, and carry a NaN on to every later run."""
    places, reach = xp.count(ordered.shape[0]), 1
    while True:
        earlier = xp.where(places >= reach, places - reach, 0)
        is_joined = (places >= reach) & (xp.take(ordered, earlier) == ordered)
        if not xp.any(is_joined):
            return values
        values, reach = xp.where(is_joined, xp.take(values, earlier) + values, values), 2 * reach
