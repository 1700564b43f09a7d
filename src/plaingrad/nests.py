"""Parameters in any nest that `grad` takes, as a list of leaves or as one vector."""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from plaingrad.library.tracers import Tracer
from plaingrad.library.values import as_array, is_weak
from plaingrad.placement import place_of
from plaingrad.stage.packing import ends_in_excluded, is_differentiable
from plaingrad.stage.trees import (
    Branch,
    Other,
    Outline,
    item_of,
    laid_open,
    made_anew,
    rebuilder,
    take_apart,
)
from plaingrad.stage.values.instances import is_excluded
from plaingrad.transforms.markers import stop_gradient
from plaingrad.transforms.transformed import held, runs_inside


class Nest:
    """Its leaves are those that a gradient has, or else all that `is_leaf` picks."""

    def __init__(self, thing: Any, *, is_leaf: Callable[[Any], bool] | None = None) -> None:
        self._outline, self.leaves = (
            take_apart(thing, is_leaf)
            if is_leaf
            else take_apart(thing, is_differentiable, ends_in_excluded)
        )

    @property
    def paths(self) -> list[tuple[Any, ...]]:
        """The keys, indices and names of fields that lead to each leaf."""
        return list(_paths(self._outline, ()))

    @property
    def names(self) -> list[str]:
        """Such as `layers.0.weight`. A nest that is one leaf has the empty name."""
        return [".".join(map(str, path)) for path in self.paths]

    def names_at(self, flags: Any) -> list[str]:
        """Of the leaves that have a flag, in a vector like their `ravel`."""
        ends, names = np.cumsum([ravel([leaf]).size for leaf in self.leaves]), self.names
        return [names[k] for k in np.unique(np.searchsorted(ends, np.flatnonzero(flags), "right"))]

    def with_leaves(self, leaves: Iterable[Any]) -> Any:
        """A new nest, which shares all else with this one."""
        return self._outline.build(iter(leaves))

    @property
    def keys(self) -> list[str]:
        """The names, with any that is ambiguous spelled out, as in `['a.b']` and `['a']['b']`.
        Saved files hold these, so they must never change."""
        names = self.names
        counts = Counter([*names, "__metadata__"])  # safetensors keeps that name for itself
        if len(counts) > len(names) and not any(name.startswith("[") for name in names):
            return names
        keys = [
            "".join(f"[{key!r}]" for key in path) if counts[name] > 1 or name[:1] == "[" else name
            for name, path in zip(names, self.paths, strict=True)
        ]
        if len(set(keys)) < len(keys):
            raise ValueError(f"two leaves are both named {Counter(keys).most_common(1)[0][0]}")
        return keys

    def as_gradient(self, leaves: Iterable[Any]) -> Any:
        """A new nest, with None for all else."""
        return self._outline.build(iter(leaves), lambda _: None)

    def leaves_of(self, other: Any, name: str, *, is_prefix: bool = False) -> list[Any]:
        """What `other` has where this nest has leaves. None stands for all below it, and in a
        prefix so does any leaf. Another structure is a TypeError, which calls `other` by `name`."""
        return [leaf for _, leaf in self._outline.align(other, name, is_prefix)]


@runs_inside
def opened(thing: Any, other: Any = None, name: str = "") -> tuple[Any, Any, Any]:
    """For code that may be compiled, and so cannot hold a `Nest`: its leaves by their keys, its
    `leaves_of(other, name)`, and its `with_leaves`."""
    nest = Nest(thing)
    leaves = made_anew(dict(zip(nest.keys, nest.leaves, strict=True)))
    return leaves, tuple(nest.leaves_of(other, name)), held("with_leaves", nest.with_leaves)


@runs_inside
def with_flags(thing: Any, name: str, flag: bool) -> Any:
    """A new nest, in which each boolean of that name is `flag`."""
    nest = Nest(thing, is_leaf=lambda x: isinstance(x, bool | np.bool_))
    pairs = zip(nest.paths, nest.leaves, strict=True)
    return nest.with_leaves([flag if path[-1:] == (name,) else old for path, old in pairs])


def _paths(outline: Outline, path: tuple[Any, ...]) -> Iterator[tuple[Any, ...]]:
    if isinstance(outline, Branch):
        fields = getattr(outline.kind, "_fields", ()) if issubclass(outline.kind, tuple) else ()
        for key, part in zip(fields or outline.parts, outline.parts.values(), strict=True):
            yield from _paths(part, (*path, key))
    elif not isinstance(outline, Other):
        yield path


