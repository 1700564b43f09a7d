"""The transforms on arrays of the array API standard, on a device that NumPy cannot read."""

import math
from collections import Counter

import array_api_strict as strict
import numpy as np
import pytest
import scipy.linalg
import scipy.special
from devices.on_strict import PLACE, bring, departures, send
from numpy.testing import assert_allclose, assert_array_equal

import plaingrad as pg
from plaingrad.errors import DeviceWarning
from plaingrad.placement import place_of

pytestmark = pytest.mark.filterwarnings(
    "error::plaingrad.errors.DeviceWarning", "error::plaingrad.FallbackWarning"
)
X = np.array([0.5, -1.5, 2.0, 0.25])


def on_device(function, *args):
    """Only flags and integers may leave it."""
    sent = send(args)
    with departures() as counts:
        found = function(*sent)
    assert set(counts) <= {"bool", "int"}
    assert all(place_of(x) == PLACE for x in (found if type(found) is tuple else [found]))
    return bring(found)


def cubes(x):
    return np.sum(x**3)


def test_numpy_cannot_read_the_device_and_every_other_way_out_is_counted():
    x = send(X)
    with pytest.raises(RuntimeError):
        np.asarray(x)
    with departures() as counts:
        float(x[0]), bool(x[0] > 0), np.from_dlpack(x)
    assert counts == Counter(float=1, bool=1, array=1)


def test_straight_code_converts_nothing():
    def f(x):
        y = np.zeros(5)
        y[1:] = np.sin(x)
        return np.sum(y[:-1] * x) / x.max()

    x = send(X)
    with departures() as counts:
        value, _ = pg.value_and_grad(f)(x)
    assert not counts
    assert float(value) == pytest.approx(f(X))


def test_each_transform():
    v = np.array([1.0, 2.0, -1.0, 0.5])
    assert_allclose(on_device(pg.grad(cubes), X), 3 * X**2)
    assert_allclose(on_device(pg.hessian(cubes), X), np.diag(6 * X))
    assert_allclose(on_device(pg.jacobian(np.cumsum), X), np.tri(4))
    assert_allclose(on_device(pg.vmap(pg.grad(cubes)), np.stack([X, v])), [3 * X**2, 3 * v**2])
    assert_allclose(on_device(pg.hvp(cubes), X, v), 6 * X * v)
    assert_allclose(on_device(lambda x, v: pg.jvp(cubes, (x,), (v,)), X, v)[1], 3 * X**2 @ v)


def test_a_pullback_keeps_its_own_copy_and_can_be_called_twice():
    def f(x, n):
        for _ in range(n):
            x = x * x
        return x

    x = send(X)
    with departures() as counts:
        _, pullback = pg.vjp(lambda x: f(x, 2), x)
        x[...] = 0.0
        found = [pullback(strict.ones_like(x) * k)[0] for k in (1, 2)]
    assert set(counts) <= {"bool", "int"}
    assert_allclose(bring(found), [4 * X**3, 8 * X**3])


def test_a_loop_that_the_data_ends():
    def f(x):
        while np.sum(x * x) > 0.1:
            x = x / 2
        return np.sum(x[x > 0]) + x[np.argmin(x)]

    assert_allclose(on_device(pg.grad(f), X), np.full(4, 1 / 16))


def test_writes_reach_the_caller_and_results_are_apart():
    def f(x):
        old = x.copy()
        x[::2] += x[1::2]
        return old, np.ones(4)

    x, compiled = send(X), pg.jit(f)
    old, ones = compiled(x)
    assert_array_equal(bring((x, old)), [[-1, -1.5, 2.25, 0.25], X])
    ones[0] = 5.0
    assert_array_equal(bring(compiled(x)[1]), np.ones(4))


def test_writes_before_an_exception_reach_the_caller():
    def f(x, k):
        x[0] = 7.0
        x[k[0]] = 8.0

    x = send(X)
    with pytest.raises(IndexError, match="index 9"):
        pg.jit(f)(x, send(np.array([9])))
    assert_array_equal(bring(x), [7, *X[1:]])


def shift_into(x, y):
    x += 1
    return np.sum(y)


