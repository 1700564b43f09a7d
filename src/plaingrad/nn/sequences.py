"""The layers that mix the steps of a sequence, of shape `(..., steps, features)`."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from plaingrad.nn.activations import sigmoid, softmax
from plaingrad.nn.arguments import Array, Seed, bias_for, given_weight, require_axes, uniform, whole
from plaingrad.nn.layers import Dense, Dropout, affine


@dataclass(init=False, eq=False)
class LSTM:
    """One layer of long short-term memory, as PyTorch's with `batch_first=True`.

    `weight_ih` has the shape `(4 * hidden_size, input_size)`, and `weight_hh` the shape
    `(4 * hidden_size, hidden_size)`. The gates come in the order input, forget, cell, output.
    """

    weight_ih: Array
    weight_hh: Array
    bias_ih: Array
    bias_hh: Array

    def __init__(
        self,
        input_size: int | None = None,
        hidden_size: int | None = None,
        *,
        bias: bool = True,
        weight_ih: Array = None,
        weight_hh: Array = None,
        bias_ih: Array = True,
        bias_hh: Array = True,
        rng: Seed = None,
        dtype: Any = None,
    ) -> None:
        drawn = [None, None]
        if weight_ih is None and weight_hh is None:
            inputs, hidden = whole(input_size, "input_size"), whole(hidden_size, "hidden_size")
            rng = np.random.default_rng(rng)
            weight_ih, weight_hh, *drawn = (
                uniform(rng, (4 * hidden, *rest), hidden, dtype)
                for rest in ([inputs], [hidden], [], [])
            )
        else:
            rows, sizes = "4 * hidden_size", (input_size, hidden_size)
            weight_ih = given_weight(weight_ih, "weight_ih", (rows, "input_size"), dtype, *sizes)
            weight_hh = given_weight(weight_hh, "weight_hh", (rows, "hidden_size"), dtype)
        gates = 4 * weight_hh.shape[1]
        if len(weight_ih) != gates or len(weight_hh) != gates:
            raise ValueError(
                f"weight_ih and weight_hh must each have 4 * hidden_size = {gates} rows, and their "
                f"shapes are {weight_ih.shape} and {weight_hh.shape}"
            )
        self.weight_ih, self.weight_hh, dtype = weight_ih, weight_hh, weight_ih.dtype
        self.bias_ih = bias_for(bias_ih if bias else None, (gates,), dtype, drawn[0], "bias_ih")
        self.bias_hh = bias_for(bias_hh if bias else None, (gates,), dtype, drawn[1], "bias_hh")

    def __call__(
        self, x: Array, state: tuple[Array, Array] | None = None
    ) -> tuple[Array, tuple[Array, Array]]:
        """Gives `outputs, (h, c)`: the hidden state of each step, and the state after the last.
        Each part of a state has the shape `(..., hidden_size)`, and starts by default as zeros."""
        x, size = np.asarray(x), self.weight_hh.shape[1]
        require_axes(self, x, "steps", self.weight_ih.shape[1])
        inputs = affine(np.moveaxis(x, -2, 0), self.weight_ih, self.bias_ih)
        shape = (*x.shape[:-2], size)
        h = c = np.zeros(shape, inputs.dtype)
        if state is not None:
            if not isinstance(state, tuple | list) or len(state) != 2:
                raise TypeError("the state of an LSTM must be a pair (h, c)")
            for part in state:
                if np.shape(part) not in (shape, (size,)):
                    raise ValueError(f"h and c must have the shape {shape}, not {np.shape(part)}")
            h, c = h + state[0], c + state[1]
        outputs = np.empty((len(inputs), *shape), np.result_type(h, c))
        for step in range(len(inputs)):
            gates = inputs[step] + affine(h, self.weight_hh, self.bias_hh)
            enter, forget, cell, leave = (gates[..., k * size : (k + 1) * size] for k in range(4))
            c = sigmoid(forget) * c + sigmoid(enter) * np.tanh(cell)
            h = sigmoid(leave) * np.tanh(c)
            outputs[step] = h
        return np.moveaxis(outputs, 0, -2), (h, c)


@dataclass(init=False, eq=False)
class MultiheadAttention:
    """Scaled dot-product attention in `num_heads` heads, as PyTorch's with `batch_first=True`.

    `in_proj_weight` stacks the weights of the queries, keys and values, in the shape
    `(3 * embed_dim, embed_dim)`. `out_proj` is a `Dense`. `dropout` acts on the attention weights.
    """

    num_heads: int
    in_proj_weight: Array
    in_proj_bias: Array
    out_proj: Dense
    dropout: Dropout | None

    def __init__(
        self,
        embed_dim: int | None = None,
        num_heads: int = 1,
        dropout: float | Dropout | None = 0.0,
        bias: bool = True,
        *,
        in_proj_weight: Array = None,
        in_proj_bias: Array = True,
        out_proj: Dense | None = None,
        rng: Seed = None,
        dtype: Any = None,
    ) -> None:
        if in_proj_weight is None:
            size, rng = whole(embed_dim, "embed_dim"), np.random.default_rng(rng)
            weight = uniform(rng, (3 * size, size), (3 * size + size) / 6, dtype)  # Glorot's rule
            if out_proj is None:
                out_proj = Dense(weight=uniform(rng, (size, size), size, dtype), bias=bias)
        else:
            axes = "3 * embed_dim", "embed_dim"
            weight = given_weight(in_proj_weight, "in_proj_weight", axes, dtype, embed_dim)
        size, self.num_heads = weight.shape[1], whole(num_heads, "num_heads")
        if len(weight) != 3 * size:
            raise ValueError(f"in_proj_weight must have {3 * size} rows, not {len(weight)}")
        if size % num_heads:
            raise ValueError(f"embed_dim {size} does not divide into {num_heads} heads")
        if not callable(out_proj):
            raise TypeError("with in_proj_weight, give out_proj too: Dense(weight=..., bias=...)")
        self.in_proj_weight = weight
        self.in_proj_bias = bias_for(
            in_proj_bias if bias else None, (3 * size,), weight.dtype, name="in_proj_bias"
        )
        self.out_proj = out_proj
        if dropout is not None and not isinstance(dropout, Dropout):
            dropout = Dropout(dropout, rng=rng) if dropout else None
        self.dropout = dropout

    def __call__(
        self,
        query: Array,
        key: Array = None,
        value: Array = None,
        *,
        key_padding_mask: Array = None,
        attn_mask: Array = None,
        is_causal: bool = False,
    ) -> Array:
        """Gives the output alone, shaped like `query`. `key` is by default `query`, and `value`
        is by default `key`.

        A mask is true where attention is *not* allowed, or holds floats to add to the scores.
        `key_padding_mask` has the shape `(..., keys)`. `attn_mask` has `(..., queries, keys)`, or
        with one axis more than `query`, `(..., heads, queries, keys)`. With `is_causal`, query `i`
        sees the keys up to `i`. A query that may see no key attends to nothing.
        """
        key = query if key is None else key
        value = key if value is None else value
        queries, keys, values = (self._heads(x, k) for k, x in enumerate((query, key, value)))
        if keys.shape[-2] != values.shape[-2]:
            raise ValueError(f"there are {keys.shape[-2]} keys and {values.shape[-2]} values")
        scores = queries * (1 / math.sqrt(queries.shape[-1])) @ keys.mT
        if key_padding_mask is not None:
            mask = np.asarray(key_padding_mask)[..., None, None, :]
            scores = _masked(scores, mask, "key_padding_mask", np.shape(key_padding_mask))
        if attn_mask is not None:
            mask = np.atleast_2d(attn_mask)
            mask = mask if mask.ndim == scores.ndim else mask[..., None, :, :]
            scores = _masked(scores, mask, "attn_mask", np.shape(attn_mask))
        if is_causal:
            scores = np.where(np.tri(*scores.shape[-2:], dtype=np.bool_), scores, -np.inf)
        if key_padding_mask is None and attn_mask is None:
            weights = softmax(scores)
        else:
            is_blind = np.all(scores == -np.inf, axis=-1, keepdims=True)
            weights = np.where(is_blind, 0, softmax(np.where(is_blind, 0, scores)))
        weights = weights if self.dropout is None else self.dropout(weights)
        mixed = np.swapaxes(weights @ values, -2, -3)
        return self.out_proj(mixed.reshape(*mixed.shape[:-2], self.in_proj_weight.shape[1]))

    def _heads(self, x: Array, part: int) -> Array:
        """The queries, keys or values, in the shape `(..., heads, steps, features)`."""
        x, size = np.asarray(x), self.in_proj_weight.shape[1]
        require_axes(self, x, "steps", size)
        rows = slice(part * size, (part + 1) * size)
        bias = None if self.in_proj_bias is None else self.in_proj_bias[rows]
        y = affine(x, self.in_proj_weight[rows], bias)
        return np.swapaxes(y.reshape(*y.shape[:-1], self.num_heads, size // self.num_heads), -2, -3)


def _masked(scores: Array, mask: Array, name: str, given_shape: tuple[int, ...]) -> Array:
    if mask.dtype.kind not in "bf":
        raise TypeError(f"{name} must hold booleans (True hides a key) or floats, not {mask.dtype}")
    pairs = zip(mask.shape[::-1], scores.shape[::-1], strict=False)
    if mask.ndim > scores.ndim or any(length not in (1, wanted) for length, wanted in pairs):
        raise ValueError(
            f"{name} of shape {given_shape} does not fit the scores, whose shape "
            f"(..., heads, queries, keys) is {scores.shape}"
        )
    if mask.dtype.kind == "b":
        return np.where(mask, -np.inf, scores)
    return scores + mask.astype(scores.dtype)
