"""`scipy.ndimage`: linear filters, interpolation by splines, and filters by rank."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
from scipy import ndimage

from plaingrad import ir, ops
from plaingrad.ir import FLOAT64
from plaingrad.library.arrays import views
from plaingrad.library.arrays.creation import array, asarray, zeros
from plaingrad.library.arrays.inquiries import is_sequence
from plaingrad.library.arrays.padding import pad
from plaingrad.library.arrays.ranges import arange
from plaingrad.library.delegation import implements_or_delegates
from plaingrad.library.elementwise.ufuncs import choose
from plaingrad.library.numerics.convolution import convolved
from plaingrad.library.registry import implements, unsupported
from plaingrad.library.tracers import Array, Tracer
from plaingrad.library.values import (
    as_array,
    axis_of,
    cast,
    dtype_of,
    integer,
    known_index,
    require,
    value_of,
)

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


correlate1d = implements_or_delegates(ndimage.correlate1d)(partial(_slide_along, False))
implements_or_delegates(ndimage.convolve1d)(partial(_slide_along, True))
implements_or_delegates(ndimage.correlate)(partial(_slide, False))
implements_or_delegates(ndimage.convolve)(partial(_slide, True))


def _each_axis(setting: Any, image: Array) -> list[Any]:
    if not is_sequence(setting):
        return [setting] * image.ndim
    if len(setting) != image.ndim:
        raise RuntimeError("sequence argument must have length equal to input rank")
    return list(setting)


def _bell(sigma: Any, order: int, truncate: Any) -> Any:
    """A derivative of the Gaussian, which is a Hermite polynomial times it."""
    reach = truncate * sigma + 0.5
    radius = integer(cast(value_of(reach), ir.INT64))
    x = arange(-radius, radius + 1) / sigma
    bell, near, far = np.exp(-0.5 * x * x), 1, 0
    for k in range(order):
        near, far = x * near - k * far, near
    return bell / bell.sum() * near / sigma**order


@implements_or_delegates(ndimage.gaussian_filter1d)
def gaussian_filter1d(
    input: Any,
    sigma: Any,
    axis: Any = -1,
    order: Any = 0,
    *,
    mode: Any = "reflect",
    cval: Any = 0.0,
    truncate: Any = 4.0,
) -> Any:
    weights = _bell(sigma, known_index(order, "the order of a derivative"), truncate)
    return correlate1d(input, weights, axis, mode=mode, cval=cval)


@implements_or_delegates(ndimage.gaussian_filter)
def gaussian_filter(
    input: Any,
    sigma: Any,
    order: Any = 0,
    *,
    mode: Any = "reflect",
    cval: Any = 0.0,
    truncate: Any = 4.0,
) -> Any:
    image = array(_image(input), order="C")
    settings = zip(*[_each_axis(each, image) for each in (sigma, order, mode)], strict=True)
    for axis, (width, count, edge) in enumerate(settings):
        if isinstance(width, Tracer):
            ops.give_up_unless(value_of(width > 1e-15), "a Gaussian filter has no width")
        elif width <= 1e-15:
            continue
        options = {"mode": edge, "cval": cval, "truncate": truncate}
        image = gaussian_filter1d(image, width, axis, count, **options)
    return image


@implements_or_delegates(ndimage.uniform_filter1d)
def uniform_filter1d(
    input: Any, size: Any, axis: Any = -1, *, mode: Any = "reflect", cval: Any = 0.0
) -> Any:
    count = known_index(size, "the size of a filter")
    if count < 1:
        raise RuntimeError("incorrect filter size")
    return correlate1d(input, np.full(count, 1 / count), axis, mode=mode, cval=cval)


@implements_or_delegates(ndimage.uniform_filter)
def uniform_filter(input: Any, size: Any = 3, *, mode: Any = "reflect", cval: Any = 0.0) -> Any:
    image = array(_image(input), order="C")
    for axis, count in enumerate(_each_axis(size, image)):
        if known_index(count, "the size of a filter") > 1:
            edge = _each_axis(mode, image)[axis]
            image = uniform_filter1d(image, count, axis, mode=edge, cval=cval)
    return image


@implements_or_delegates(ndimage.laplace)
def laplace(input: Any, *, mode: Any = "reflect", cval: Any = 0.0) -> Any:
    edges = enumerate(_each_axis(mode, _image(input)))
    return sum(correlate1d(input, [1, -2, 1], axis, mode=edge, cval=cval) for axis, edge in edges)


@implements_or_delegates(ndimage.sobel)
def sobel(input: Any, axis: Any = -1, *, mode: Any = "reflect", cval: Any = 0.0) -> Any:
    image = _image(input)
    axis, edges = axis_of(axis, image.ndim), _each_axis(mode, image)
    image = correlate1d(image, [-1, 0, 1], axis, mode=edges[axis], cval=cval)
    for other, edge in enumerate(edges):
        if other != axis:
            image = correlate1d(image, [1, 2, 1], other, mode=edge, cval=cval)
    return image


def _folded(index: Any, length: Any, mode: str) -> Any:
    if mode == "grid-wrap":
        return index % length
    if mode in ("nearest", "grid-constant"):
        return np.clip(index, 0, length - 1)
    repeats_edge = mode in ("reflect", "grid-mirror")
    period = np.maximum(2 * length - 2 * (not repeats_edge), 1)
    return np.minimum(index % period, period - repeats_edge - index % period)


def _spline_coefficients(image: Any, mode: str) -> Any:
    """Of the cubic B-splines that pass through the samples."""
    for axis, length in enumerate(image.shape):
        places, system = arange(length), zeros((length, length))
        for offset, weight in (-1, 1 / 6), (0, 4 / 6), (1, 1 / 6):
            system[places, _folded(places + offset, length, mode)] += weight
        lines = views.moveaxis(image, axis, 0)
        solved = np.linalg.solve(system, lines.reshape(length, -1)).reshape(lines.shape)
        image = views.moveaxis(solved, 0, axis)
    return image


@implements_or_delegates(ndimage.map_coordinates)
def map_coordinates(
    input: Any, coordinates: Any, *, order: Any = 3, mode: str = "constant", cval: Any = 0.0
) -> Any:
    image, points = _image(input), asarray(coordinates, FLOAT64)
    degree, modes = known_index(order, "the order of a spline"), ("constant", "mirror", "wrap")
    if degree not in (0, 1, 3) or mode not in (*modes, "grid-wrap", "nearest", "reflect"):
        raise unsupported(f"map_coordinates of order {degree} in the mode {mode!r}")
    fits = points.ndim > 1 and points.shape[0] == image.ndim
    require(fits, RuntimeError, "invalid shape for coordinate array")
    table, margin = asarray(image, FLOAT64), 12 * (degree == 3 and mode == "nearest")
    if degree == 3:
        edge = "mirror" if mode in modes else "reflect" if margin else mode
        table = _spline_coefficients(pad(table, margin, "edge") if margin else table, edge)
    weights, index, is_inside = array(1.0), [], array(True)
    for axis, length in enumerate(table.shape):
        x = points[axis] + margin
        is_within = (x >= 0) & (x <= length - 1)
        is_inside = is_inside & is_within
        x = choose(is_within, x, x % (length - 1)) if mode == "wrap" else x
        # The taps of each axis get an axis of their own, before those of the points.
        taps = arange(degree + 1)[(..., *[None] * (axis + x.ndim))] - degree // 2
        places = np.floor(x + 0.5 * (degree == 0)).astype(int) + taps
        gap = choose(taps > 0, places - x, x - places)
        cubic = choose(abs(taps - 0.5) < 1, 4 - 3 * gap * gap * (2 - gap), (2 - gap) ** 3) / 6
        weights = weights * (cubic if degree == 3 else 1 - gap * degree)
        index.append(_folded(places, length, "mirror" if mode in modes else mode))
    found = (table[tuple(index)] * weights).sum(tuple(range(image.ndim)))
    return asarray(choose(is_inside, found, cval) if mode == "constant" else found, image.dtype)


@implements_or_delegates(ndimage.shift)
def shift(input: Any, shift: Any, **options: Any) -> Any:
    image = _image(input)
    places = zip(
        np.meshgrid(*map(arange, image.shape), indexing="ij"), _each_axis(shift, image), strict=True
    )
    return map_coordinates(image, [place - by for place, by in places], **options)


@implements(ndimage.center_of_mass)
def center_of_mass(input: Any) -> tuple[Any, ...]:
    image = as_array(input)
    places = np.meshgrid(*map(arange, image.shape), indexing="ij")
    return tuple((image * place).sum() / image.sum() for place in places)


def _of_windows(reduce: Any, /, input: Any, size: Any, *, mode: str = "reflect") -> Any:
    image = _image(input)
    if mode not in ("reflect", "nearest", "mirror", "wrap"):
        raise unsupported(f"this filter in the mode {mode!r}")
    index = []
    for axis, (length, width) in enumerate(zip(image.shape, _each_axis(size, image), strict=True)):
        places = arange(length) + (arange(width) - width // 2)[:, None]
        places = places.reshape((width, *[1] * (2 * axis), length, *[1] * (image.ndim - 1 - axis)))
        index.append(_folded(places, length, "grid-wrap" if mode == "wrap" else mode))
    return reduce(image[tuple(index)].reshape((-1, *image.shape)))


implements_or_delegates(ndimage.maximum_filter)(partial(_of_windows, lambda x: x.max(0)))
implements_or_delegates(ndimage.minimum_filter)(partial(_of_windows, lambda x: x.min(0)))
implements_or_delegates(ndimage.median_filter)(
    partial(_of_windows, lambda x: np.sort(x, 0)[x.shape[0] // 2].copy())
)
