"""Bounds on a nest of parameters, as two vectors."""

from __future__ import annotations

import reprlib
from collections.abc import Mapping
from numbers import Number
from typing import Any, Literal

import numpy as np

from plaingrad.nests import Nest, ravel
from plaingrad.stage.trees import described, item_of, rebuilder

Vector = np.ndarray[Any, Any]
Box = tuple[Vector, Vector]
Reading = Literal["pairs", "sides"]  # [(low, high), (low, high)] or ([low, low], [high, high])


def flat_bounds(start: Any, bounds: Any, usual: Reading | None = None) -> Box:
    """The lowest and highest values of `nests.ravel` of `start`, infinite where there are none.

    `bounds` is like `start`, with a pair `(low, high)` or None for each leaf or for a whole branch.
    A dict may name only some keys or fields. Each side is None, a number, an array, or a nest of
    those. An array may also have a pair for each element, and a `scipy.optimize.Bounds` serves as a
    pair. `usual` is how the caller's users would read two by two numbers for a flat `start`.
    """
    nest = Nest(start)
    arrays = nest.as_gradient(map(np.asarray, nest.leaves))
    is_flat = isinstance(arrays, np.ndarray) or all(np.ndim(x) == 0 for x in nest.leaves)
    low, high = _box(arrays, bounds, "", usual if is_flat else None)
    if (is_empty := ~(low <= high)).any():
        k, name = is_empty.argmax(), nest.names_at(is_empty)[0] or "start"
        raise ValueError(
            f"the bounds of {name} are ({low[k]}, {high[k]}), between which there is no number. "
            "Write (low, high), with None for no limit."
        )
    return low, high


# Below, `part` is a part of the start, with arrays for its leaves and None for its constants.


def _box(part: Any, bounds: Any, path: str, usual: Reading | None = None) -> Box:
    if bounds is None:
        return _by_sides(part, (None, None), path)
    if hasattr(bounds, "lb") and hasattr(bounds, "ub"):
        sides = [x.item() if np.size(x) == 1 else x for x in map(np.array, (bounds.lb, bounds.ub))]
        return _by_sides(part, sides, path)
    if not (_is_sequence(bounds) and len(bounds) == 2):
        return _by_pairs(part, bounds, path)
    return _either_way(part, bounds, path, usual)


def _either_way(part: Any, bounds: Any, path: str, usual: Reading | None) -> Box:
    """Two items may be the low and high sides, or the pairs of two parameters."""
    boxes, misfits = dict[Reading, Box](), dict[Reading, ValueError]()
    readings: tuple[Reading, ...] = "sides", "pairs"
    for reading, read in zip(readings, (_by_sides, _by_pairs), strict=True):
        try:
            boxes[reading] = read(part, bounds, path)
        except ValueError as misfit:
            misfits[reading] = misfit
    if not boxes:
        has_pairs = all(x is None or (_is_sequence(x) and len(x) == 2) for x in bounds)
        raise misfits["pairs" if has_pairs and _spelling(bounds) != "sides" else "sides"]
    if len(boxes) == 1 or np.array_equal(boxes["sides"], boxes["pairs"]):
        return boxes.popitem()[1]
    if any(isinstance(x, tuple) and any(limit is None for limit in x) for x in bounds):
        return boxes["pairs"]
    meant = {usual, _spelling(bounds) or (None if _is_array(part) else "pairs")} & set(boxes)
    if len(meant) != 1:
        meant = {reading for reading, (low, high) in boxes.items() if np.all(low < high)}
    if len(meant) == 1:
        return next(box for reading, box in boxes.items() if reading in meant)
    raise ValueError(
        f"bounds{path} is ambiguous: {reprlib.repr(bounds)} may be a (low, high) for each of two "
        "parameters, or the lows and then the highs. Write scipy.optimize.Bounds(lows, highs)."
    )


def _spelling(bounds: Any) -> Reading | None:
    """A pair is most often a tuple, and a row of like things a list or an array."""
    has_tuples = any(isinstance(x, tuple) for x in bounds)
    if isinstance(bounds, tuple):
        return None if has_tuples else "sides"
    return "pairs" if has_tuples else None


