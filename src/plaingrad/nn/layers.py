"""The layers that treat each item of a batch as a vector, or as an index."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from plaingrad.nn.arguments import (
    Array,
    Seed,
    Sizes,
    bias_for,
    float_type,
    floats,
    given_weight,
    require_axes,
    require_indices,
    uniform,
    whole,
)
from plaingrad.transforms.markers import no_derivative, stop_gradient


def affine(x: Array, weight: Array, bias: Array) -> Array:
    """All leading axes become one, so that there is one large product and not many small ones."""
    y = x.reshape(-1, x.shape[-1]) @ weight.T
    return (y if bias is None else y + bias).reshape(*x.shape[:-1], len(weight))


@dataclass(init=False, eq=False)
class Dense:
    """`x @ weight.T + bias`, from `(..., in_features)` to `(..., out_features)`.

    It is PyTorch's `Linear`: `weight` has the shape `(out_features, in_features)`.
    """

    weight: Array
    bias: Array

    def __init__(
        self,
        in_features: int | None = None,
        out_features: int | None = None,
        bias: bool | Array = True,
        *,
        weight: Array = None,
        rng: Seed = None,
        dtype: Any = None,
    ) -> None:
        drawn = None
        if weight is None:
            inputs, outputs = whole(in_features, "in_features"), whole(out_features, "out_features")
            rng = np.random.default_rng(rng)
            weight = uniform(rng, (outputs, inputs), inputs, dtype)
            drawn = uniform(rng, (outputs,), inputs, dtype)
        else:
            axes = "out_features", "in_features"
            weight = given_weight(weight, "weight", axes, dtype, in_features, out_features)
        self.weight, self.bias = weight, bias_for(bias, (len(weight),), weight.dtype, drawn)

    def __call__(self, x: Array) -> Array:
        x = np.asarray(x)
        require_axes(self, x, self.weight.shape[1])
        return affine(x, self.weight, self.bias)


@dataclass(init=False, eq=False)
class Embedding:
    """Looks up rows of `weight`: integers of shape `(...)` give `(..., embedding_dim)`.

    An index that is negative or too large is an `IndexError`. The row `padding_idx` starts as
    zeros, and gets no gradient.
    """

    weight: Array
    padding_idx: int | None

    def __init__(
        self,
        num_embeddings: int | None = None,
        embedding_dim: int | None = None,
        padding_idx: int | None = None,
        *,
        weight: Array = None,
        rng: Seed = None,
        dtype: Any = None,
    ) -> None:
        if weight is None:
            shape = whole(num_embeddings, "num_embeddings"), whole(embedding_dim, "embedding_dim")
            self.weight = np.random.default_rng(rng).normal(size=shape).astype(float_type(dtype))
        else:
            axes = "num_embeddings", "embedding_dim"
            self.weight = given_weight(weight, "weight", axes, dtype, num_embeddings, embedding_dim)
        if padding_idx is not None:
            count = len(self.weight)
            if whole(padding_idx, "padding_idx", -count) >= count:
                raise ValueError(f"padding_idx must be less than {count}, not {padding_idx}")
            padding_idx = int(padding_idx) % count
            if weight is None:
                self.weight[padding_idx] = 0
        self.padding_idx = padding_idx

    def __call__(self, indices: Array) -> Array:
        indices = np.asarray(indices)
        require_indices(indices, len(self.weight), "index")
        rows = np.take(self.weight, indices, axis=0)
        if self.padding_idx is None:
            return rows
        return np.where(indices[..., None] == self.padding_idx, stop_gradient(rows), rows)


@dataclass(init=False, eq=False)
class LayerNorm:
    """Gives the last axes, of `normalized_shape`, a mean of 0 and a variance of 1. It then
    multiplies by `weight` and adds `bias`, which start as ones and zeros."""

    weight: Array
    bias: Array
    eps: float = no_derivative()

    def __init__(
        self,
        normalized_shape: Sizes | None = None,
        eps: float = 1e-5,
        *,
        bias: bool | Array = True,
        weight: Array = None,
        dtype: Any = None,
    ) -> None:
        if weight is None:
            is_many = isinstance(normalized_shape, tuple | list)
            sizes: Any = normalized_shape if is_many else [normalized_shape]
            weight = np.ones([whole(x, "normalized_shape") for x in sizes], float_type(dtype))
        elif normalized_shape is not None:
            raise TypeError("give either the layer's sizes or its weight, and not both")
        self.weight = floats(weight, "weight", dtype)
        if self.weight.ndim == 0:
            raise ValueError("LayerNorm needs at least one axis to normalise")
        if not eps >= 0:
            raise ValueError(f"eps must be at least 0, not {eps}")
        self.bias, self.eps = bias_for(bias, self.weight.shape, self.weight.dtype), float(eps)

    def __call__(self, x: Array) -> Array:
        x, axes = np.asarray(x), tuple(range(-self.weight.ndim, 0))
        require_axes(self, x, *self.weight.shape)
        centred = x - x.mean(axes, keepdims=True)
        scale = 1 / np.sqrt(np.mean(centred * centred, axes, keepdims=True) + self.eps)
        y = centred * scale * self.weight
        return y if self.bias is None else y + self.bias


@dataclass(init=False, eq=False)
class Dropout:
    """While `training`, it zeroes each element with probability `p`, and scales up the others.

    It keeps a generator, which advances with each call, under a transform too. `eval_mode` turns
    off every dropout in a model.
    """

    p: float = no_derivative()
    rng: np.random.Generator = no_derivative()
    training: bool = True

    def __init__(self, p: float = 0.5, *, rng: Seed = None, training: bool = True) -> None:
        if not 0 <= p <= 1:
            raise ValueError(f"p is a probability, from 0 to 1, not {p}")
        self.p, self.rng, self.training = float(p), np.random.default_rng(rng), training

    def __call__(self, x: Array) -> Array:
        x = np.asarray(x)
        if not self.training:
            return x
        is_kept = self.rng.random(x.shape, dtype=np.float32) >= self.p
        return np.where(is_kept, x * (1 / (1 - self.p) if self.p < 1 else 0.0), 0)


@dataclass(eq=False)
class Flatten:
    """Merges the axes from `start_dim` to `end_dim` into one.

    By default, as in PyTorch, it keeps one batch axis. `Flatten(-3)` flattens an image's channels,
    height and width under any number of batch axes, as a `DeepSet` needs.
    """

    start_dim: int = 1
    end_dim: int = -1

    def __call__(self, x: Array) -> Array:
        x = np.asarray(x)
        first, last = (dim + x.ndim if dim < 0 else dim for dim in (self.start_dim, self.end_dim))
        if not 0 <= first <= last < x.ndim:
            raise ValueError(
                f"Flatten cannot merge the axes from {self.start_dim} to {self.end_dim} of an "
                f"input of shape {x.shape}"
            )
        before, merged, after = x.shape[:first], x.shape[first : last + 1], x.shape[last + 1 :]
        return x.reshape(*before, math.prod(merged), *after)