def ravel(leaves: Iterable[Any]) -> np.ndarray[Any, Any]:
    """One vector of float64, in which a complex number is its two parts side by side."""
    leaves = list(leaves)
    if place := next(filter(None, map(place_of, leaves)), None):
        raise TypeError(f"fitting and sampling run on the host, and a parameter is on {place}")
    parts = [np.ravel(part) for leaf in leaves for part in _fields(np.asarray(leaf))]
    wide = [x.astype(complex).view(float) if x.dtype.kind == "c" else x for x in parts]
    return np.concatenate([np.empty(0), *wide], dtype=float)


@runs_inside
def unravel(vector: Any, like: Any) -> Any:
    """The nest `like`, with new leaves whose `ravel` is `vector`. It can be differentiated."""
    nest, start = Nest(like), 0

    def take(part: Any) -> Any:
        nonlocal start
        is_complex = np.iscomplexobj(part)
        end = start + np.size(part) * (2 if is_complex else 1)
        piece, start = vector[start:end].copy(), end
        return (piece.view(complex) if is_complex else piece).reshape(np.shape(part))

    def like_leaf(leaf: Any) -> Any:
        if is_weak(leaf):
            return take(leaf).item()
        if leaf.dtype.names is None:
            new = take(leaf).astype(leaf.dtype, copy=False)
            return new if hasattr(leaf, "__setitem__") else new[()]
        new = (as_array(leaf) if isinstance(vector, Tracer) else leaf).copy()
        for place, part in zip(_fields(new), _fields(leaf), strict=True):
            place[...] = take(part)
        return new

    return nest.with_leaves([like_leaf(leaf) for leaf in nest.leaves])


def _fields(array: Any) -> list[Any]:
    """The parts of a structured array that hold floats."""
    if array.dtype.names is None:
        return [array]
    parts = [part for name in array.dtype.names for part in _fields(array[name])]
    return [part for part in parts if part.dtype.kind in "fc"]


def stray_integers(thing: Any, path: tuple[Any, ...] = ()) -> Iterator[str]:
    """The names of integers that may be meant as parameters. An object's fields count only if they
    are declared to be floats."""
    items: dict[Any, Any] = {}
    if isinstance(thing, int | np.integer | np.ndarray):
        yield from [".".join(map(str, path))] * (np.asarray(thing).dtype.kind in "iu")
    elif dataclasses.is_dataclass(thing) or hasattr(thing, "_fields"):
        declared = getattr(type(thing), "__annotations__", {})
        floats = [name for name, kind in declared.items() if "float" in str(kind)]
        items = {x: getattr(thing, x, None) for x in floats if not is_excluded(thing, x)}
    elif isinstance(thing, dict | list | tuple):
        items = thing if isinstance(thing, dict) else dict(enumerate(thing))
    for key, item in items.items():
        yield from stray_integers(item, (*path, key))


def is_nest(thing: Any) -> bool:
    return rebuilder(thing) is not None


def search(nest: Any, is_wanted: Callable[[Any], bool]) -> tuple[Any, list[Any]]:
    """Where the wanted things are, and the things. A place is None for the thing itself, or else a
    dict of the keys that lead to any. The nest may contain itself."""
    found, around = [], set()

    def places_in(thing: Any) -> Any:
        if is_wanted(thing):
            found.append(thing)
            return None
        if id(thing) in around or (structure := rebuilder(thing)) is None:
            return {}
        around.add(id(thing))
        places = {key: places_in(item_of(thing, key)) for key in structure[0]}
        around.remove(id(thing))
        return {key: place for key, place in places.items() if place != {}}

    return places_in(nest), found


@runs_inside
def items_at(places: Any, nest: Any) -> tuple[Any, ...]:
    """What the nest has in the places that `search` gave. It can be differentiated."""
    if places is None:
        return (nest,)
    nest = laid_open(nest)
    return tuple(x for key, place in places.items() for x in items_at(place, item_of(nest, key)))


@runs_inside
def placed(items: Iterable[Any], places: Any, nest: Any) -> Any:
    """The nest with these items in the places that `search` gave. Only what leads to them is made
    anew. It can be differentiated, except through a field that is marked `no_derivative`."""
    remaining = iter(items)

    def fill(thing: Any, places: Any, is_constant: bool) -> Any:
        if places is None:
            item = next(remaining)
            return stop_gradient(item) if is_constant and isinstance(item, Tracer) else item
        structure = rebuilder(thing := laid_open(thing))
        if structure is None or not places:
            return thing
        parts = {key: item_of(thing, key) for key in structure[0]}
        for key, place in places.items():
            parts[key] = fill(parts[key], place, is_constant or is_excluded(thing, key))
        make = structure[1]
        return made_anew(make(*parts.values())) if make else tuple(parts.values())

    return fill(nest, places, False)
