"""Sparse Jacobians and Hessians, against closed forms and finite differences."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.sparse.linalg import spsolve
from support.agreement import vectors

import plaingrad as pg
from plaingrad.transforms.sparse import plans
from plaingrad.transforms.sparse.sweeps import Matrix

both_tiers = pytest.mark.parametrize("mode", ["native", "eager"])


@pytest.fixture
def colours(monkeypatch):
    """How many sweeps each call of `Matrix.entries` makes."""
    counts, entries = [], Matrix.entries

    def counted(self, colours, batch, places):
        counts.append(len(batch))
        return entries(self, colours, batch, places)

    monkeypatch.setattr(Matrix, "entries", counted)
    return counts


def differences(f, x, step=1e-6):
    units = step * np.eye(x.size).reshape(-1, *x.shape)
    return np.stack([np.ravel(f(x + e) - f(x - e)) / (2 * step) for e in units], axis=-1)


def assert_same(found, expected, rtol=1e-14):
    """Entry by entry, so a tiny one counts as much as any."""
    expected = sparse.csr_array(expected)
    expected.eliminate_zeros()
    assert type(found) is sparse.csr_array and found.shape == expected.shape
    assert_array_equal(found.indptr, expected.indptr)
    assert_array_equal(found.indices, expected.indices)
    assert_allclose(found.data, expected.data, rtol=rtol)


def banded(x):
    y = np.zeros(len(x))
    for i in range(1, len(x) - 1):
        y[i] = x[i - 1] * x[i + 1] + x[i] ** 2
    return y


def banded_jacobian(x):
    middle = np.r_[0, 2 * x[1:-1], 0]
    return sparse.diags_array([np.r_[x[2:], 0], middle, np.r_[0, x[:-2]]], offsets=[-1, 0, 1])


@pytest.mark.parametrize("direction", ["auto", "reverse"])
def test_a_long_banded_loop_takes_three_sweeps(direction, colours):
    jacobian = pg.jacobian(banded, direction=direction, sparse=True, mode="native")
    for x in vectors(30_000, 30_000):
        assert_same(jacobian(x), banded_jacobian(x))
    assert colours == [3, 3]


@both_tiers
def test_zeros_and_sizes_of_earlier_calls_leave_no_trace(mode):
    jacobian = pg.jacobian(banded, sparse=True, mode=mode)
    x, short = vectors(70, 5)
    for point in np.zeros(70), np.where(x > 0, x, 0), x, short, np.zeros(70):
        found = jacobian(point)
        assert_same(found, banded_jacobian(point))
        found.indices[:] = found.indptr[:] = 0  # The result is the caller's own.


@both_tiers
def test_other_indices_with_tiny_infinite_and_nan_entries(mode):
    def f(x, partners, weights):
        return x + weights * x[partners]

    jacobian, n = pg.jacobian(f, sparse=True, mode=mode), 100
    partners, weights = np.roll(np.arange(n), 1), np.ones(n)
    for row, weight in enumerate([1.0, 1e-300, 1e300, np.inf, np.nan]):
        # The new partner has the colour of the old one.
        partners[row + 10], weights[row + 10] = row + 49, weight
        expected = np.eye(n)
        expected[np.arange(n), partners] = weights
        assert_same(jacobian(np.ones(n), partners, weights), expected)


@both_tiers
def test_another_branch(mode):
    def upwind(x):
        y = np.zeros(len(x) - 4)
        for i in range(len(y)):
            y[i] = 3 * x[i] if x[i + 2] > 0 else x[i + 4] - x[i + 1]
        return y

    jacobian, (x,) = pg.jacobian(upwind, sparse=True, mode=mode), vectors(24)
    for point in abs(x), -abs(x), x:
        assert_same(jacobian(point), differences(upwind, point).round())


def test_a_pattern_that_flickers_settles_at_once(monkeypatch):
    def f(x):
        return np.where(x[1:] > 0, x[1:], np.maximum(x[:-1], 0))

    made, make = [], plans.Plan.__init__
    monkeypatch.setattr(plans.Plan, "__init__", lambda *args: made.append(make(*args)))
    for x in vectors(*[100] * 5):
        assert_same(pg.jacobian(f, sparse=True)(x), differences(f, x).round())
    assert len(made) == 2


@both_tiers
def test_an_entry_that_rounding_hides_from_a_sum_of_columns(mode):
    def f(x):
        huge = 1e30 * x[100:]
        return (x[:100] + huge) - huge

    assert_same(pg.jacobian(f, sparse=True, mode=mode)(np.ones(200)), np.eye(100, 200))


@both_tiers
def test_an_arrow_is_swept_both_ways(mode, colours):
    def arrow(x):
        y = x * x[-1]
        y[0] = np.sum(x**2)
        return y

    (x,) = vectors(500)
    expected = x[-1] * np.eye(500)
    expected[:, -1] += x
    expected[0] = 2 * x
    assert_same(pg.jacobian(arrow, sparse=True, mode=mode)(x), expected)
    assert colours == [2, 1]


def test_a_full_column_beside_long_rows(colours):
    def pooled(x):
        return x[:-1].reshape(-1, 60).sum(axis=1) * x[-1]

    expected = np.c_[np.kron(np.eye(70), np.ones(60)), np.full(70, 60)]
    assert_same(pg.jacobian(pooled, sparse=True, mode="native")(np.ones(4201)), expected)
    assert colours == [1, 1]


STIFFNESS = 3 * np.eye(12) - np.eye(12, k=1) - np.eye(12, k=-1)
TARGETS = np.array([0, 3, 3, 7, 1, 1, 1, 11, 5, 0, 2, 9])


def scattered(x):
    y = np.zeros(12)
    np.add.at(y, TARGETS, x**2)
    y[TARGETS[:3]] = x[4:7]
    return y + STIFFNESS @ np.sin(x)


def factorised(x):
    blocks = x.reshape(3, 2, 2)
    solved = np.linalg.solve(STIFFNESS, np.where(TARGETS > 8, x, 0))
    waves = np.fft.irfft(x[:6].view(complex)), np.fft.rfft(x[8:]).view(float)
    return np.concatenate([solved, *waves, blocks.max(1)[1]])


def collected(x):
    def power(z, n):
        return z if n == 0 else z * power(z, n - 1)

    found, u, v = [], x[:6].copy(), x[6:].copy()
    while len(found) < 3 + (x[0] > 0):
        u, v = v, u
        u[len(found)] *= v[0]
        found.append(power(u[1], TARGETS[len(found)]))
    return np.array([found[0], found[-1], *u])


@pytest.mark.parametrize(
    ("f", "direction"), [(scattered, "reverse"), (factorised, "forward"), (collected, "reverse")]
)
def test_every_kind_of_linear_step(f, direction):
    (x,) = vectors(12)
    found = pg.jacobian(f, direction=direction, sparse=True, mode="native")(x)
    assert_allclose(found.toarray(), differences(f, x), atol=1e-7)


@both_tiers
def test_hessian(mode, colours):
    def rosenbrock(x):
        return np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)

    for x in np.zeros(200), *vectors(200):
        middle = np.r_[1200 * x[:-1] ** 2 - 400 * x[1:] + 2, 0] + np.r_[0, np.full(199, 200)]
        expected = sparse.diags_array([-400 * x[:-1], middle, -400 * x[:-1]], offsets=[-1, 0, 1])
        assert_same(pg.hessian(rosenbrock, sparse=True, mode=mode)(x), expected, rtol=1e-11)
    assert colours == [1, 3]


@both_tiers
def test_nests_dtypes_and_complex_results(mode):
    def f(p, count, scale):
        return {"wave": p["u"] * (2 + 3j), "rest": (scale * p["u"][0], count + 1)}

    u = np.arange(1, 7, dtype=np.float32).reshape(2, 3)
    found = pg.jacobian(f, (0, 2), sparse=True, mode=mode)({"u": u, "name": "a"}, 4, np.float64(5))
    (wave, wave_by_scale), ((first, first_by_scale), count) = found["wave"], found["rest"]
    assert_same(wave["u"], (2 + 3j) * np.eye(6))
    assert_same(wave_by_scale, np.zeros((6, 1)))
    assert_same(first["u"], 5 * np.eye(3, 6))
    assert_same(first_by_scale, u[:1].T)
    assert (wave["u"].dtype, first["u"].dtype) == (np.complex64, np.float64)
    assert wave["name"] is count is None


def with_rule(spread):
    steps = pg.custom_vjp(lambda x: x[1:] - x[:-1])
    steps.defvjp(lambda x: (x[1:] - x[:-1], None), lambda _, g: (spread(g),))
    return steps


def spread(g):
    return np.concatenate([-g[:1], g[:-1] - g[1:], g[-1:]])


def spread_with_a_branch(g):
    return spread(g) if np.any(g != 0) else np.zeros(len(g) + 1, g.dtype)


@pytest.mark.parametrize(
    ("mode", "rule"), [("native", spread), ("native", spread_with_a_branch), ("eager", spread)]
)
def test_a_custom_vjp_is_swept_in_reverse(mode, rule, colours):
    steps, x = with_rule(rule), np.arange(1, 101, dtype=np.float32)
    found = pg.jacobian(lambda x: steps(x**2), sparse=True, mode=mode)(x)
    assert_same(found, np.diff(np.diag(2 * x), axis=0))
    assert (found.dtype, colours) == (np.float32, [2])
    with pytest.raises(pg.NotDifferentiableError, match="forward mode"):
        pg.jacobian(steps, direction="forward", sparse=True, mode=mode)(x)


@both_tiers
def test_black_boxes_in_rules_never_see_nan(mode):
    def checked(g):
        assert np.isfinite(pickle.loads(pickle.dumps(g))).all()
        return g

    steps, doubled = with_rule(lambda g: spread(checked(g))), pg.custom_jvp(lambda x: 2 * x)
    doubled.defjvp(lambda primals, tangents: (2 * primals[0], 2 * checked(tangents[0])))
    x = np.ones(3)
    assert_same(pg.jacobian(steps, sparse=True, mode=mode)(x), np.diff(np.eye(3), axis=0))
    assert_same(pg.jacobian(doubled, sparse=True, mode=mode)(x), 2 * np.eye(3))


def test_a_changing_mask_does_not_fill_the_pattern(colours):
    jacobian = pg.jacobian(lambda x, mask: (mask * x).sum(axis=1), sparse=True)
    for mask in np.eye(40), np.eye(40, k=1):
        assert_same(jacobian(np.ones(40), mask), mask)
    assert colours == [1, 2]


def test_a_full_matrix_takes_several_batches_and_is_then_forgotten(monkeypatch, colours):
    monkeypatch.setattr(plans, "TABLE_SIZE", 80 * 30)
    matrix = np.random.default_rng(0).normal(size=(80, 70))
    jacobian = pg.jacobian(lambda x, matrix: matrix @ x, sparse=True)
    for each in matrix, np.eye(80, 70), np.eye(80, 70):
        assert_same(jacobian(np.ones(70), each), each)
    assert colours == [30, 30, 10, 30, 30, 10, 1]


@both_tiers
def test_the_function_runs_once_for_each_call(mode, capsys):
    def noisy(x, rng):
        print("called")
        return x * rng.normal(size=len(x))

    jacobian = pg.jacobian(noisy, sparse=True, mode=mode)
    rng, twin = np.random.default_rng(1), np.random.default_rng(1)
    for _ in range(2):
        assert_same(jacobian(np.ones(80), rng=rng), np.diag(twin.normal(size=80)))
    assert capsys.readouterr().out == "called\n" * 2


@both_tiers
def test_nothing_to_differentiate(mode):
    jacobian = pg.jacobian(lambda x, n: np.ones(n), sparse=True, mode=mode)
    for height, width in (3, 2), (0, 2), (3, 0):
        assert_same(jacobian(np.ones(width), height), np.zeros((height, width)))


def test_it_can_be_pickled():
    jacobian, (x,) = pickle.loads(pickle.dumps(pg.jacobian(banded, sparse=True))), vectors(9)
    assert_same(jacobian(x), banded_jacobian(x))


def test_what_cannot_be_compiled_falls_back():
    with pytest.warns(pg.FallbackWarning):
        found = pg.jacobian(lambda x: pickle.loads(pickle.dumps(2)) * x, sparse=True)(np.ones(3))
    assert_same(found, 2 * np.eye(3))


@both_tiers
def test_inside_a_gradient_even_a_zero_entry_has_its_slope(mode):
    outer = pg.jacobian(banded, sparse=True)

    def loss(x):
        inner = pg.jacobian(lambda z: z**2 + z, sparse=True)(x)
        return np.sum(outer(x) @ spsolve(inner, np.ones(5)))

    x = np.array([0.0, 1.0, 0.0, 2.0, 3.0])
    assert_allclose(pg.grad(loss, mode=mode)(x), differences(loss, x)[0], atol=1e-7)


def test_under_jit_it_holds_no_zeros():
    (x,) = vectors(12)
    found = pg.jit(lambda x: pg.jacobian(banded, sparse=True)(x) @ x, mode="native")(x * np.inf)
    assert found[0] == found[-1] == 0


def test_a_large_one_under_jit_stays_sparse():
    (x,) = vectors(30_000)
    with pytest.warns(pg.FallbackWarning, match="so large a sparse Jacobian"):
        found = pg.jit(lambda x: pg.jacobian(banded, sparse=True)(x) @ x)(x)
    assert_allclose(found, 2 * banded(x), atol=1e-12)
