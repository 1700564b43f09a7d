import numpy as np
import pytest
from library.table import complex_normal, integers, normal, row, table
from numpy import linalg as la
from numpy.testing import assert_allclose

import plaingrad as pg


def definite(a):
    """Its two triangles differ, and each stands for a positive definite matrix."""
    return a + 9 * np.eye(a.shape[-1], dtype=a.dtype)


def everything(a, b):
    factors = la.cholesky(definite(a)), la.cholesky(definite(a), upper=True)
    return la.solve(a, b), la.inv(a), la.det(a), la.slogdet(a), factors


def in_a_loop(steps, state):
    for step in steps:
        state = la.solve(definite(step), state) * la.det(step) + la.cholesky(definite(step))[-1]
    return state


test_rows = table(
    [
        row(everything, normal(1, 1), normal(1), name="one"),
        row(everything, normal(3, 3), normal(3, 2), name="small"),
        row(everything, complex_normal(2, 2), normal(2), name="small complex"),
        row(everything, normal(-5, -5), normal(-5), name="run-time"),
        row(everything, complex_normal(2, 3, 3), normal(4, 1, 3, 2), name="batched complex"),
        row(everything, normal(5, 5, dtype="f"), normal(5, dtype="f"), name="single"),
        row(everything, normal(0, 0), normal(0), name="empty"),
        row(lambda a, b: (la.solve(a.T, b), la.det(a)), normal(4, 4), normal(4)),
        row(lambda a: (la.inv(a), la.det(a)), np.array([[0, 2], [3, 1]])),
        row(lambda a: (la.slogdet(a), la.det(a)), np.outer([1, 2, 4], [0, 1, 2.0]), gradient=False),
        row(in_a_loop, normal(-3, 5, 5), normal(5)),
        row(lambda a: [la.matrix_power(a, n) for n in (0, 1, 5, -2)], normal(2, 3, 3)),
        row(lambda a: la.matrix_power(a, 3), integers(-3, 3, 3, 3)),
        row(
            lambda a, b: (la.tensorsolve(a.T, b.T), la.tensorsolve(a, b, (0,)), la.tensorinv(a, 1)),
            normal(6, 2, 3),
            normal(2, 3),
        ),
    ]
)


@pytest.mark.parametrize("side", [2, 3, 5])
def test_the_slope_of_a_singular_determinant_is_the_cofactors(side):
    slope = pg.grad(lambda a: la.det(a), mode="native")
    zero_column, twin_columns, twin_rows = np.random.default_rng(0).normal(size=(3, side, side))
    zero_column[:, 0], twin_columns[:, 1], twin_rows[0] = 0, twin_columns[:, 0], twin_rows[1]
    for a in zero_column, twin_columns, twin_rows:
        cofactors = [
            (-1) ** (i + j) * la.det(np.delete(np.delete(a, i, 0), j, 1))
            for i, j in np.ndindex(a.shape)
        ]
        assert_allclose(slope(a).ravel(), cofactors, atol=1e-12)


@pytest.mark.parametrize("side", [2, 5])
@pytest.mark.parametrize("function", [la.inv, la.cholesky])
def test_failure_is_raised_even_if_the_result_is_unused(function, side):
    def probe(a):
        function(a)
        return a.sum()

    with pytest.raises(la.LinAlgError):
        pg.grad(probe, mode="native")(np.ones((side, side)))


def test_a_discarded_matrix_of_nan_does_not_spoil_the_gradient():
    a = np.stack([2 * np.eye(2), np.full((2, 2), np.nan)])
    slope = pg.grad(lambda a: la.inv(a)[0].sum() + la.det(a)[0], mode="native")(a)
    assert_allclose(slope, [2 * np.eye(2) - 0.25, np.zeros((2, 2))])


def test_shapes_are_checked():
    solve = pg.jit(lambda a, b: la.solve(a, b), mode="native")
    with pytest.raises(la.LinAlgError, match="square"):
        solve(np.ones((2, 3)), np.ones(2))
    with pytest.raises(ValueError, match="mismatch"):
        solve(np.eye(2), np.ones(3))
