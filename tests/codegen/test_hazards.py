"""Machine code against NumPy, on programs that tempt a compiler into a wrong answer."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.hazards import PROGRAMS, arguments
from support.on_ir import difference

import plaingrad as pg


@pytest.mark.parametrize("f", PROGRAMS)
def test_value_and_gradient_at_static_and_run_time_lengths(f):
    compiled = pg.value_and_grad(f, mode="native")
    for length in 19, 3, 16, 37:
        x, k = arguments(length)
        way = np.cos(np.arange(length))
        value, gradient = compiled(x, k)
        assert_allclose(value, f(x, k), rtol=1e-10)
        assert_allclose(gradient @ way, difference(f, x, way, k), rtol=1e-5)


def test_products_of_matrices_down_to_no_rows():
    def f(m):
        total = 0.0
        for i in range(len(m) + 1):
            total += np.sum(np.sin(m[:i] @ m[:, :i])) + np.sum(np.sin(m[i:, :i] @ m[:i].T.T))
        return total

    m, way = np.random.default_rng(0).normal(size=(2, 12, 12))
    value, gradient = pg.value_and_grad(f, mode="native")(m)
    assert_allclose(value, f(m))
    assert_allclose(np.vdot(gradient, way), difference(f, m, way), rtol=1e-6)


@pytest.mark.parametrize("dtype", [np.float32, np.complex64, np.complex128])
def test_batched_products_of_each_dtype_and_layout(dtype):
    def f(a, b):
        return a @ b, a.mT @ b[:, ::-1], b[:, ::2] @ a[0].T

    parts = np.random.default_rng(1).integers(-5, 5, (2, 2, 2, 14, 14))
    a, b = (parts[0] if dtype is np.float32 else parts[0] + 1j * parts[1]).astype(dtype)
    for got, expected in zip(pg.jit(f, mode="native")(a, b), f(a, b), strict=True):
        assert_array_equal(got, expected, strict=True)


@pytest.mark.parametrize("shape", [(0, 5), (5, 0), (1, 1), (40, 1)])
def test_axes_of_no_element_or_one(shape):
    def f(m):
        y = m * m
        y[:] = y[::-1]
        return np.sum(y.T @ y) + np.sum(y.sum(axis=1) ** 2)

    m = np.ones(shape)
    value, gradient = pg.value_and_grad(f, mode="native")(m)
    assert value == f(m)
    assert_array_equal(gradient, 8 * shape[1] * m, strict=True)


def test_writes_before_an_error_happen_and_none_after_it():
    def f(y, x, k):
        for i in range(len(y)):
            y[i] = x[k[i]]

    y, k = np.zeros(32), np.where(np.arange(32) == 13, 99, 0)
    with pytest.raises(IndexError, match="99"):
        pg.jit(f, mode="native")(y, np.ones(3), k)
    assert_array_equal(y, np.arange(32) < 13)


@pytest.mark.parametrize("dtype", [np.float32, np.complex64])
def test_a_long_sum_in_single_precision_keeps_its_digits(dtype):
    x = np.full(10**6, 0.1, dtype)
    assert_allclose(pg.jit(lambda x: x.sum(), mode="native")(x), x.sum(), rtol=1e-6)


def test_a_product_of_matrices_whose_size_is_read_from_an_array():
    def f(x, sizes):
        m = np.ones((sizes[0], sizes[0])) * x
        return np.sum(m @ m)

    compiled = pg.value_and_grad(f, mode="native")
    for n in 12, 1, 0:
        assert compiled(3.0, np.array([n])) == (9 * n**3, 6 * n**3)


def test_the_largest_sum_is_found_again_on_the_way_back():
    def f(x, m):
        total = 0.0
        for i in range(len(x)):
            total += np.max(np.sum(m * x[i], axis=1)) + np.max(m @ x[i])
        return total

    rng = np.random.default_rng(2)
    x, m = rng.normal(size=(50, 5)), rng.normal(size=(5, 20)).T
    assert_allclose(pg.grad(f, mode="native")(x, m), 2 * m[np.argmax(x @ m.T, axis=1)])
