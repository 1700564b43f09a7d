import numpy as np
from library.table import complex_normal, error_table, normal, row, table


def writes_through_views(a):
    a.T[0] *= 2
    a.reshape(-1)[1] = a[2, 2] ** 2
    a.ravel()[::5] += 1
    a.T.ravel()[0] = 9
    a.flatten()[0] = 9
    np.flip(a)[0] *= a[0]
    return a


def writes_to_parts(z):
    z.real *= z.imag
    z.imag[0] = 2
    z.view(float)[1::2] += 1
    return z


test_rows = table(
    [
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
        row(writes_through_views, normal(3, 4)),
        row(lambda z, x: (z.real, z.imag, x.real, x.imag, z[0].imag), complex_normal(2), normal(2)),
        row(writes_to_parts, complex_normal(-2)),
        row(lambda s: (np.squeeze(s), np.transpose(s)), 0.5),
    ]
)

test_errors = error_table(
    [
        row(lambda a: a.squeeze(0), normal(2)),
        row(lambda a: a.swapaxes(0, 1), normal(2)),
        row(lambda a: np.broadcast_to(a, 3), normal(2)),
    ]
)
