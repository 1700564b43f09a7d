"""The passes that rearrange loops: that they are right, and that they happen."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.agreement import assert_agrees, differences, vectors

import plaingrad as pg
from plaingrad import ir, ops
from plaingrad.analysis import Buffers
from plaingrad.codegen.lanes import plan_lanes


def nodes(function, op):
    return [node for node in function.body.walk() if node.op is op]


def has_lanes(function, loop):
    return plan_lanes(loop, Buffers(function), 32) is not None


def innermost(function):
    loops = nodes(function, ir.LOOP)
    return [x for x in loops if not any(y.op is ir.LOOP for y in x.blocks[0].walk())]


def pair_energy(points):
    energy = 0.0
    for i in range(len(points)):
        for j in range(i):
            gap = points[i] - points[j]
            if gap @ gap < 4:
                energy += np.exp(-(gap @ gap))
    return energy


def test_a_sum_of_terms_is_differentiated_where_it_runs(passes):
    assert_agrees(pair_energy, np.random.default_rng(0).normal(size=(14, 3)))
    function = passes[-1]
    assert [x.position.role for x in nodes(function, ops.ALLOC) if x.position] in ([], ["value"])
    (exponential,) = nodes(function, ir.CALL)
    assert has_lanes(function, next(ir.loops_around(exponential)))


def test_a_sum_whose_cotangent_comes_later_is_still_right():
    assert_agrees(lambda x: np.log(pair_energy(x)), np.random.default_rng(0).normal(size=(14, 3)))


def test_a_check_in_a_sum_guards_its_way_back_too():
    def f(x, n):
        total = 0.0
        for i in range(n):
            total += np.sin(x[i])
        return total

    gradient, (x,) = pg.grad(f, mode="native"), vectors(40)
    for n in 30, 40:
        assert_allclose(gradient(x, n), np.cos(x) * (np.arange(40) < n))
    with pytest.raises(IndexError, match="index 40 is out of bounds"):
        gradient(x, 10**9)


def leapfrog(speed):
    past, now, future = np.zeros_like(speed), np.sin(speed), np.zeros_like(speed)
    for _ in range(9):
        curve = now[2:, 1:-1] + now[:-2, 1:-1] + now[1:-1, 2:] + now[1:-1, :-2]
        future[1:-1, 1:-1] = 0.2 * speed[1:-1, 1:-1] * curve - past[1:-1, 1:-1]
        past, now, future = now, future, past
    return np.sum(now * now)


def test_the_way_back_through_a_stencil_is_one_loop_that_updates_each_row_once(passes):
    speed, way = np.random.default_rng(0).normal(size=(2, 70, 70))
    found = np.vdot(pg.grad(leapfrog, mode="native")(speed), way)
    assert_allclose(found, (leapfrog(speed + 1e-6 * way) - leapfrog(speed - 1e-6 * way)) / 2e-6)
    function = passes[-1]
    counts = {
        loop: sum(x.op is ops.ACCUMULATE for x in loop.blocks[0].nodes)
        for loop in innermost(function)
    }
    # Three rows of `now`, and one each of `past` and `speed`.
    (gathering,) = [loop for loop, count in counts.items() if count > 1]
    assert counts[gathering] == 5 and has_lanes(function, gathering)


@pytest.mark.parametrize("length", [2, 3, 5, 11, 40])
@pytest.mark.parametrize("way", [1, -1])
def test_shifted_sums_at_every_length(length, way):
    def f(x):
        x = x[::way]
        return np.sum(np.sin(x[2:] * x[:-2]) * x[1:-1]) + np.sum(x[4:] * x[:-4])

    assert_agrees(f, *vectors(length, 64, length + 2))


def test_the_rows_of_a_softmax_stay_in_the_cache(passes):
    def f(x):
        weights = np.exp(x - x.max(axis=1, keepdims=True))
        return np.sum((weights / weights.sum(axis=1, keepdims=True)) * np.tanh(x))

    x = np.random.default_rng(0).normal(size=(40, 100))
    assert_allclose(pg.jit(f, mode="native")(x), f(x))
    assert all(ops.bounds(x.operands[0])[1] <= 800 for x in nodes(passes[-1], ops.ALLOC))


def align(x, y, lean):
    table = np.zeros((len(x) + 1, len(y) + 2))
    for i in range(1, len(x) + 1):
        for j in range(1, len(y) + 1):
            best = np.logaddexp(table[i - 1, j + lean], table[i, j - 1])
            table[i, j] = 0.5 * best + np.sin(x[i - 1] - y[j - 1])
    return table.sum()


@pytest.mark.parametrize("lean", [-1, 0, 1, -9])
def test_a_table_is_filled_by_diagonals_where_that_is_right(passes, lean):
    x, y = vectors(19, 13)
    assert_agrees(lambda x: align(x, y, lean), x)
    first = next(ir.loops_around(nodes(passes[-1], ir.CALL)[0]))
    # A negative column wraps round to the end of the row before.
    assert has_lanes(passes[-1], first) == (lean != -9)


def test_lanes_that_take_no_part_touch_no_memory(passes):
    def f(x, places, out):
        for i in range(len(places)):
            if 0 <= places[i] < len(x):
                out[i] = np.exp(x[places[i]])
        return out

    def made_here(x, places):
        return f(x, places, np.full(len(places), -1.0))

    (x,), places = vectors(5), np.resize([3, 2**50, -(2**50), 0, 4], 43)
    assert_allclose(pg.jit(made_here, mode="native")(x, places), made_here(x, places), rtol=1e-15)
    assert has_lanes(passes[-1], next(ir.loops_around(nodes(passes[-1], ir.CALL)[0])))
    assert_agrees(lambda x: made_here(x, places).sum(), x)


def test_a_counter_and_the_value_before_do_not_stop_the_lanes(passes):
    def f(x):
        out, k, previous = np.zeros(2 * len(x)), 0, 0.5
        for value in x:
            out[k], out[k + 1] = value - previous, value * previous
            k, previous = k + 2, value
        return out, k, previous

    (x,) = vectors(37)
    for found, expected in zip(pg.jit(f, mode="native")(x), f(x), strict=True):
        assert_array_equal(found, expected)
    assert all(has_lanes(passes[-1], loop) for loop in innermost(passes[-1]))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "sizes", [(200, 10, 10), (7, 200, 11), (13, 5, 130), (5, 5, 5), (1, 9, 3), (131, 3, 1)]
)
def test_skinny_products_are_our_own_loops(passes, sizes, dtype):
    rng, (m, k, n) = np.random.default_rng(0), sizes
    a, b, c = (rng.normal(size=x).astype(dtype) for x in ((2, m, k), (k, n), (2, m, n)))
    found = pg.grad(lambda a, b: np.sum((a @ b) ** 2 * c), (0, 1), mode="native")(a, b)
    back, tolerance = 2 * (a @ b) * c, 1e-5 if dtype is np.float32 else 1e-13
    for one, expected in zip(found, (back @ b.T, (a.mT @ back).sum(axis=0)), strict=True):
        assert_allclose(one, expected, rtol=0, atol=tolerance * abs(expected).max())
    assert not nodes(passes[-1], ops.matmul)


def filtering(a, b):
    total = 0.0
    for k in range(6):
        spread = a + 0.1 * k * a.T
        total += np.sum(np.linalg.solve(spread, b) ** 2) + np.linalg.det(spread)
        total += np.linalg.slogdet(spread)[1] + np.linalg.cholesky(spread @ spread.T)[-1].sum()
    return total


@pytest.mark.parametrize("side", [4, 6])
@pytest.mark.parametrize("order", [1, -1])
def test_small_systems_are_solved_in_line(passes, side, order):
    rng = np.random.default_rng(side)
    a, b = (rng.normal(size=(side, side)) + 4 * np.eye(side))[::order], rng.normal(size=(side, 2))
    assert_agrees(filtering, (a.copy(), b))
    # Only for the cofactors of a matrix that is nearly singular.
    assert [x.attrs["message"].name for x in nodes(passes[-1], ops.EXCHANGE)] == ["cofactors"]


def test_the_slope_of_a_small_determinant_holds_at_a_singular_matrix():
    a = np.arange(16.0).reshape(4, 4) + np.diag([0, 0, 0, 1.0])
    found = pg.grad(np.linalg.det, mode="native")(a)
    assert_allclose(found, differences(np.linalg.det, [a], step=1e-3), atol=1e-8)
    with pytest.raises(np.linalg.LinAlgError, match="Singular matrix"):
        pg.jit(np.linalg.inv, mode="native")(np.stack([np.eye(4), np.ones((4, 4))]))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("order", ["C", "F"])
def test_products_in_panels_at_ragged_sizes(dtype, order):
    def f(a, b, total):
        total += a @ b
        return (b.T @ a.T) * 2

    compiled, rng = pg.jit(f, mode="native"), np.random.default_rng(0)
    # The second call makes the sizes run-time ones, and the last is left to BLAS.
    for m, k, n in (101, 300, 43), (47, 261, 130), (48, 256, 64), (5, 4, 3):
        shapes = (m, k), (k, n), (m, n)
        a, b, total = (np.asarray(rng.normal(size=x), dtype, order) for x in shapes)
        expected, tolerance = a.astype(float) @ b, 100 * np.finfo(dtype).eps * k**0.5
        before = total.copy()
        assert_allclose(compiled(a, b, total), 2 * expected.T, rtol=0, atol=tolerance)
        assert_allclose(total, before + expected, rtol=0, atol=tolerance)


def test_a_sum_is_not_moved_above_the_check_that_guards_it():
    def f(x, far):
        y = x * 2
        part, total = x[far], 0.0
        for i in range(len(x)):
            total += x[i] * x[far]
        return total + part + y[far % 7]

    gradient, x = pg.grad(f, mode="native"), np.ones(500)
    for far in 1, 2:
        assert gradient(x, far)[far] == 504
    with pytest.raises(IndexError, match="out of bounds"):
        gradient(x, 2**39)


def test_an_index_that_a_branch_guards_does_not_stop_the_lanes(passes):
    def f(x):
        table = np.zeros((6, len(x)))
        table[0] = x
        for t in range(1, 6):
            for s in range(len(x)):
                total = table[t - 1, s]
                if s != 0:
                    total += np.sin(table[t - 1, s - 1])
                if s > 1 and x[s] > 0:
                    total *= np.cos(table[t - 1, s - 2])
                table[t, s] = total
        return table[-1].sum()

    assert_agrees(f, *vectors(19))
    assert has_lanes(passes[-1], next(ir.loops_around(nodes(passes[-1], ir.CALL)[0])))


@pytest.mark.parametrize(
    "guard",
    [
        lambda s, x: s >= 1,
        lambda s, x: s != 1,
        lambda s, x: s != 0,
        lambda s, x: s < 2,
        lambda s, x: not s > 1,
        lambda s, x: s > 1 or x[s] > 0,
        lambda s, x: x[s] > 0 or s > 1,
        lambda s, x: not (s < 2 and x[s] < 9),
        lambda s, x: not (s < 2 and x[s] > 9),
    ],
)
def test_a_negative_index_wraps_under_any_guard(guard):
    def f(x):
        out = np.zeros(len(x))
        for s in range(len(x)):
            out[s] = x[s - 2] if guard(s, x) else -x[s - 3]
        return out

    x = np.arange(1.0, 10)
    assert_array_equal(pg.jit(f, mode="native")(x), f(x))


def two_checks(x):
    total = 0.0
    for i in range(len(x)):
        total += x[int(x[i] < -5) * 10**6]
        if x[i] < 0:
            raise ValueError(f"bad {i}")
    return total


def by_diagonals(x):
    table = np.zeros((41, 41))
    for i in range(40):
        for j in range(40):
            if x[40 * i + j] < 0:
                raise ValueError(f"bad {i}, {j}")
            table[i + 1, j + 1] = np.logaddexp(table[i, j + 1], table[i + 1, j]) * x[j]
    return table.sum()


def by_alternate_chunks(x):
    y = np.zeros(len(x) + 1)
    for i in range(len(x)):
        if x[i] < 0:
            raise ValueError(f"bad {i}")
        y[i] += np.sin(x[i])
        y[i + 1] += np.cos(x[i])
    return y @ y


@pytest.mark.parametrize("transform", [pg.jit, pg.grad])
@pytest.mark.parametrize(
    ("f", "bad"),
    [(two_checks, [0, 1]), (by_diagonals, [30, 40]), (by_alternate_chunks, range(3000, 99_999))],
)
def test_the_error_is_the_first_that_python_meets(f, bad, transform):
    compiled, x = transform(f, mode="native"), np.ones(100_000)
    x[bad], x[bad[0]] = -9, -1
    with pytest.raises(ValueError, match=r"^bad") as expected:
        f(x)
    with pytest.raises(ValueError, match=f"^{expected.value}$"):
        compiled(x)


def test_an_array_is_not_made_before_its_length_is_checked():
    def f(x, places):
        length, total = places[0] - 5, 0.0
        for i in range(len(places)):
            total += np.sin(x[places[i]])
        z = np.zeros(length)
        z[places[0]] = 1.0
        return total + z[places[1]]

    with pytest.raises(ValueError, match="negative dimensions"):
        pg.value_and_grad(f, mode="native")(np.ones(3), np.zeros(50, int))


def test_a_place_that_is_fixed_only_because_terms_cancel():
    def f(x, m):
        out = np.zeros(9)
        for i in range(len(x)):
            width = (i + 1) * len(m) - i * len(m)
            if width >= 0:
                out[width] += x[i]
        return out

    compiled = pg.jit(f, mode="native")
    for m in vectors(3, 4):
        assert_array_equal(compiled(np.arange(64.0), m), f(np.arange(64.0), m))


def test_a_loop_that_scatters_by_constant_places():
    def f(x):
        y = x.copy()
        for _ in range(5):
            y[np.arange(12)[::-1] * 2 % 12] = x * 2
        return y @ y

    assert_agrees(f, *vectors(12))


def test_threads_leave_a_few_long_recurrences_their_lanes(passes):
    def f(x):
        total = 0.0
        for i in range(len(x)):
            level = x[i]
            for _ in range(1000):
                level = np.sin(level) + 0.1 * x[i]
            total += level
        return total

    (x,) = vectors(40)
    assert_allclose(pg.jit(f, mode="native")(x), f(x))
    _, trips, chunks = ir.loops_around(nodes(passes[-1], ir.CALL)[0])
    assert chunks.attrs["threads"] and has_lanes(passes[-1], trips)


@pytest.mark.parametrize("weight", [4.0, 1e-9, 0.0])
def test_the_curvature_of_a_small_determinant(passes, weight):
    """A determinant has degree 4, so five points give its curvature along a line exactly."""
    a, way = np.random.default_rng(0).normal(size=(2, 4, 4))
    a[3] = a[0] + weight * np.eye(4)[3]
    along = [np.linalg.det(a + step * way) for step in range(-2, 3)]
    found = np.vdot(pg.hvp(np.linalg.det, mode="native")(a, way), way)
    assert_allclose(found, np.dot([-1, 16, -30, 16, -1], along) / 12, rtol=1e-11)
    assert all(x.block.owner.op is ir.IF for x in nodes(passes[-1], ops.EXCHANGE))
