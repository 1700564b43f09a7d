"""Layers that slide a window over the last one or two axes: convolution and pooling."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from plaingrad.nn.arguments import (
    Array,
    Seed,
    Sizes,
    bias_for,
    given_weight,
    inexact,
    per_axis,
    require_axes,
    uniform,
    whole,
)

AXES = {1: ("length",), 2: ("height", "width")}


def _windows(
    x: Array,
    first: int,
    kernel: Sequence[int],
    stride: Sequence[int],
    padding: Sequence[int] | str,
    dilation: Sequence[int],
    fill: float = 0,
) -> Array:
    """Slides along the axes from `first` on. The window's own axes come last."""
    axes = tuple(range(first, first + len(kernel)))
    spans = tuple((size - 1) * gap + 1 for size, gap in zip(kernel, dilation, strict=True))
    margins = [(0, 0)] * x.ndim
    for k, (axis, span) in enumerate(zip(axes, spans, strict=True)):
        same = (span - 1) // 2, span // 2
        margins[axis] = same if isinstance(padding, str) else (padding[k], padding[k])
        if x.shape[axis] + sum(margins[axis]) < span:
            raise ValueError(
                f"a window that spans {span} does not fit the input's {AXES[len(kernel)][k]} of "
                f"{x.shape[axis]} with a padding of {sum(margins[axis])} in all"
            )
    if any(after for _, after in margins):
        x = np.pad(x, margins, constant_values=fill)
    places, taps = ([slice(None, None, step) for step in steps] for steps in (stride, dilation))
    windows: Array = sliding_window_view(x, spans, axes)
    return windows[*[slice(None)] * first, *places, ..., *taps]


