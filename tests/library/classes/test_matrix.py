import numpy as np
import pytest
from library.table import normal, row, table

import plaingrad as pg

pytestmark = pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")

STEP = np.array([[1, 0.1], [0, 1.0]]).view(np.matrix)


def filtered(a, x):
    p, state = np.matrix(a), np.asmatrix(x).T
    p = STEP * p * STEP.T + np.eye(2)
    gain = p[:, 0] * (p[0, 0] + 3) ** -1
    state += np.linalg.inv(p) ** 2 * gain
    p[:, 1] += gain
    wholes = np.bmat([[p, state]]), np.exp(p).sum(1), np.multiply(p, p.I), a * p, np.vstack([p, a])
    return [whole.A for whole in wholes], np.asarray(2 * state).ravel(), np.linalg.det(p)


test_rows = table([row(filtered, normal(2, 2), normal(2))])


def test_a_matrix_is_not_a_variable():
    with pytest.raises(pg.CannotCompileError, match="matrix"):
        pg.grad(lambda a: (a * a).sum(), mode="native")(STEP)
