"""Limits on a gradient. Each takes any nest, and leaves it as it was.

Only compiled code touches the leaves, wherever they live.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from plaingrad.nests import opened
from plaingrad.optim.leaves import like, on_reals, parts_of
from plaingrad.transforms.jit import jit


def grad_norm(gradient: Any, norm_type: float = 2.0) -> float:
    """The norm of all leaves together, as one vector. `norm_type` may be `np.inf`."""
    if not norm_type > 0:
        raise ValueError(f"norm_type must be positive, not {norm_type}")
    total = 0.0
    for leaf in opened(gradient)[0].values():
        total = _with_leaf(total, leaf, float(norm_type))
    return float(total if norm_type == math.inf else np.float64(total) ** (1 / norm_type))


@jit
def _with_leaf(total: Any, leaf: Any, norm_type: float) -> float:
    for part in parts_of(leaf):
        # The squares of a gradient that has exploded would overflow in float32.
        sizes = np.abs(part).astype(float, copy=False)
        if norm_type == math.inf:
            total = np.maximum(total, np.max(sizes, initial=0.0))
        elif norm_type == 2:
            total += np.sum(sizes * sizes)
        else:
            total += np.sum(sizes**norm_type)
    return float(total)


def clip_grad_norm(gradient: Any, max_norm: float, norm_type: float = 2.0) -> Any:
    """The gradient, scaled down if need be so that its `grad_norm` is at most `max_norm`.

    As in PyTorch, the factor is `max_norm / (norm + 1e-6)`, and one NaN makes all of it NaN.
    """
    if not max_norm >= 0:
        raise ValueError(f"max_norm must be at least 0, not {max_norm}")
    factor = float(np.minimum(max_norm / (grad_norm(gradient, norm_type) + 1e-6), 1.0))
    return _changed(gradient, factor, math.inf)


def clip_grad_value(gradient: Any, clip_value: float) -> Any:
    """The gradient with each element, and each part of a complex one, within `±clip_value`."""
    if not clip_value >= 0:
        raise ValueError(f"clip_value must be at least 0, not {clip_value}")
    return _changed(gradient, 1.0, float(clip_value))


def _changed(gradient: Any, factor: float, limit: float) -> Any:
    leaves, _, with_leaves = opened(gradient)
    return with_leaves([_changed_leaf(leaf, factor, limit) for leaf in leaves.values()])


@jit
def _changed_leaf(leaf: Any, factor: float, limit: float) -> Any:
    (new,) = on_reals(lambda x, _: [np.clip(x * factor, -limit, limit)], [np.asarray(leaf)] * 2)
    return like(leaf, new)
