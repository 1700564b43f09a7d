import numpy as np
import pytest
from library.table import complex_normal, flags, integers, normal, row, table

import plaingrad as pg


def sums(*subscripts):
    return lambda *operands: [np.einsum(each, *operands) for each in subscripts]


def written_through(a):
    np.einsum("ii->i", a)[:] *= a[0]
    return a


def with_options(a, b):
    out = np.zeros((3, 3))
    np.einsum("ij,jk->ki", a, b, out=out)
    listed = np.einsum(a, [0, 1], b, [1, ...], [..., 0], optimize=True), np.einsum(a, [30, 2])
    return out, listed, np.einsum("ij,->j", a, 2.0, dtype=complex, order="C")


def keeps_numpy_layout(a, b):
    found = np.einsum("ij,jk->ki", a, b), np.einsum("ij,jk", a, b), np.einsum("ij,ji->ij", a, b)
    return [x.ravel("K") for x in found]


test_rows = table(
    [
        row(
            sums("iij->ij", "iij", "iii", "ijk->", "kji", "i...->...", "...ii"), normal(-3, -3, -3)
        ),
        row(
            sums("ij,jk", "ij,jk->ki", "ij,kl", "ij,jk->j", "ij,jk->kji"),
            normal(-3, 4),
            normal(4, -2),
        ),
        row(
            sums("bhqd,bhkd->bhqk", "abcd,abed->ce", "abcd,aefd->fbec", "...cd,...ed"),
            normal(2, 3, 40, 32),
            normal(2, 3, 36, 32),
        ),
        row(sums("...ij,...j->...i", "aij,bj->abi"), complex_normal(4, 2, 3), normal(1, 3)),
        row(sums("ij,ij->i"), normal(-1, 3), normal(3, 1)),
        row(sums("i,bij,j->b", "i,jik,l->ljk", "i,bii,i"), normal(4), normal(-2, 4, 4), normal(4)),
        row(lambda a: np.einsum("ab,bc,cd,de,ef,fa", a, a, a, a, a, a), normal(4, 4, dtype="f")),
        row(sums("ij,kj", "ij,ij"), integers(-99, 99, 3, 4, dtype=np.int8), flags(3, 4)),
        row(sums("ij,kj", "ij,ij->i"), flags(3, 4), flags(3, 4)),
        row(written_through, normal(4, 4)),
        row(with_options, normal(3, 4), normal(4, 3)),
        row(keeps_numpy_layout, normal(3, 4), normal(4, 3)),
    ]
)


@pytest.mark.parametrize(
    "subscripts", ["ij", "i,ij", "ij,ij->k", "ij,ij->ii", "ii,jk", "ij,ji", "i1,ij", "...,...->"]
)
def test_subscripts_that_do_not_fit_are_an_error(subscripts):
    a = np.ones((2, 3))
    for einsum in np.einsum, pg.jit(lambda *args: np.einsum(*args), mode="native"):
        with pytest.raises(ValueError):
            einsum(subscripts, a, a)


def along_a_path(a, b):
    path, _ = np.einsum_path("ij,jk,kl", a, b, a)
    return path[1:], np.einsum("ij,jk,kl", a, b, a, optimize=path)


test_path = table([row(along_a_path, normal(4, 5), normal(5, 4))])
