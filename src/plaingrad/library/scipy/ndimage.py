"""Linear filters of images: the image is padded, and then correlated with some weights."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
from scipy import ndimage

from plaingrad import ir, ops
from plaingrad.ir import FLOAT64
from plaingrad.library import views
from plaingrad.library.convolution import convolved
from plaingrad.library.creation import array, asarray
from plaingrad.library.padding import pad
from plaingrad.library.registry import implements, unsupported
from plaingrad.library.tracers import Array, Tracer
from plaingrad.library.values import as_array, axis_of, dtype_of, known_index, require, value_of

PADDINGS = {
    **dict.fromkeys(["reflect", "grid-mirror"], "symmetric"),
    **dict.fromkeys(["constant", "grid-constant"], "constant"),
    **dict.fromkeys(["wrap", "grid-wrap"], "wrap"),
    "nearest": "edge",
    "mirror": "reflect",
}


def _image(input: Any) -> Array:
    image = as_array(input)
    if image.dtype.kind != "f" or not image.ndim:
        raise unsupported("a filter of anything but an array of real floating-point numbers")
    return image


def _filtered(image: Array, kernel: Array, before: list[Any], mode: Any, cval: Any) -> Any:
    """`before` says how far the flipped kernel reaches back along each axis."""
    if not isinstance(mode, str) or mode not in PADDINGS:
        raise unsupported(f"a filter in the mode {mode!r}")
    widths = [(lead, dim - 1 - lead) for lead, dim in zip(before, kernel.shape, strict=True)]
    options = {"constant_values": cval} if PADDINGS[mode] == "constant" else {}
    padded = pad(array(image, FLOAT64, order="C"), widths, PADDINGS[mode], **options)
    # How far a NaN spreads in SciPy depends on the weights, and on how each filter adds them up.
    ops.give_up_unless(value_of(np.isfinite(padded).all()), "a filtered image is not finite")
    starts = [ir.as_dim(dim - 1) for dim in kernel.region.shape]
    spans = list(zip(starts, image.region.shape, strict=True))
    return convolved(padded, kernel, spans).astype(image.dtype, copy=False)


def _slide(
    is_convolution: bool, /, input: Any, weights: Any, *, mode: Any = "reflect", cval: Any = 0.0
) -> Any:
    image = _image(input)
    if dtype_of(weights).kind == "c":
        raise unsupported("a filter with complex weights")
    kernel = asarray(weights, FLOAT64)
    if kernel.ndim != image.ndim:
        raise RuntimeError("the weights must have as many axes as the input")
    for dim in kernel.shape:
        require(dim > 0, RuntimeError, "no filter weights given")
    before = [(dim - is_convolution) // 2 for dim in kernel.shape]
    return _filtered(image, kernel if is_convolution else views.flip(kernel), before, mode, cval)


def _slide_along(
    is_convolution: bool,
    /,
    input: Any,
    weights: Any,
    axis: Any = -1,
    *,
    mode: Any = "reflect",
    cval: Any = 0.0,
) -> Any:
    image, line = _image(input), as_array(weights)
    if line.ndim != 1:
        raise RuntimeError("no filter weights given")
    axis = axis_of(axis, image.ndim)
    kernel = views.rearranged(line, [0 if k == axis else None for k in range(image.ndim)])
    return _slide(is_convolution, image, kernel, mode=mode, cval=cval)


correlate1d = implements(ndimage.correlate1d)(partial(_slide_along, False))
implements(ndimage.convolve1d)(partial(_slide_along, True))
implements(ndimage.correlate)(partial(_slide, False))
implements(ndimage.convolve)(partial(_slide, True))


def _each_axis(setting: Any, image: Array) -> list[Any]:
    if not isinstance(setting, list | tuple):
        return [setting] * image.ndim
    if len(setting) != image.ndim:
        raise RuntimeError("sequence argument must have length equal to input rank")
    return list(setting)


def _constant(number: Any) -> Any:
    if isinstance(number, Tracer):
        raise unsupported(
            "a Gaussian filter whose width is not a constant",
            "Make the weights with NumPy, and call ndimage.correlate1d.",
        )
    return number


@implements(ndimage.gaussian_filter1d)
def gaussian_filter1d(
    input: Any,
    sigma: Any,
    axis: Any = -1,
    *,
    mode: Any = "reflect",
    cval: Any = 0.0,
    truncate: Any = 4.0,
) -> Any:
    radius = int(_constant(truncate) * _constant(sigma) + 0.5)
    bell = np.exp(-0.5 / sigma**2 * np.arange(-radius, radius + 1) ** 2)
    return correlate1d(input, bell / bell.sum(), axis, mode=mode, cval=cval)


@implements(ndimage.gaussian_filter)
def gaussian_filter(
    input: Any, sigma: Any, *, mode: Any = "reflect", cval: Any = 0.0, truncate: Any = 4.0
) -> Any:
    image = array(_image(input), order="C")
    for axis, width in enumerate(_each_axis(sigma, image)):
        if _constant(width) > 1e-15:
            edge = _each_axis(mode, image)[axis]
            image = gaussian_filter1d(image, width, axis, mode=edge, cval=cval, truncate=truncate)
    return image


@implements(ndimage.uniform_filter1d)
def uniform_filter1d(
    input: Any, size: Any, axis: Any = -1, *, mode: Any = "reflect", cval: Any = 0.0
) -> Any:
    count = known_index(size, "the size of a filter")
    if count < 1:
        raise RuntimeError("incorrect filter size")
    return correlate1d(input, np.full(count, 1 / count), axis, mode=mode, cval=cval)


@implements(ndimage.uniform_filter)
def uniform_filter(input: Any, size: Any = 3, *, mode: Any = "reflect", cval: Any = 0.0) -> Any:
    image = array(_image(input), order="C")
    for axis, count in enumerate(_each_axis(size, image)):
        if known_index(count, "the size of a filter") > 1:
            edge = _each_axis(mode, image)[axis]
            image = uniform_filter1d(image, count, axis, mode=edge, cval=cval)
    return image


@implements(ndimage.laplace)
def laplace(input: Any, *, mode: Any = "reflect", cval: Any = 0.0) -> Any:
    edges = enumerate(_each_axis(mode, _image(input)))
    return sum(correlate1d(input, [1, -2, 1], axis, mode=edge, cval=cval) for axis, edge in edges)


@implements(ndimage.sobel)
def sobel(input: Any, axis: Any = -1, *, mode: Any = "reflect", cval: Any = 0.0) -> Any:
    image = _image(input)
    axis, edges = axis_of(axis, image.ndim), _each_axis(mode, image)
    image = correlate1d(image, [-1, 0, 1], axis, mode=edges[axis], cval=cval)
    for other, edge in enumerate(edges):
        if other != axis:
            image = correlate1d(image, [1, 2, 1], other, mode=edge, cval=cval)
    return image
