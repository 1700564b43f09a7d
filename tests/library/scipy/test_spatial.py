import numpy as np
import pytest
import scipy
from library.table import check, normal, row, table, uniform
from scipy import spatial
from scipy.spatial.distance import cdist, pdist, squareform
from scipy.spatial.transform import Rotation

import plaingrad as pg

METRICS = "sqeuclidean", "cityblock", "chebyshev", "cosine", "correlation"

test_rows = table(
    [
        row(lambda a, b: (cdist(a, b), cdist(a, a)), normal(-2, 3), normal(4, 3)),
        row(lambda a, b: [cdist(a, b, metric) for metric in METRICS], normal(2, 3), normal(4, 3)),
        row(lambda a, w: pdist(a, "minkowski", p=3, w=w), normal(4, 3), uniform(1, 2, 3)),
        row(lambda a: (squareform(pdist(a)), squareform(cdist(a, a))), normal(-2, 2)),
    ]
)


def test_an_unknown_metric_is_refused_by_name():
    with pytest.raises(pg.NotDifferentiableError, match="'hamming'"):
        pg.grad(lambda a: pdist(a, "hamming").sum(), mode="native")(np.eye(3))


TILT = Rotation.from_rotvec([0.1, 0.2, 0.3])


def composed(v):
    turns = Rotation.from_euler("zyx", v[:6].reshape(2, 3))
    whole = Rotation.from_rotvec(v[:3]) * turns.inv() * TILT * Rotation.from_euler("X", v[0], True)
    forms = whole.as_quat(), whole.as_matrix(), whole.as_rotvec(), whole.as_euler("xyz")
    return forms, whole.apply(v[:3]), whole[0].apply(v[:9].reshape(3, 3), inverse=True)


def converted(v):
    turn = Rotation.from_quat(v)
    again = Rotation.from_matrix(turn.as_matrix() + 0.01 * np.diag(v[:3]))
    return turn.as_euler("ZXZ", degrees=True), turn.magnitude(), again.as_quat()


@pytest.mark.skipif(np.lib.NumpyVersion(scipy.__version__) < "1.17.0", reason="TILT is opaque")
def test_no_rotation():
    check(lambda v: (Rotation.from_rotvec(v) * TILT).apply([1, 2, 3]), [np.zeros(3)])


test_rotations = pytest.mark.slow(table([row(composed, normal(10)), row(converted, normal(4))]))


def neighbours(points):
    tree = spatial.cKDTree(points, boxsize=1.0)
    return tree.query(points[:5] / 2, k=3), spatial.KDTree(points).query(points[:5] / 2)


test_trees = pytest.mark.slow(table([row(neighbours, uniform(0, 1, 10, 2))]))