def test_one_array_passed_twice():
    compiled, x, y = pg.jit(shift_into), send(X), send(X)
    assert float(compiled(x, y)) == X.sum()
    assert float(compiled(y, y)) == X.sum() + 4
    assert float(compiled(x, y)) == X.sum() + 4
    assert_array_equal(bring((x, y)), [X + 2, X + 1])


def test_a_write_to_overlapping_views_is_refused_and_undone():
    x = send(X)
    with pytest.raises(pg.CannotCompileError, match="shares memory with another"):
        pg.jit(shift_into, mode="native")(x[1:], x[:-1])
    assert_array_equal(bring(x), X)


def test_scatters_neither_lose_digits_nor_spread_nan():
    def f(values, index):
        sums, lasts = np.zeros(4), np.zeros(4)
        np.add.at(sums, index, values)
        lasts[index] = values
        return sums, lasts

    values = np.array([1e30, np.nan, 1e-30, 2e-30, 1e30, 1.0, 4e-30])
    index = np.array([0, 1, 3, 3, 0, 1, 3])
    assert_allclose(on_device(pg.jit(f), values, index), f(values, index), rtol=1e-15)


def test_only_the_last_write_to_an_element_has_a_slope():
    def f(x, index):
        y = np.zeros(5000)
        y[index] = x
        return np.sum(y * np.arange(5000))

    assert_array_equal(on_device(pg.grad(f), X, np.array([7, 9, 7, 8])), [0, 9, 7, 8])


def test_zero_wins():
    def f(x, a):
        return np.sum(np.where(x > 0, np.sqrt(x), 0)) + (a @ x)[0]

    a = np.array([[1.0, 2, 3, 4], [np.inf, np.nan, 0, 1]])
    assert_allclose(on_device(pg.grad(f), X, a), a[0] + (X > 0) * 0.5 / np.sqrt(abs(X)))


TABLE = (np.arange(24.0) * (1 + 2j)).reshape(4, 6)[::-1, ::2]


def test_constants_of_the_host_are_sent_along():
    def f(x):
        return (TABLE.T @ x).imag + TABLE[1, 2].real

    assert_allclose(on_device(pg.jit(f), X), f(X))


def test_complex_numbers_keep_signed_zeros_and_infinities():
    def f(x, y):
        z = np.zeros(x.shape, complex)
        z.real, z.imag = x, y
        return z

    odd = [0.0, -0.0, np.inf, -np.inf, 2.0, -2.0]
    x, y = (np.array(each) for each in np.meshgrid(odd, odd))
    assert on_device(pg.jit(f), x, y).tobytes() == f(x, y).tobytes()


def test_what_the_standard_lacks_is_composed():
    special = scipy.special
    ufuncs = special.erf, special.erfc, special.erfcx, special.ndtr, special.log_ndtr, special.psi
    ufuncs += special.gammaln, special.logit, special.entr, special.exprel, np.cbrt, np.exp2

    def f(x):
        return (*[ufunc(x) for ufunc in ufuncs], np.fmod(x, -0.7), np.fmod(3.0, x))

    sizes = np.array([0, 1e-30, 1e-5, 0.3, 0.5, 0.51, 1, 1.75, 2, 4.25, 6.5, 25.3, 1e20, np.inf])
    for dtype, tolerance in (np.float64, 2e-13), (np.float32, 1e-5):
        x = np.array([*sizes, *-sizes, np.nan], dtype)
        with np.errstate(all="ignore"):
            expected = f(x)
        for found, wanted in zip(on_device(pg.jit(f), x), expected, strict=True):
            assert found.dtype == wanted.dtype
            assert_allclose(found, wanted, rtol=tolerance)


def test_integers_and_booleans():
    def f(a, b):
        p, q = a > 0, b > 0
        return a // b, a % b, a << 2, p < q, np.maximum(p, q), p[None] @ q[:, None], np.sum(p)

    a, b = np.array([7, -7, 7, 0], np.int32), np.array([2, 2, 0, -3], np.int32)
    with np.errstate(all="ignore"):
        for found, wanted in zip(on_device(pg.jit(f), a, b), f(a, b), strict=True):
            assert_array_equal(found, wanted, strict=True)