def _by_sides(part: Any, sides: Any, path: str) -> Box:
    low, high = sides
    return _side(part, low, -np.inf, path), _side(part, high, np.inf, path)


def _side(part: Any, side: Any, no_limit: float, path: str) -> Vector:
    if not _is_array(part):
        is_whole = side is None or isinstance(side, Number) or getattr(side, "ndim", None) == 0
        items = [(x, side, path) for x in _items(part).values()] if is_whole else None
        found = _matched(part, side, path) if items is None else items
        return ravel(_side(x, limit, no_limit, at) for x, limit, at in found)
    try:
        limits = np.asarray(no_limit if side is None else side)
        if limits.dtype.kind == "O":
            limits = np.array(np.where(np.equal(limits, None), no_limit, limits).tolist())  # type: ignore[call-overload]
        limits = np.broadcast_to(limits.squeeze() if part.ndim == 0 else limits, part.shape)
    except ValueError:
        limits = np.array(None)
    if limits.dtype.kind not in ("iufc" if part.dtype.kind == "c" else "iuf"):
        raise ValueError(
            f"bounds{path} has the limit {reprlib.repr(side)}, which does not fit start{path}, of "
            f"shape {part.shape}. A limit is None, a number, or an array of that shape."
        )
    # A real limit holds for both parts of a complex number.
    return ravel([limits]).repeat(2 if part.dtype.kind == "c" != limits.dtype.kind else 1)


def _by_pairs(part: Any, bounds: Any, path: str) -> Box:
    if not _is_array(part):
        boxes = [_box(*found) for found in _matched(part, bounds, path)]
        return ravel(low for low, _ in boxes), ravel(high for _, high in boxes)
    try:
        table = np.array([(None, None) if x is None else x for x in bounds], dtype=object)
        if table.ndim > 1 and table.shape[-1] == 2:
            return _by_sides(part, (table[..., 0], table[..., 1]), path)
    except (TypeError, ValueError):
        pass
    each = f", or one for each element of start{path}, of shape {part.shape}" * (part.ndim > 0)
    raise ValueError(f"bounds{path} is {reprlib.repr(bounds)}, and must be (low, high){each}")


def _matched(part: Any, bounds: Any, path: str) -> list[tuple[Any, Any, str]]:
    """Each item of a branch that has parameters, with its bounds and its path."""
    items, fields = _items(part), getattr(part, "_fields", ())
    if isinstance(bounds, Mapping):
        given = {fields.index(key) if key in fields else key: x for key, x in bounds.items()}
        for key in [key for key in given if key not in items][:1]:
            has = ", ".join(map(repr, fields or items))
            raise ValueError(f"bounds{path} names {key!r}, but start{path} has only {has}")
    elif _is_sequence(bounds) and isinstance(part, tuple | list) and len(bounds) == len(part):
        given = dict(enumerate(bounds))
    elif type(bounds) is type(part) and _items(bounds).keys() == items.keys():
        given = _items(bounds)
    else:
        raise ValueError(
            f"bounds{path} is {described(bounds)}, which does not fit start{path}, "
            f"{described(part)}. Give one (low, high) for all of it, the same structure with a "
            "pair for each item, or a dict of the items that have bounds."
        )
    found = []
    for key, item in items.items():
        step = f"[{key!r}]" if isinstance(part, tuple | list | dict | np.ndarray) else f".{key}"
        if Nest(item).leaves:
            found.append((item, given.get(key), path + step))
        elif item is None and isinstance(bounds, Mapping) and _is_sequence(given.get(key)):
            raise ValueError(
                f"bounds{path}{step} is given, but start{path}{step} is a constant. Only floats "
                "are parameters: write 1.0 for 1."
            )
    return found


def _items(part: Any) -> dict[Any, Any]:
    if isinstance(part, np.ndarray):
        fields = {name: part[name] for name in part.dtype.names or ()}
        return {name: x for name, x in fields.items() if x.dtype.kind in "fcV"}
    return {key: item_of(part, key) for key in (rebuilder(part) or [()])[0]}


def _is_array(part: Any) -> bool:
    return isinstance(part, np.ndarray) and part.dtype.names is None


def _is_sequence(thing: Any) -> bool:
    return type(thing) in (tuple, list) or (isinstance(thing, np.ndarray) and thing.ndim > 0)
