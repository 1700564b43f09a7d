"""Activations, with PyTorch's slope at each kink. None overflows, and each passes a NaN on."""

from __future__ import annotations

import math
from typing import Literal

import numpy as np
from scipy import special

from plaingrad.nn.arguments import Array, inexact
from plaingrad.transforms.markers import stop_gradient


def relu(x: Array) -> Array:
    """`max(x, 0)`, with slope 0 at 0."""
    return np.where(np.less_equal(x, 0), 0, x)


def leaky_relu(x: Array, negative_slope: float = 0.01) -> Array:
    """`x` where it is positive, and `negative_slope * x` elsewhere."""
    return np.where(np.greater(x, 0), x, np.multiply(x, negative_slope))


def elu(x: Array, alpha: float = 1.0) -> Array:
    """`x` where it is positive, and `alpha * (exp(x) - 1)` elsewhere."""
    is_positive = np.greater(x, 0)
    return np.where(is_positive, x, alpha * np.expm1(np.where(is_positive, 0, x)))


def gelu(x: Array, approximate: Literal["none", "tanh"] = "none") -> Array:
    """`x` times the normal distribution function of `x`.

    With `approximate="tanh"`, it is the usual approximation by `tanh`.
    """
    x = np.asarray(x)
    if approximate == "none":
        return 0.5 * x * (1 + special.erf(x * math.sqrt(0.5)))
    if approximate == "tanh":
        return 0.5 * x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))
    raise ValueError(f"approximate must be 'none' or 'tanh', not {approximate!r}")


def sigmoid(x: Array) -> Array:
    """`1 / (1 + exp(-x))`."""
    return special.expit(x)


def log_sigmoid(x: Array) -> Array:
    """`log(sigmoid(x))`."""
    return special.log_expit(x)


def silu(x: Array) -> Array:
    """`x * sigmoid(x)`, which is also called swish."""
    return x * special.expit(x)


def softplus(x: Array) -> Array:
    """`log(1 + exp(x))`."""
    return np.logaddexp(x, 0)


def tanh(x: Array) -> Array:
    """`np.tanh`."""
    return np.tanh(x)


def softmax(x: Array, axis: int = -1) -> Array:
    """`exp(x)`, scaled to sum to 1 along `axis`."""
    powers = np.exp(_shifted(x, axis))
    return powers * (1 / powers.sum(axis, keepdims=True))


def log_softmax(x: Array, axis: int = -1) -> Array:
    """`log(softmax(x, axis))`."""
    shifted = _shifted(x, axis)
    return shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))


def _shifted(x: Array, axis: int) -> Array:
    """The shift cancels, so its derivative is not needed."""
    x = inexact(x)
    return x - stop_gradient(np.max(x, axis, keepdims=True))
