"""Each routine gives what its primitive gives on the host."""

import importlib
from functools import partial

import numpy as np
import pytest
from devices.on_device import GPUS, cupy_for
from numpy.testing import assert_allclose, assert_array_equal

from plaingrad.devices.routines import routine_for
from plaingrad.library.ordering import sets, sorting
from plaingrad.ops import decompositions, determinants, fourier, matrix_functions, solves
from plaingrad.ops.ordering import order
from plaingrad.placement import place_of

RNG = np.random.default_rng(0)


@pytest.fixture(params=["strict", pytest.param("jax", marks=pytest.mark.slow), *GPUS])
def place(request):
    """The first raises for a singular matrix. The others give NaN."""
    if request.param == "strict":
        yield importlib.import_module("devices.on_strict").PLACE
    elif request.param == "jax":
        jax = pytest.importorskip("jax")
        with jax.enable_x64():
            yield place_of(jax.numpy.zeros(1))
    else:
        yield place_of(cupy_for(request.param).zeros(1))


def run(place, op, *operands, **attrs):
    sent = [x if isinstance(x, int) else place.from_host(x) for x in operands]
    with np.errstate(all="ignore"):
        found = routine_for(op, attrs, place.library)(*sent)
    assert all(place_of(x) == place for x in found)
    return [place.to_host(x) for x in found]


def agree(place, op, *operands, **attrs):
    with np.errstate(all="ignore"):
        expected = op.evaluate(*operands, **attrs)
    for found, wanted in zip(run(place, op, *operands, **attrs), expected, strict=True):
        assert found.dtype == np.asarray(wanted).dtype
        assert_allclose(found, wanted, rtol=1e-10, atol=1e-12)


def draw(kind, *shape):
    return RNG.normal(size=shape) + (1j * RNG.normal(size=shape) if kind == "c" else 0)


def test_orders(place):
    x = np.array([[2.0, np.nan, 0.0, -0.0, np.inf, 2.0, -1.0], [0, 1, 1, 0, np.nan, -np.inf, 0]])
    z = np.array([complex(a, b) for a in (np.nan, 1, 0) for b in (1, np.nan, 0)])
    for keys in (x, z, x > 0, np.array([3, 1, 3, 0]), np.zeros((2, 0))):
        agree(place, order, keys, rule=partial(np.argsort, stable=True))
    agree(place, order, x[0], x[1], rule=sorting.lexical_order)
    agree(place, order, x[0] > 0, x, rule=sets.order_of_columns)
    for reverse in (False, True):
        rule = partial(sorting.python_order, reverse=reverse)
        agree(place, order, np.array([1, 0, 1, 0, 1]), np.array([2.0, 1, 2, 0, 1]), rule=rule)
        agree(place, order, x[0], rule=rule)


def test_partition(place):
    x = draw("f", 9)
    for kth in (3, np.array([-2, 3])):
        (found,) = run(place, order, x, kth, rule=sorting.partition_order)
        assert_array_equal(x[found][kth], np.sort(x)[kth])
        assert x[found][:3].max() < x[found][3:].min()
    with pytest.raises(ValueError, match=r"kth\(=9\) out of bounds \(9\)"):
        run(place, order, x, 9, rule=sorting.partition_order)


@pytest.mark.parametrize("kind", "fc")
def test_systems(place, kind):
    a, b = draw(kind, 2, 3, 3), draw(kind, 2, 3, 2)
    for form, matrix in (("general", a), ("lower", np.tril(a)), ("upper", np.triu(a))):
        agree(place, solves.solve, matrix, b, form=form, zero_wins=False)
    agree(place, solves.try_solve, a, b)
    agree(place, solves.cholesky, np.tril(a @ a.conj().mT))
    assert not run(place, solves.cholesky, -a @ a.conj().mT)[1]
    for _ in ("regular", "singular"):
        for op in (determinants.determinant, determinants.log_determinant, determinants.cofactors):
            agree(place, op, a)
        agree(place, determinants.cofactor_slope, a, draw(kind, 2, 3, 3))
        a[0, 1] = 0
    b[0, :, 0] = 0
    agree(place, solves.solve, a, b, form="general", zero_wins=True)
    assert not run(place, solves.try_solve, a, b)[1]


@pytest.mark.parametrize("kind", "fc")
def test_exponential(place, kind):
    a = draw(kind, 2, 3, 3) * np.array([0.1, 6])[:, None, None]
    for count in range(3):
        agree(place, matrix_functions.exponential, a, *draw(kind, count, 2, 3, 3))


@pytest.mark.parametrize("kind", "fc")
def test_vectors_are_those_of_lapack_but_for_sign(place, kind):
    def alike(op, *operands, **attrs):
        pairs = zip(
            run(place, op, *operands, **attrs), op.evaluate(*operands, **attrs), strict=True
        )
        for found, wanted in pairs:
            assert_allclose(found**2, wanted**2, atol=1e-11)

    square = draw(kind, 2, 3, 3)
    for lower in (True, False):
        for vectors in (True, False):
            alike(decompositions.eigh, square, lower=lower, vectors=vectors, driver=None)
    alike(decompositions.eig, square)
    for m, n in ((3, 2), (2, 3), (2, 2)):
        a = draw(kind, 2, m, n)
        alike(decompositions.singular_values, a, 2)
        alike(decompositions.svd, a, 2)
        alike(decompositions.svd, a, 2, m - 2, n - 2)
        alike(decompositions.qr, a, 2)
        alike(decompositions.qr, a, 2, m - 2)
        u, s, v = decompositions.svd.evaluate(a, 2)
        (inverse,) = run(place, decompositions.pseudo_inverse, a, u, s, v, 1 / s)
        assert_allclose(inverse, np.linalg.pinv(a))
    with pytest.raises(np.linalg.LinAlgError, match="did not converge"):
        run(place, decompositions.svd, square * np.nan, 3)


def test_fourier_transforms(place):
    z = draw("c", 4, 3)
    for inverse in (False, True):
        agree(place, fourier.fourier, z, axes=(0, 1), inverse=inverse)
    agree(place, fourier.to_half_spectrum, z.real, 3, axis=0)
    for n in (6, 7):
        agree(place, fourier.from_half_spectrum, z, n, axis=0)
    for family in ("dct", "dst"):
        for type in (1, 2, 3, 4):
            for x in (z.real, z[:2]):
                agree(place, fourier.trigonometric, x, family=family, type=type, axis=0)


def test_what_the_standard_lacks_is_left_to_the_host(place):
    assert routine_for(matrix_functions.sylvester, {}, place.library) is None
