import numpy as np
from table import complex_normal, error_table, integers, normal, row, table

POINT = np.dtype([("x", "f8"), ("y", "f8")])


def writes_through_views(a):
    a.T[0] *= 2
    a.reshape(-1)[1] = a[2, 2] ** 2
    a.ravel()[::5] += 1
    a.T.ravel()[0] = 9
    a.flatten()[0] = 9
    np.flip(a)[0] *= a[0]
    return a


def results_keep_the_layout(a):
    fortran = a.T * 2
    fortran.reshape(-1)[0] = 9
    fortran.T.reshape(-1)[1] = 9
    return fortran, fortran.ravel("K"), fortran.copy().ravel("A"), np.copy(fortran).ravel("A")


def writes_to_parts(z):
    z.real *= z.imag
    z.imag[0] = 2
    z.view(float)[1::2] += 1
    return z


test_rows = table(
    [
        row(
            lambda a: (a.shape, a.ndim, a.size, a.nbytes, a.itemsize, len(a), np.size(a, 1)),
            normal(-2, 3),
        ),
        row(
            lambda a: (a.T, a.mT, a.transpose(1, 0, 2), a.swapaxes(0, -1), np.moveaxis(a, 0, -1)),
            normal(2, -3, 4),
        ),
        row(
            lambda a: (a.squeeze(), a.squeeze(0), np.expand_dims(a, (0, -1)), np.flip(a, 1)),
            normal(1, -3, 1),
        ),
        row(
            lambda a: (a.diagonal(), np.diagonal(a, 1), a.diagonal(-1, 2, 0), a.diagonal(9)),
            normal(-3, 4, 2),
        ),
        row(
            lambda a: (np.broadcast_to(a, (2, len(a), 3)), np.broadcast_to(a[0, 0], 2)),
            normal(-2, 1),
        ),
        row(
            lambda a: (
                (a.reshape(-1), a.reshape(2, -1, 2), a.reshape((4, -1), order="F"), a.ravel()),
                (
                    a.flatten("F"),
                    a.T.ravel("K"),
                    a.ravel("F"),
                    a[:, ::2].reshape(-1),
                    a[0, 0].reshape(1),
                ),
            ),
            normal(-3, 4),
        ),
        row(
            lambda a: (
                a.T.reshape(-1),
                a[:, :2].reshape(2, 2, 2),
                a[::2].ravel(),
                a[:0].reshape(0, 9),
            ),
            normal(4, 3),
        ),
        row(writes_through_views, normal(3, 4)),
        row(results_keep_the_layout, normal(2, 3)),
        row(lambda z, x: (z.real, z.imag, x.real, x.imag, z[0].imag), complex_normal(2), normal(2)),
        row(writes_to_parts, complex_normal(-2)),
        row(lambda a: (a.view(complex), a.view(POINT)["y"], a.view()), normal(-2, 4)),
        row(
            lambda n: (n.view(np.uint8), n.view(np.int64), n[0].view(np.uint32)),
            integers(-9, 9, 4, dtype=np.int32),
        ),
        row(lambda x: x.view(np.int64) >> 52, normal(3)),
        row(
            lambda n: (
                np.packbits(n > 99),
                np.packbits(n & 1, 0, "little"),
                np.unpackbits(n),
                np.unpackbits(n, 1, 27),
            ),
            integers(0, 255, -2, 3, dtype=np.uint8),
        ),
        row(lambda s: (np.squeeze(s), np.transpose(s)), 0.5),
    ]
)

test_errors = error_table(
    [
        row(lambda a: a.reshape(4, -1), normal(6)),
        row(lambda a: a[a > 0].reshape(7), normal(6)),
        row(lambda a: a.squeeze(0), normal(2)),
        row(lambda a: a.swapaxes(0, 1), normal(2)),
        row(lambda a: np.broadcast_to(a, 3), normal(2)),
        row(lambda a: a.T.view(complex), normal(2, 2)),
    ]
)
