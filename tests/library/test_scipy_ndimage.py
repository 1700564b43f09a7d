import numpy as np
from scipy import ndimage
from table import normal, refusal_table, row, table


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

test_refusals = refusal_table(
    [
        (lambda a: ndimage.gaussian_filter(a, a[0, 0]), "width"),
        (lambda a: ndimage.gaussian_filter(a, 1, order=1), "order"),
    ]
)
