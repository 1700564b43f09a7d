import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist, squareform
from table import normal, row, table, uniform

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
    with pytest.raises(pg.CannotCompileError, match="'hamming'"):
        pg.jit(lambda a: pdist(a, "hamming"), mode="native")(np.eye(3))
