import numpy as np
import pytest
from library.table import normal, row, table, uniform
from scipy import ndimage

import plaingrad as pg


def filters(image, weights):
    return (
        ndimage.convolve(image, weights, mode="constant", cval=0.5),
        ndimage.correlate(image, weights, mode="wrap"),
        ndimage.convolve1d(image, weights[:, 0], 0, mode="mirror"),
    )


def named_filters(image):
    return (
        ndimage.gaussian_filter(image, (0, 1.5)),
        ndimage.uniform_filter(image, 2, mode=["nearest", "wrap"]),
        ndimage.laplace(image),
        ndimage.sobel(image, 0, mode="constant", cval=1.0),
    )


test_rows = table(
    [
        row(filters, normal(-3, 4), normal(2, 3)),
        row(named_filters, normal(3, 4)),
        row(lambda x: ndimage.gaussian_filter1d(x, 1, truncate=2), normal(5, dtype=np.float32)),
    ]
)


def test_an_option_that_we_lack_is_named_when_its_derivative_is_needed():
    def blurred(a):
        return ndimage.gaussian_filter(a, 1.0, radius=1).sum()

    assert pg.jit(blurred, mode="native")(np.eye(3)) == blurred(np.eye(3))
    with pytest.raises(pg.NotDifferentiableError, match="radius"):
        pg.grad(blurred, mode="native")(np.eye(3))


def resampled(image, points):
    modes = "constant", "nearest", "wrap", "grid-wrap", "reflect"
    options = [{"order": order, "mode": mode} for order in (1, 3) for mode in modes]
    return [ndimage.map_coordinates(image, points, **each) for each in options]


def by_a_width(image, width):
    blurred = ndimage.gaussian_filter(image, width), ndimage.gaussian_filter1d(image, width, 0, 1)
    ranked = ndimage.maximum_filter(image, 3), ndimage.median_filter(image, (2, 3))
    return (
        blurred,
        ranked,
        ndimage.shift(image, (width, -width), order=1),
        ndimage.center_of_mass(image),
    )


test_more_rows = pytest.mark.slow(
    table(
        [
            row(resampled, normal(14, 15), uniform(-3, 17, 2, 12)),
            row(by_a_width, normal(5, 6), 0.7),
        ]
    )
)


test_an_array_gives_a_setting_for_each_axis = table(
    [
        # The last axis is as long as the array of shifts, which must not broadcast along it.
        row(lambda a, by: ndimage.shift(a, by, order=1), normal(4, 2), np.array([0.3, 0.6])),
        row(lambda a, sigma: ndimage.gaussian_filter(a, sigma), normal(4, 5), np.array([0.3, 0.6])),
    ]
)
