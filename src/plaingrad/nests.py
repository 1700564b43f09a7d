"""Parameters in any nest that `grad` takes, as a list of leaves or as one vector."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from plaingrad.library.tracers import Tracer
from plaingrad.library.values import as_array, is_weak
from plaingrad.stage.packing import ends_in_excluded, is_differentiable
from plaingrad.stage.trees import Branch, Other, Outline, made_anew, take_apart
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
