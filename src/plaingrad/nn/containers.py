"""Layers that are made of other layers."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from plaingrad.nn.arguments import Array

Layer = Callable[..., Any]


def _require_layer(layer: Any, name: str) -> None:
    if isinstance(layer, type):
        raise TypeError(f"{name} is the class {layer.__name__}. Make a layer of it by calling it.")
    if not callable(layer):
        raise TypeError(f"{name} must be a layer or a function, not {type(layer).__name__}")


@dataclass(init=False, eq=False)
class Chain:
    """Calls each of its `layers` on the result of the one before. Any function is a layer.

    `Chain(a, b)` and `Chain([a, b])` are the same. An index gives a layer, and a slice a chain.
    """

    layers: tuple[Layer, ...]

    def __init__(self, *each: Any, layers: Iterable[Layer] = ()) -> None:
        is_listed = len(each) == 1 and isinstance(each[0], list | tuple)
        self.layers = (*(each[0] if is_listed else each), *layers)
        for k, layer in enumerate(self.layers):
            _require_layer(layer, f"item {k} of the Chain")

    def __call__(self, x: Any) -> Any:
        for layer in self.layers:
            x = layer(x)
        return x

    def __getitem__(self, key: int | slice) -> Any:
        if not isinstance(key, slice):
            return self.layers[key]
        part = Chain()
        part.layers = self.layers[key]  # unchecked, since a gradient has None for each function
        return part

    def __iter__(self) -> Iterator[Layer]:
        return iter(self.layers)

    def __len__(self) -> int:
        return len(self.layers)


@dataclass(eq=False)
class DeepSet:
    """`rho(reduce(phi(member) for member in set))`, which no order of the members changes.

    `phi` gets all members at once, and must give `(..., members, features)`. `reduce` is "sum",
    "mean" or "max". Without `rho`, the result is the pooled features.
    """

    phi: Layer
    rho: Layer | None = None
    reduce: Literal["sum", "mean", "max"] = "sum"

    def __post_init__(self) -> None:
        _require_layer(self.phi, "phi")
        if self.rho is not None:
            _require_layer(self.rho, "rho")
        if self.reduce not in ("sum", "mean", "max"):
            raise ValueError(f"reduce must be 'sum', 'mean' or 'max', not {self.reduce!r}")

    def __call__(self, sets: Array, mask: Array = None) -> Array:
        """`mask`, of shape `(..., members)`, is true for the members and false for the padding.
        An empty set pools to zeros."""
        features = self.phi(sets)
        if features.ndim < 2:
            raise ValueError(
                f"phi must give the shape (..., members, features), not {features.shape}"
            )
        if mask is not None:
            mask = np.asarray(mask) != 0
            if mask.shape != features.shape[:-1]:
                raise ValueError(
                    f"mask must have the shape (..., members), which is {features.shape[:-1]}, "
                    f"not {mask.shape}"
                )
        pooled = self._pool(features, np.ones(features.shape[:-1], bool) if mask is None else mask)
        return pooled if self.rho is None else self.rho(pooled)

    def _pool(self, features: Array, mask: Array) -> Array:
        is_member = mask[..., None]
        if self.reduce == "max":
            largest = np.where(is_member, features, -np.inf).max(axis=-2, initial=-np.inf)
            return np.where(is_member.any(axis=-2), largest, 0)
        total = np.where(is_member, features, 0).sum(axis=-2)
        if self.reduce == "sum":
            return total
        return total / np.maximum(is_member.sum(axis=-2), 1).astype(total.dtype)
