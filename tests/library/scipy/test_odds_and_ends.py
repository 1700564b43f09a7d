import numpy as np
import pytest
from scipy import fftpack, integrate, linalg, signal, sparse, spatial
from scipy.sparse.linalg import splu
from table import normal, row, table, uniform

MATRIX = sparse.csc_array(np.eye(10)[::-1] * 3 + np.eye(10, k=1) + np.eye(10, k=-4))
FACTORS = splu(MATRIX)


def older_transforms(x):
    inverses = fftpack.idct(x), fftpack.idst(x, 1), fftpack.idct(x, norm="ortho")
    return fftpack.fft(x), fftpack.dct(x), fftpack.ifft2(x.reshape(2, 5)), inverses


def stationary(rates):
    return linalg.null_space((rates - np.diag(rates.sum(1))).T) ** 2


def neighbours(points):
    tree = spatial.cKDTree(points, boxsize=1.0)
    return tree.query(points[:5] / 2, k=3), spatial.KDTree(points).query(points[:5] / 2)


def running_totals(y, gaps):
    uneven = integrate.cumulative_simpson(y, x=gaps.cumsum(), initial=y[0])
    return uneven, integrate.cumulative_simpson(y[1:], dx=0.1)


test_rows = table(
    [
        row(lambda x: (np.emath.sqrt(x), np.emath.log(x * x)), normal(10)),
        row(lambda x: (FACTORS.solve(x), MATRIX.nnz), normal(10)),
    ]
)

test_more_rows = pytest.mark.slow(
    table(
        [
            row(older_transforms, normal(10)),
            row(stationary, uniform(1, 2, 4, 4)),
            row(neighbours, uniform(0, 1, 10, 2)),
            row(running_totals, normal(12), uniform(1, 2, 12)),
            row(lambda a: linalg.lstsq(a, a[:, 0] ** 2)[:2], normal(3, 4)),
            row(lambda a: signal.cont2discrete((a, a[:, :1], a, a), a[0, 0])[:2], normal(4, 4)),
        ]
    )
)
