"""What the layers share: checking their arguments, and drawing their first weights."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = Any  # an ndarray, or what stands for one under a transform
Seed: TypeAlias = int | np.random.Generator | None
Sizes: TypeAlias = int | Sequence[int]


def whole(number: Any, name: str, least: int = 1) -> int:
    if isinstance(number, bool) or not isinstance(number, int | np.integer):
        hint = ". Give an array by its name, as in weight=..." if np.ndim(number) > 1 else ""
        raise TypeError(f"{name} must be an integer, not {type(number).__name__}{hint}")
    if number < least:
        raise ValueError(f"{name} must be at least {least}, not {number}")
    return int(number)


def per_axis(sizes: Any, rank: int, name: str, least: int = 1) -> tuple[int, ...]:
    if not isinstance(sizes, tuple | list):
        return (whole(sizes, name, least),) * rank
    if len(sizes) != rank:
        raise ValueError(f"{name} must be one integer or a tuple of {rank}, not {sizes}")
    return tuple(whole(size, name, least) for size in sizes)


def floats(given: Any, name: str, dtype: Any = None) -> Array:
    """Integers become floats, or they would never be trained."""
    if isinstance(given, np.random.Generator):
        raise TypeError(f"{name} must be an array. Pass a generator by its name: rng=generator")
    array = np.asarray(given, dtype=dtype)
    return array if array.dtype.kind in "fc" else array.astype(np.float32)


def inexact(x: Array) -> Array:
    """Integers, such as an image's bytes, would wrap around."""
    x = np.asarray(x)
    return x if x.dtype.kind in "fc" else x.astype(float)


def given_weight(given: Any, name: str, axes: Sequence[str], dtype: Any, *sizes: Any) -> Array:
    """`sizes` are the arguments that it takes the place of."""
    if any(size is not None for size in sizes):
        raise TypeError(f"give either the layer's sizes or its {name}, and not both")
    weight = floats(given, name, dtype)
    if weight.ndim != len(axes):
        raise ValueError(f"{name} must have the shape ({', '.join(axes)}), not {weight.shape}")
    return weight


def float_type(dtype: Any) -> Any:
    if dtype is not None and np.dtype(dtype) not in (np.float32, np.float64):
        raise TypeError(f"dtype must be float32 or float64, not {np.dtype(dtype)}")
    return np.float32 if dtype is None else dtype


def uniform(rng: np.random.Generator, shape: tuple[int, ...], fan_in: float, dtype: Any) -> Array:
    bound = 1 / math.sqrt(fan_in)
    return rng.uniform(-bound, bound, shape).astype(float_type(dtype))


def bias_for(
    given: Any, shape: tuple[int, ...], dtype: Any, drawn: Array = None, name: str = "bias"
) -> Array:
    """True asks for what was drawn, or else for zeros."""
    if given is None or given is False:
        return None
    if given is True:
        return np.zeros(shape, dtype) if drawn is None else drawn
    bias = floats(given, name)
    if bias.shape != shape:
        raise ValueError(f"{name} must be True, False or of shape {shape}, not {bias.shape}")
    # A list of numbers has no precision of its own.
    return bias.astype(dtype) if isinstance(given, list | tuple) else bias


def require_axes(layer: Any, x: Array, *axes: Any) -> None:
    """Each of the last axes of `x` is given by its length, or by a name if it may have any."""
    fits = x.ndim >= len(axes)
    if fits:
        for length, wanted in zip(x.shape[x.ndim - len(axes) :], axes, strict=True):
            fits = fits and (isinstance(wanted, str) or length == wanted)
    if not fits:
        raise ValueError(
            f"{type(layer).__name__} takes an input of shape "
            f"(..., {', '.join([str(axis) for axis in axes])}), not {x.shape}"
        )


def require_indices(indices: Array, count: int, name: str) -> None:
    """NumPy would count a negative one from the end."""
    if indices.dtype.kind not in "iu":
        raise TypeError(f"each {name} must be an integer, not {indices.dtype}")
    is_outside = (indices < 0) | (indices >= count)
    if np.any(is_outside):
        first = np.ravel(indices)[np.argmax(is_outside)]
        raise IndexError(f"{name} {first} is out of range: it must be from 0 to {count - 1}")
