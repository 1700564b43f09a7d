"""Arguments that Python, NumPy or SciPy rejects, though our formulas could give a number."""

import itertools

import numpy as np
import pytest
from scipy import linalg, signal, stats

import plaingrad as pg

inner = np.vectorize(lambda u, v: (u * v).sum(), signature="(n),(n)->()")

MISTAKES = [
    (lambda a: sum(itertools.islice(a, -1)), ValueError),
    (lambda a: sum(itertools.islice(a, -2, None)), ValueError),
    (lambda a: sum(itertools.islice(a, 0, 3, 0)), ValueError),
    (lambda a: min(a[0], a[1], default=0), TypeError),
    (lambda a: np.random.default_rng(0).uniform(a[1], a[0]), ValueError),
    (lambda a: inner(a, a[:1]), ValueError),
    (lambda a: signal.welch(a, window=np.ones(2), nperseg=3)[1].sum(), ValueError),
    (lambda a: linalg.polar(a.reshape(2, 2), "Left")[0].sum(), ValueError),
    (lambda a: stats.median_abs_deviation(a, scale="wide"), ValueError),
]


@pytest.mark.parametrize(("function", "error"), MISTAKES)
def test_it_raises_as_in_python(function, error):
    for each in function, pg.grad(function, mode="native"), pg.grad(function, mode="eager"):
        with pytest.raises(error) as caught:
            each(np.arange(4.0))
        assert not isinstance(caught.value, pg.Error)
