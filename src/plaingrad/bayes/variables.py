"""The names and shapes under which ArviZ sees the parameters."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from plaingrad.bayes.space import Array
from plaingrad.extras import require
from plaingrad.nests import Nest

Path = tuple[Any, ...]
Dims = Mapping[str, str | Sequence[str]]
SAMPLE_DIMS = "chain", "draw"


class Variables:
    def __init__(self, start: Any, dims: Dims, coords: Mapping[str, Any]) -> None:
        self._places: dict[str, Array] = {}  # where each one lies in `ravel` of the leaves
        for path, places in _with_lists_whole(_real_parts(Nest(start))):
            name = _name(path)
            if name in self._places or name in SAMPLE_DIMS or "/" in name:
                raise ValueError(
                    f"start has a parameter called {name!r}. ArviZ needs names that differ from "
                    "each other and from 'chain' and 'draw', with no '/' in them."
                )
            self._places[name] = places
        for name in [name for name in dims if name not in self._places][:1]:
            raise ValueError(f"dims names {name!r}, but the variables are {list(self._places)}")
        self._dims = {name: self._dims_of(name, dims.get(name)) for name in self._places}
        self._coords = self._coords_from(coords)

    def _dims_of(self, name: str, given: str | Sequence[str] | None) -> list[str]:
        shape = self._places[name].shape
        if given is None:
            return [f"{name}_dim_{axis}" for axis in range(len(shape))]
        dims = [given] if isinstance(given, str) else list(given)
        if not len(shape) == len(dims) == len(set(dims) - {*self._places, *SAMPLE_DIMS}):
            raise ValueError(
                f"dims[{name!r}] is {given!r}, but {name} has the shape {shape}. Give each axis "
                "a name of its own, which is not that of a variable, 'chain' or 'draw'."
            )
        return dims

    def _coords_from(self, given: Mapping[str, Any]) -> dict[str, Any]:
        coords: dict[str, Any] = {}
        for name, dims in self._dims.items():
            for dim, length in zip(dims, self._places[name].shape, strict=True):
                labels = coords.setdefault(dim, list(given.get(dim, range(length))))
                if len(labels) != length:
                    raise ValueError(
                        f"the dimension {dim!r} has {len(labels)} labels, but {name} has "
                        f"{length} elements along it"
                    )
        return coords

    def label(self, place: int) -> str:
        """Such as `theta[2]`."""
        return next(
            f"{name}{index.tolist() or ''}"
            for name, places in self._places.items()
            for index in np.argwhere(places == place)
        )

    def describe(self, vector: Array) -> str:
        with np.printoptions(threshold=20):
            return ", ".join(f"{name}={vector[places]}" for name, places in self._places.items())

    def dataset(self, draws: Array) -> Any:
        """`draws` has a vector for each chain and draw."""
        variables = {
            name: ([*SAMPLE_DIMS, *self._dims[name]], draws[..., places])
            for name, places in self._places.items()
        }
        counts = dict(zip(SAMPLE_DIMS, map(np.arange, draws.shape), strict=False))
        return require("xarray", "bayes").Dataset(variables, counts | self._coords)


def _name(path: Path) -> str:
    is_named = bool(path) and not isinstance(path[0], int)
    return ".".join(map(str, path if is_named else ("x", *path)))


def _real_parts(nest: Nest) -> Iterator[tuple[Path, Array]]:
    """ArviZ reads only real arrays, so records and complex numbers come apart."""
    taken = 0

    def parts(path: Path, array: Array) -> Iterator[tuple[Path, Array]]:
        nonlocal taken
        for field in array.dtype.names or ():
            yield from parts((*path, field), array[field])
        if array.dtype.kind in "fc":
            ends = [("real",), ("imag",)] if array.dtype.kind == "c" else [()]
            places = taken + np.arange(array.size * len(ends)).reshape(*array.shape, len(ends))
            taken += places.size
            yield from [((*path, *end), places[..., k]) for k, end in enumerate(ends)]

    for path, leaf in zip(nest.paths, nest.leaves, strict=True):
        yield from parts(path, np.asarray(leaf))


def _with_lists_whole(parts: Iterator[tuple[Path, Array]]) -> Iterator[tuple[Path, Array]]:
    """A list of numbers, or of such lists, is one variable, as it would be one array."""
    lists: dict[Path, dict[Path, Array]] = defaultdict(dict)
    for path, places in parts:
        cut = len(path)
        while cut and isinstance(path[cut - 1], int):
            cut -= 1
        lists[path[:cut]][path[cut:]] = places
    for path, items in lists.items():
        shape = [k + 1 for k in max(items)]
        is_full = math.prod(shape) == len(items) and list(items) == list(np.ndindex(*shape))
        if is_full and not any(places.ndim for places in items.values()):
            yield path, np.reshape(list(items.values()), shape)
        else:
            yield from [((*path, *index), places) for index, places in items.items()]
