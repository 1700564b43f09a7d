import numpy as np
import pytest
from library.table import complex_normal, integers, normal, row, table
from numpy.testing import assert_array_equal

import plaingrad as pg
from plaingrad.library.ordering.sorting import sorted_order
from plaingrad.library.registry import implements

HOLED = np.array([2.0, np.nan, -np.inf, 2.0, np.nan, np.inf, -1.0])


def in_place(a):
    a[0].sort()
    a[1:].sort(axis=0)
    a[:, ::2].partition(1)
    return a * a


test_rows = table(
    [
        row(lambda a: (np.sort(a), np.sort(a, 0), np.sort(a, None), a.argsort(0)), normal(3, 7)),
        row(lambda a: (np.sort(a.T, 1), np.argsort(a, None), np.sort(a[:0, 0])), normal(2, -3, 2)),
        row(lambda a: (np.sort(a), np.argsort(a), a.argsort(stable=True)), HOLED, gradient=False),
        row(lambda a: (a.argsort(), a.argsort(kind="stable"), np.sort(a > 1)), integers(0, 4, 90)),
        row(lambda z: (np.sort(z), np.sort_complex(z.real)), complex_normal(5)),
        row(lambda a, k: (np.partition(a, k), np.argpartition(a, [1, -2])), normal(2, 300), 70),
        row(
            lambda a, b: (np.lexsort((b, a[0])), np.lexsort(a), np.lexsort([a, -a], axis=0)),
            integers(0, 2, 3, 9),
            normal(9),
        ),
        row(in_place, normal(3, 5)),
    ]
)


def python_order(keys, reverse):
    return sorted(range(len(keys)), key=keys.__getitem__, reverse=reverse)


implements(python_order)(sorted_order)


@pytest.mark.parametrize("reverse", [False, True])
def test_sorted_order_is_that_of_python(reverse):
    def orders(a):
        keys = [a[0], a[1], 2, a[2], a[3]]
        return python_order(keys, reverse), python_order([(x > 1, -x) for x in keys], reverse)

    compiled = pg.jit(orders, mode="native")
    for a in np.array([[3.0, 2.0, 3.0, -1.0], [3.0, np.nan, 1.0, 0.0]]):
        assert compiled(a) == orders(a)


def test_gradient_of_a_short_sort_keeps_ties_in_order():
    slope = pg.grad(lambda a: np.sort(a) @ np.arange(3.0), mode="native")
    assert_array_equal(slope(np.array([5.0, 5.0, 1.0])), [1.0, 2.0, 0.0])


def test_partition_beyond_the_end_raises():
    with pytest.raises(ValueError, match="out of bounds"):
        pg.jit(lambda a: np.partition(a, 3), mode="native")(np.ones(3))


def test_sorting_records_is_refused():
    with pytest.raises(pg.CannotCompileError, match="sorting records"):
        pg.jit(lambda a: np.sort(a, order="x"), mode="native")(np.zeros(3, [("x", float)]))