@dataclass(init=False, eq=False)
class _Conv:
    rank: ClassVar[int]
    weight: Array
    bias: Array
    stride: tuple[int, ...]
    padding: tuple[int, ...] | str
    dilation: tuple[int, ...]
    groups: int

    def __init__(
        self,
        in_channels: int | None = None,
        out_channels: int | None = None,
        kernel_size: Sizes | None = None,
        stride: Sizes = 1,
        padding: Sizes | str = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        bias: bool | Array = True,
        *,
        weight: Array = None,
        rng: Seed = None,
        dtype: Any = None,
    ) -> None:
        groups, drawn = whole(groups, "groups"), None
        if weight is None:
            inputs, outputs = whole(in_channels, "in_channels"), whole(out_channels, "out_channels")
            if inputs % groups:
                raise ValueError(f"{inputs} input channels do not divide into {groups} groups")
            shape = (outputs, inputs // groups, *per_axis(kernel_size, self.rank, "kernel_size"))
            rng, fan_in = np.random.default_rng(rng), math.prod(shape[1:])
            weight = uniform(rng, shape, fan_in, dtype)
            drawn = uniform(rng, (outputs,), fan_in, dtype)
        else:
            axes = ("out_channels", "in_channels / groups", *AXES[self.rank])
            sizes = in_channels, out_channels, kernel_size
            weight = given_weight(weight, "weight", axes, dtype, *sizes)
        if len(weight) % groups:
            raise ValueError(f"{len(weight)} output channels do not divide into {groups} groups")
        if not isinstance(padding, str) or padding == "valid":
            padding = per_axis(0 if padding == "valid" else padding, self.rank, "padding", 0)
        elif padding != "same":
            raise ValueError(f"padding must be integers, 'same' or 'valid', not {padding!r}")
        self.weight, self.bias = weight, bias_for(bias, (len(weight),), weight.dtype, drawn)
        self.stride, self.padding = per_axis(stride, self.rank, "stride"), padding
        self.dilation, self.groups = per_axis(dilation, self.rank, "dilation"), groups
        if padding == "same" and max(self.stride) > 1:
            raise ValueError("padding='same' needs a stride of 1. Give the padding as a number.")

    def __call__(self, x: Array) -> Array:
        # One product of matrices, in which each window is a row.
        x, rank, groups = np.asarray(x), self.rank, self.groups
        outputs, inputs, *kernel = self.weight.shape
        require_axes(self, x, inputs * groups, *AXES[rank])
        batch = x.shape[: -rank - 1]
        # With the channels last, a row is made of a few runs of memory.
        x = np.moveaxis(x.reshape(math.prod(batch), groups, inputs, *x.shape[-rank:]), 2, -1)
        windows = _windows(x, 2, kernel, self.stride, self.padding, self.dilation)
        places, width = windows.shape[2 : 2 + rank], inputs * math.prod(kernel)
        rows = np.moveaxis(windows, (1, 2 + rank), (0, -1)).reshape(groups, -1, width)
        filters = np.moveaxis(self.weight, 1, -1).reshape(groups, outputs // groups, width)
        y = np.moveaxis(rows @ filters.mT, 0, 1).reshape(*batch, *places, outputs)
        return np.moveaxis(y if self.bias is None else y + self.bias, -1, -rank - 1)


class Conv1d(_Conv):
    """Takes `(..., in_channels, length)` to `(..., out_channels, new_length)`, by correlation.

    `weight` has the shape `(out_channels, in_channels / groups, kernel_size)`. `padding` is the
    number of zeros at each end, or "same" to keep the length, or "valid" for none.
    """

    rank = 1


class Conv2d(_Conv):
    """Takes `(..., in_channels, height, width)` to `(..., out_channels, new_height, new_width)`.

    `weight` has the shape `(out_channels, in_channels / groups, *kernel_size)`. `kernel_size`,
    `stride`, `padding` and `dilation` are each an integer or a pair. `padding` may also be "same"
    to keep the size, or "valid" for none.
    """

    rank = 2


@dataclass(eq=False)
class _Pool:
    rank: ClassVar[int]
    kernel_size: Any
    stride: Any = None
    padding: Any = 0

    def __post_init__(self) -> None:
        self.kernel_size = per_axis(self.kernel_size, self.rank, "kernel_size")
        stride = self.kernel_size if self.stride is None else self.stride
        self.stride = per_axis(stride, self.rank, "stride")
        self.padding = per_axis(self.padding, self.rank, "padding", 0)
        if any(2 * x > size for x, size in zip(self.padding, self.kernel_size, strict=True)):
            raise ValueError(
                f"padding {self.padding} must be at most half of kernel_size {self.kernel_size}"
            )

    def _windows(self, x: Array, fill: float) -> Array:
        x, rank = inexact(x), self.rank
        require_axes(self, x, *AXES[rank])
        dense = (1,) * rank
        return _windows(x, x.ndim - rank, self.kernel_size, self.stride, self.padding, dense, fill)


class _MaxPool(_Pool):
    def __call__(self, x: Array) -> Array:
        windows, axes = self._windows(x, -np.inf), tuple(range(-self.rank, 0))
        # np.max would share the gradient among equal elements, where PyTorch takes the first.
        count = math.prod(self.kernel_size)
        order = np.arange(count, dtype=np.int32).reshape(self.kernel_size)
        is_largest = (windows == windows.max(axes, keepdims=True)) | np.isnan(windows)
        first = np.where(is_largest, order, count).min(axes, keepdims=True)
        return np.where(order == first, windows, 0).sum(axes)


class _AvgPool(_Pool):
    def __call__(self, x: Array) -> Array:
        return self._windows(x, 0).mean(tuple(range(-self.rank, 0)))


class MaxPool1d(_MaxPool):
    """The largest of each window along the last axis. `stride` is by default `kernel_size`.

    Of equal elements, the first gets the gradient.
    """

    rank = 1


class MaxPool2d(_MaxPool):
    """The largest of each window over the last two axes. `stride` is by default `kernel_size`.

    Of equal elements, the first gets the gradient.
    """

    rank = 2


class AvgPool1d(_AvgPool):
    """The mean of each window along the last axis. `stride` is by default `kernel_size`.

    The zeros of the padding count.
    """

    rank = 1


class AvgPool2d(_AvgPool):
    """The mean of each window over the last two axes. `stride` is by default `kernel_size`.

    The zeros of the padding count.
    """

    rank = 2
