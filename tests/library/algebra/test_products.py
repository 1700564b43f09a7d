import numpy as np
import pytest
from library.table import check, complex_normal, flags, integers, normal, row, table
from numpy import linalg as la

import plaingrad as pg


def layouts(a, b):
    return a @ b, b.T @ a.T, a[::2, 1:] @ b[1:, ::-1], a[:, :1] @ b[:1], a @ b[:, 0], a[0] @ b


def into_outputs(a, b):
    out = np.ones((a.shape[0], 2 * b.shape[1]))
    np.matmul(a, b, out=out[:, ::2])
    out[:, 1::2] += a @ b
    b @= b
    return out


def dots(a, b):
    return np.dot(a, b), a.dot(b[0, :, 0]), np.dot(2.0, a), np.inner(a, a), np.vdot(a, a[::-1])


def chains(a, b, v):
    return la.multi_dot([a, b, a, b]), la.multi_dot([v, a, b, v]), la.multi_dot((a, b, v))


def crosses(a, b):
    return np.cross(a, b), la.cross(b, a[0]), np.cross(a.T, b, axisa=0, axisc=0)


def test_planar_vectors_are_crossed_only_if_numpy_does():
    def planar(a, b):
        return np.cross(a[:, :2], b[:2]), np.cross(a[:, :2], b)

    if np.lib.NumpyVersion(np.__version__) < "2.5.0":
        check(planar, [normal(-4, 3), normal(3)])
    else:
        with pytest.raises(ValueError, match="3-dimensional"):
            pg.jit(planar, mode="native")(np.ones((4, 3)), np.ones(3))


test_rows = table(
    [
        row(layouts, normal(3, 2), normal(2, 3), name="tiny"),
        row(layouts, normal(70, 50), normal(50, 60), name="large"),
        row(lambda a, b: (b.T @ a.T, a[::2, 1:] @ b[1:, ::-1]), normal(-40, -50), normal(-50, -30)),
        row(lambda a, b: (a @ b.T, a.conj().T @ a), complex_normal(40, 50), normal(45, 50)),
        row(lambda a: (a / 8) @ (a.T / 8), normal(40, 50, dtype="f")),
        row(lambda a, b: (a @ b, b[0] @ a.mT[1]), normal(2, 1, 40, 40), normal(3, 40, 40)),
        row(lambda a, b: (a @ b, a @ b[0], b[0] @ a.mT), normal(-2, 4, 5), normal(5, 5)),
        row(lambda a, b: (a @ a.T, b @ b, a @ b), integers(-9, 9, 4, 5), flags(5, 5)),
        row(lambda a, b: a @ b, normal(4, 0), normal(0, 5)),
        row(into_outputs, normal(40, 40), normal(40, 40)),
        row(dots, complex_normal(2, 4), normal(3, 4, 2)),
        row(
            lambda a, b: (np.tensordot(a, b, ([0, 2], [1, 0])), la.tensordot(a, b, axes=1)),
            normal(-2, 3, 4),
            normal(4, -2),
        ),
        row(lambda a, b: (np.outer(a, b), la.outer(b, b)), normal(2, 3), complex_normal(-4)),
        row(
            lambda a, v: (
                np.vecdot(a, v),
                np.matvec(a, v),
                np.vecmat(v, a),
                la.vecdot(a, a, axis=0),
            ),
            complex_normal(2, 10, 10),
            complex_normal(10),
        ),
        row(
            lambda a, b: (np.kron(a, b), np.kron(b[0], a.T), np.kron(2, a)),
            normal(-2, 3),
            normal(2, 2),
        ),
        row(crosses, normal(-4, 3), normal(3)),
        row(chains, normal(4, 6), normal(6, 4), normal(4)),
        row(
            lambda a: (la.trace(a, offset=1), la.diagonal(a), la.matrix_transpose(a)),
            normal(2, 3, 4),
        ),
    ]
)


@pytest.mark.parametrize("function", [np.matmul, np.vecdot, np.cross, np.inner])
def test_lengths_must_agree(function):
    with pytest.raises(ValueError, match=r"mismatch|incompatible|not aligned|3-dimensional"):
        pg.jit(lambda a, b: function(a, b), mode="native")(np.ones(3), np.ones(1))