def test_rounding_a_python_float_is_exact():
    def f(x):
        return np.array([round(float(x[0]), 2), round(float(x[1]), 1)])

    assert_array_equal(on_device(pg.jit(f), np.array([2.675, 0.45])), [2.67, 0.5])


def test_a_singular_matrix_raises():
    with pytest.raises(np.linalg.LinAlgError, match="Singular"):
        pg.jit(np.linalg.inv)(send(np.ones((20, 20))))


def test_what_only_the_host_can_do_warns_once_and_names_its_line():
    def f(x):
        return np.sum(scipy.special.j0(x))

    gradient = pg.grad(f)
    with pytest.warns(DeviceWarning, match=r"(?s)goes to the host.*special\.j0\(x\)"):
        assert_allclose(bring(gradient(send(X))), -scipy.special.j1(X))
    assert place_of(gradient(send(X))) == PLACE


def test_prints_and_draws_do_not_warn(capsys):
    def f(x, rng):
        print(x[0])
        return x + rng.normal(size=4)

    found = pg.jit(f)(send(X), np.random.default_rng(0))
    assert capsys.readouterr().out == "0.5\n"
    assert_array_equal(bring(found), X + np.random.default_rng(0).normal(size=4))


def test_bytes_seen_as_another_dtype_are_left_to_the_eager_tier():
    def f(x):
        return np.sum(x * (np.arange(4).view(np.int32)[::2] + (x > 0)))

    with pytest.raises(pg.CannotCompileError, match="in the same memory"):
        pg.grad(f, mode="native")(send(X))
    with pytest.warns(pg.FallbackWarning):
        found = pg.grad(f)(send(X))
    assert place_of(found) == PLACE
    assert_array_equal(bring(found), [1, 1, 3, 4])


def test_a_function_that_jit_cannot_compile_still_writes_to_the_device():
    def f(x):
        x[...] = np.arange(4).view(np.int32)[::2] * x
        return np.sin(x)

    x = send(X)
    with pytest.warns(pg.FallbackWarning):
        found = pg.jit(f)(x)
    assert place_of(found) == PLACE
    assert_array_equal(bring((x, found)), [X * np.arange(4), np.sin(X * np.arange(4))])


def stepped(x):
    for _ in range(30):
        x = x + 0.01 * x
    return np.sum(x * x)


def test_checkpoints():
    def f(x):
        while np.sum(x * x) < 20:
            x[1:] = x[1:] * np.exp(0.1 * np.abs(np.sign(x[1:] * x[0])))
        return pg.checkpoint(stepped)(x)

    growth = np.array([1, *[math.exp(0.6)] * 3]) * 1.01**30
    assert_allclose(on_device(pg.grad(f), X), 2 * X * growth**2)


def test_deep_recursion():
    def depth(x):
        return x if x < 1 else depth(x - 1) + x

    assert on_device(pg.grad(lambda x: depth(x[0])), np.array([400.5])) == [401]


def test_a_device_without_64_bits():
    x = strict.asarray(X, dtype=strict.float32, device=strict.Device("no_x64"))
    found = pg.grad(lambda x: np.sum(np.arange(4) * (np.ones(4) + x) ** 2))(x)
    assert (found.device, found.dtype) == (x.device, x.dtype)
    assert_allclose(np.from_dlpack(found), 2 * np.arange(4) * (1 + X))
    with pytest.raises(pg.CannotCompileError, match="integers of 64 bits"):
        pg.jit(lambda x: x.astype(int) + 2**40, mode="native")(x)


def mixed(x):
    y = np.zeros(len(x) + 1)
    y[1:] = x[np.argsort(x)] ** 2
    return np.sum(y * np.arange(len(y))) + x[np.argmax(x)]


@pytest.mark.slow
def test_jax():
    jax = pytest.importorskip("jax")
    x = jax.numpy.asarray(X)
    found = pg.grad(mixed)(x)
    assert isinstance(found, jax.Array) and found.dtype == np.float32
    assert_allclose(found, 2 * X * [3, 1, 4, 2] + [0, 0, 1, 0])
    with pytest.raises(TypeError, match="cannot be written to"):
        pg.jit(shift_into)(x, x + 1)
    with jax.enable_x64():
        assert pg.grad(cubes)(jax.numpy.asarray(X)).dtype == np.float64
