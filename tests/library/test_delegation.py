import numpy as np
import pytest
from library.table import normal, row, table
from numpy.testing import assert_allclose
from scipy import signal

import plaingrad as pg


def heights_of_peaks(x):
    places, properties = signal.find_peaks(x, height=-1.0)
    return x[places], properties["peak_heights"] > 0


test_rows = table([row(heights_of_peaks, normal(-12))])


@pytest.mark.parametrize("mode", ["native", "eager"])
def test_an_unknown_derivative_is_an_error_only_if_it_is_needed(mode):
    def f(x, weight):
        places, properties = signal.find_peaks(x, height=0)
        return x[places].sum() + weight * properties["peak_heights"].sum()

    slope, x = pg.grad(f, mode=mode), np.array([0.0, 2.0, 1.0, 3.0, 0.0])
    assert_allclose(slope(x, 0.0), [0, 1, 0, 1, 0])
    with pytest.raises(pg.NotDifferentiableError, match=r"(?s)find_peaks.*test_delegation"):
        slope(x, 1.0)
