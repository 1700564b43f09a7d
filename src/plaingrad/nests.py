"""Parameters in any nest that `grad` takes, as a list of leaves or as one vector."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from plaingrad.library.tracers import Tracer
from plaingrad.library.values import as_array, is_weak
from plaingrad.stage.packing import ends_in_excluded, is_differentiable
from plaingrad.stage.trees import Branch, Other, Outline, take_apart
from plaingrad.transforms.transformed import runs_inside


class Nest:
    """Its leaves are those that a gradient has, or else every array and float in it."""

    def __init__(self, thing: Any, *, with_constants: bool = False) -> None:
        self._outline, self.leaves = (
            take_apart(thing, _is_array_or_float)
            if with_constants
            else take_apart(thing, is_differentiable, ends_in_excluded)
        )

    @property
    def names(self) -> list[str]:
        """Such as `layers.0.weight`. A nest that is one leaf has the empty name."""
        return [".".join(map(str, path)) for path in _paths(self._outline, ())]

    def with_leaves(self, leaves: Iterable[Any]) -> Any:
        """A new nest, which shares all else with this one."""
        return self._outline.build(iter(leaves))

    def as_gradient(self, leaves: Iterable[Any]) -> Any:
        """A new nest, with None for all else."""
        return self._outline.build(iter(leaves), lambda _: None)

    def leaves_of(self, other: Any, name: str, *, is_prefix: bool = False) -> list[Any]:
        """What `other` has where this nest has leaves. None stands for all below it, and in a
        prefix so does any leaf. Another structure is a TypeError, which calls `other` by `name`."""
        return [leaf for _, leaf in self._outline.align(other, name, is_prefix)]


def _is_array_or_float(thing: Any) -> bool:
    return isinstance(thing, np.ndarray | np.inexact | float | complex)


def _paths(outline: Outline, path: tuple[Any, ...]) -> Iterator[tuple[Any, ...]]:
    if isinstance(outline, Branch):
        for key, part in outline.parts.items():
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
