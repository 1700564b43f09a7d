"""A function at a point, as real arrays whose entries can be moved."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from plaingrad.stage.trees import item_of, rebuilder

NDArray = np.ndarray[Any, Any]
NUMBERS = (float, complex, np.inexact)
Builder = Callable[[list[NDArray]], Any]


@dataclass
class Part:
    """A real array within a leaf: all of it, one field, or one half of complex numbers."""

    leaf: int
    name: str
    suffix: str
    view: Callable[[NDArray], NDArray]
    values: NDArray
    slopes: NDArray

    def index(self, place: int) -> tuple[int, ...]:
        return tuple(map(int, np.unravel_index(place, self.values.shape)))

    def name_of(self, place: int) -> str:
        index = ", ".join(map(str, self.index(place)))
        return f"{self.name}[{index}]{self.suffix}" if index else self.name + self.suffix


@dataclass
class Point:
    """The arguments of a call, with the gradient of those that are differentiated."""

    arguments: list[Builder] = field(default_factory=list)
    leaves: list[NDArray] = field(default_factory=list)
    parts: list[Part] = field(default_factory=list)
    opaque: list[str] = field(default_factory=list)  # what has a gradient, and cannot be moved

    @staticmethod
    def of(function: Any, args: Sequence[Any], gradients: dict[int, Any]) -> Point:
        point = Point()
        for k, name in enumerate(argument_names(function, len(args))):
            point.arguments.append(point._add(args[k], gradients.get(k), name))
        return point

    @property
    def epsilon(self) -> float:
        found = [float(np.finfo(part.values.dtype).eps) for part in self.parts]
        return max(found, default=float(np.finfo(float).eps))

    def copies(self) -> list[NDArray]:
        return [leaf.copy("K") for leaf in self.leaves]

    def doubles(self) -> list[NDArray]:
        return [leaf.astype(_doubled(leaf.dtype)) for leaf in self.leaves]

    def args(self, leaves: list[NDArray]) -> list[Any]:
        """Each leaf is a variable of its own, as it is to the gradient."""
        return [build(leaves) for build in self.arguments]

    def _add(self, thing: Any, slope: Any, name: str) -> Builder:
        if slope is None:
            return lambda leaves: thing
        if isinstance(thing, (*NUMBERS, np.ndarray)):
            return self._add_leaf(thing, slope, name)
        if hasattr(thing, "nnz") and isinstance(getattr(thing, "data", None), np.ndarray):
            data = self._add_leaf(thing.data, slope.data, f"{name}.data")
            return lambda leaves: _with_data(thing, data(leaves))
        if (structure := rebuilder(thing)) is None:
            self.opaque.append(name)
            return lambda leaves: thing
        keys, make = structure
        items = [
            self._add(item_of(thing, key), item_of(slope, key), name + _step(thing, key))
            for key in keys
        ]
        build = make or (lambda *parts: parts)
        return lambda leaves: build(*[item(leaves) for item in items])

    def _add_leaf(self, thing: Any, slope: Any, name: str) -> Builder:
        number, leaf = len(self.leaves), np.array(thing)
        self.leaves.append(leaf)
        for own, suffix, view in _real_views(leaf.dtype, name, lambda x: x):
            self.parts.append(Part(number, own, suffix, view, view(leaf), view(np.array(slope))))
        if isinstance(thing, np.ndarray):
            return lambda leaves: leaves[number]
        is_numpy = isinstance(thing, np.generic)
        return lambda leaves: leaves[number][()] if is_numpy else leaves[number].item()


def argument_names(function: Any, count: int) -> list[str]:
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        parameters = []
    names = [x.name for x in parameters if x.kind in (x.POSITIONAL_ONLY, x.POSITIONAL_OR_KEYWORD)]
    rest = next((x.name for x in parameters if x.kind is x.VAR_POSITIONAL), "args")
    return [*names[:count], *(f"{rest}[{k}]" for k in range(count - len(names)))]


def first_non_finite(thing: Any, name: str) -> Iterator[tuple[str, Any]]:
    """The first such entry of each leaf of a nest, with its name."""
    if isinstance(thing, (*NUMBERS, np.ndarray)):
        array = np.asarray(thing)
        if array.dtype.kind in "fc" and (places := np.argwhere(~np.isfinite(array))).shape[0]:
            index = tuple(map(int, places[0]))
            yield name + (str(list(index)) if index else ""), array[index]
    elif structure := rebuilder(thing):
        for key in structure[0]:
            yield from first_non_finite(item_of(thing, key), name + _step(thing, key))


def _step(container: Any, key: Any) -> str:
    if isinstance(container, tuple) and hasattr(container, "_fields"):
        return f".{container._fields[key]}"
    return f"[{key!r}]" if isinstance(container, tuple | list | dict) else f".{key}"


def _real_views(
    dtype: Any, name: str, view: Callable[[NDArray], NDArray]
) -> Iterator[tuple[str, str, Callable[[NDArray], NDArray]]]:
    for key in dtype.names or ():
        inner = lambda x, key=key: view(x)[key]  # noqa: E731
        yield from _real_views(dtype[key].base, f"{name}[{key!r}]", inner)
    if dtype.kind == "c":
        yield name, ".real", lambda x: view(x).real
        yield name, ".imag", lambda x: view(x).imag
    elif dtype.kind == "f":
        yield name, "", view


def _doubled(dtype: Any) -> Any:
    if dtype.names:
        return np.dtype([(x, _doubled(dtype[x].base), dtype[x].shape) for x in dtype.names])
    return np.promote_types(dtype, float) if dtype.kind in "fc" else dtype


def _with_data(matrix: Any, data: NDArray) -> Any:
    twin = matrix.copy()
    twin.data = data
    return twin


@dataclass
class Problem:
    point: Point
    plain: Callable[[list[Any]], Any]  # the value for these arguments, always from the same state
    value: float
    epsilon: float

    def moved(self, part: Part, places: NDArray, distances: NDArray) -> float:
        leaves = self.point.copies()
        part.view(leaves[part.leaf]).flat[places] += distances
        try:
            return float(self.plain(self.point.args(leaves)))
        except Exception:  # outside the domain, in whatever way the function says so
            return math.nan
