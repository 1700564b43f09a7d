"""Losses. Each takes a `reduction`: "mean", "sum", or "none" for one loss an item."""

from __future__ import annotations

from typing import Literal

import numpy as np

from plaingrad.nn.activations import log_sigmoid, log_softmax
from plaingrad.nn.arguments import Array, inexact, require_indices

Reduction = Literal["mean", "sum", "none"]


def mse_loss(input: Array, target: Array, *, reduction: Reduction = "mean") -> Array:
    """The squared error. The two must have one shape."""
    input, target = _alike(input, target)
    return _reduced(_squared(input - target), reduction)


def l1_loss(input: Array, target: Array, *, reduction: Reduction = "mean") -> Array:
    """The absolute error. The two must have one shape."""
    input, target = _alike(input, target)
    return _reduced(np.abs(input - target), reduction)


def huber_loss(
    input: Array, target: Array, *, delta: float = 1.0, reduction: Reduction = "mean"
) -> Array:
    """Half the squared error up to an error of `delta`, and a straight line beyond."""
    if not delta > 0:
        raise ValueError(f"delta must be positive, not {delta}")
    input, target = _alike(input, target)
    error = input - target
    size = np.abs(error)
    losses = np.where(size < delta, 0.5 * _squared(error), delta * (size - 0.5 * delta))
    return _reduced(losses, reduction)


def binary_cross_entropy_with_logits(
    input: Array, target: Array, *, pos_weight: Array = None, reduction: Reduction = "mean"
) -> Array:
    """The cross-entropy of `sigmoid(input)` against `target`, which lies from 0 to 1.

    `pos_weight` multiplies the loss of the positive class, and broadcasts against `target`.
    """
    input, target = _alike(input, target)
    _require_probabilities(target)
    positive = target if pos_weight is None else target * np.asarray(pos_weight, target.dtype)
    losses = _times(positive, -log_sigmoid(input)) + _times(1 - target, -log_sigmoid(-input))
    return _reduced(losses, reduction)


def cross_entropy(
    input: Array,
    target: Array,
    *,
    weight: Array = None,
    ignore_index: int | None = None,
    label_smoothing: float = 0.0,
    reduction: Reduction = "mean",
) -> Array:
    """The cross-entropy of `softmax(input)`, whose *last* axis is the classes.

    `target` is integer labels of shape `input.shape[:-1]`, or probabilities shaped like `input`.
    A label that is negative or too large is an `IndexError`, unless it is `ignore_index`: then it
    does not count. `weight` has a factor for each class, which weights the mean over labels too.
    `label_smoothing` is the share of each target that is spread evenly over the classes.
    """
    return nll_loss(
        log_softmax(input),
        target,
        weight=weight,
        ignore_index=ignore_index,
        label_smoothing=label_smoothing,
        reduction=reduction,
    )


def nll_loss(
    input: Array,
    target: Array,
    *,
    weight: Array = None,
    ignore_index: int | None = None,
    label_smoothing: float = 0.0,
    reduction: Reduction = "mean",
) -> Array:
    """`cross_entropy` for an `input` that is already the logarithms of probabilities."""
    input, target = np.asarray(input), np.asarray(target)
    if input.ndim == 0 or input.dtype.kind != "f":
        raise ValueError("input must be floats of the shape (..., classes)")
    if not 0 <= label_smoothing <= 1:
        raise ValueError(f"label_smoothing must be from 0 to 1, not {label_smoothing}")
    classes = input.shape[-1]
    weight = np.ones(classes, input.dtype) if weight is None else np.asarray(weight, input.dtype)
    if weight.shape != (classes,):
        raise ValueError(f"weight must have the shape ({classes},), not {weight.shape}")
    if target.dtype.kind == "f" and target.ndim == input.ndim and target.shape == input.shape:
        if ignore_index is not None:
            raise ValueError("ignore_index needs integer labels, and target holds probabilities")
        _require_probabilities(target)
        shares = target.astype(input.dtype) * (1 - label_smoothing) + label_smoothing / classes
        return _reduced(_times(shares * weight, -input).sum(axis=-1), reduction)
    if target.shape != input.shape[:-1]:
        raise ValueError(
            f"the classes are the last axis of an input of shape {input.shape}, so target must be "
            f"integer labels of shape {input.shape[:-1]} or floats shaped like the input, not "
            f"{target.dtype} of shape {target.shape}"
        )
    counts = np.ones(target.shape, bool) if ignore_index is None else target != ignore_index
    labels = np.where(counts, target, np.zeros_like(target))
    require_indices(labels, classes, "label")
    weights = np.where(counts, weight[labels], 0)
    losses = _times(weights, -np.take_along_axis(input, labels[..., None], axis=-1)[..., 0])
    if label_smoothing > 0:
        spread = np.where(counts, _times(weight, -input).mean(axis=-1), 0)
        losses = (1 - label_smoothing) * losses + label_smoothing * spread
    return losses.sum() / weights.sum() if reduction == "mean" else _reduced(losses, reduction)


def _alike(input: Array, target: Array) -> tuple[Array, Array]:
    """Broadcasting `(n, 1)` against `(n,)` would compare every item with every other."""
    input, target = inexact(input), np.asarray(target)
    if input.shape != target.shape:
        raise ValueError(
            f"input has the shape {input.shape} and target has {target.shape}: they must be equal"
        )
    return input, target if target.dtype.kind in "fc" else target.astype(input.dtype)


def _squared(error: Array) -> Array:
    """With `abs`, the second derivative at 0 would be lost."""
    return error.real**2 + error.imag**2 if np.iscomplexobj(error) else error * error


def _require_probabilities(target: Array) -> None:
    if np.any((target < 0) | (target > 1)):
        raise ValueError(
            f"target must lie from 0 to 1, and it goes from {target.min()} to {target.max()}"
        )


def _times(share: Array, loss: Array) -> Array:
    """A class that is impossible costs nothing, as long as it has no share."""
    return share * np.where((share == 0) & (loss == np.inf), 0, loss)


def _reduced(losses: Array, reduction: Reduction) -> Array:
    if reduction == "mean":
        return np.mean(losses)
    if reduction == "sum":
        return np.sum(losses)
    if reduction == "none":
        return losses
    raise ValueError(f"reduction must be 'mean', 'sum' or 'none', not {reduction!r}")
