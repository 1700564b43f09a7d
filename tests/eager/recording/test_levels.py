"""Derivatives inside derivatives, through the few calls on which every transform is built."""

import ctypes
import math

import numpy as np
import pytest
from eager.on_eager_tier import ROUTES, on_route
from numpy.testing import assert_allclose, assert_array_equal

import plaingrad as pg
from plaingrad import eager, ops
from plaingrad.library.derivatives import DIFFERENTIATOR, Rule
from plaingrad.library.values import result, value_of

X = np.array([0.5, -1.5, 2.0])


@pytest.fixture(autouse=True, params=ROUTES)
def route(request):
    with on_route(request.param):
        yield


def in_execution(function, *args):
    return eager.run(function, args, lambda found, plain: [plain(x) for x in found])


def linearised(f, x):
    execution = DIFFERENTIATOR.get()

    def body(inputs):
        return [value_of(execution.invoke(f, [result(inputs[0])], {}))]

    (out,), linear = execution.linearise(body, [value_of(x)])
    return result(out), linear


def pushed(f, x, way):
    return result(*linearised(f, x)[1].push([value_of(way)]))


def slope(f, x):
    return result(*linearised(f, x)[1].pull([value_of(1.0)]))


def cubes_in_place(x):
    y = x.copy()
    for k in range(len(y)):
        y[k] *= y[k] ** 2
    y[[0, 0]] = x[1] * x[0], y[0]
    return y.sum()


@pytest.mark.parametrize("inner", [slope, lambda f, x: [pushed(f, x, e) for e in np.eye(3)]])
def test_second_derivatives_through_writes(inner):
    def both(x):
        forward = pushed(lambda x: inner(cubes_in_place, x), x, np.ones(3))
        return forward, slope(lambda x: np.sum(inner(cubes_in_place, x)), x)

    assert_allclose(in_execution(both, X), [6 * X, 6 * X])


def test_levels_are_not_confused_and_may_be_skipped():
    def outer(x):
        return x * slope(lambda y: y * slope(lambda z: x * x * z + y, 1.0), 1.0)  # x ** 3

    assert in_execution(lambda: [slope(outer, 2.0), pushed(outer, 2.0, 1.0)]) == [12, 12]


@pytest.mark.parametrize("is_viewed", [False, True])
@pytest.mark.parametrize("fails", [False, True])
def test_an_inner_body_leaves_older_memory_and_its_tangents(is_viewed, fails):
    def outer(x):
        squares, ones, log = x * x, np.ones(3), []
        first = squares[0] if is_viewed else x[0] ** 2

        def inner(y):
            np.negative(ones, out=ones)
            squares[1:] *= y
            squares[:] = squares * x
            ones[0] = x[0] * y
            log.append(y)
            if fails:
                raise KeyError
            return squares[2] * ones[1]

        try:
            inner_slope = slope(inner, 3.0)
        except KeyError:
            inner_slope = -(x[2] ** 3)
        return squares @ ones + first + inner_slope + len(log)

    assert_allclose(in_execution(lambda: [slope(outer, X)]), [[2, -3, 4 - 12]])


def test_a_derivative_outlives_its_execution_and_later_writes():
    x = X.copy()
    _, linear = in_execution(lambda x: linearised(lambda x: x[::-1] * x, x), x)
    x[:] = 0

    def pull(u):
        return result(*linear.pull([value_of(u)]))

    for _ in range(2):
        assert_array_equal(in_execution(lambda: [pull(np.ones(3))]), [2 * X[::-1]])
    assert_array_equal(in_execution(lambda: [slope(lambda u: pull(u)[0], X)]), [[2, 0, 2]])


@pytest.mark.parametrize("keep", [lambda x: x, lambda x: x[0], lambda x: x[1:]])
@pytest.mark.parametrize("use", [lambda x: x, np.sin])
def test_an_active_value_cannot_outlive_its_level(keep, use):
    def leak():
        with pytest.raises(KeyError) as caught:
            slope(lambda x: {}[Holder(keep(x))], X)
        return [use(caught.value.args[0].held)]

    class Holder:
        def __init__(self, held):
            self.held = held

    with pytest.raises(pg.NotDifferentiableError, match="after that derivative ended"):
        in_execution(leak)


def with_rule(function, derivative, x):
    execution = DIFFERENTIATOR.get()

    def call(part, values):
        return [value_of(execution.invoke_opaque(part, list(map(result, values)), "boxed"))]

    def pull(residuals, cotangents):
        return [ops.scale(*cotangents, *call(derivative, residuals))]

    rule = Rule("boxed", lambda inputs: (call(function, inputs), inputs), None, pull)
    return result(*execution.apply_rule(rule, [value_of(x)]))


def test_a_rule_runs_a_black_box_and_older_levels_see_through_its_parts():
    def boxed(x):
        return with_rule(lambda x: ctypes.c_double(x).value ** 2, lambda x: 2 * x, x)

    def clear(x):
        return with_rule(math.sin, math.exp, x)

    found = in_execution(lambda: [slope(boxed, 3.0), slope(lambda x: slope(clear, x), 1.0)])
    assert found == [6, math.e]


def overwrite(x):
    x[0] = 0
    return x


@pytest.mark.parametrize(
    ("mistake", "text"),
    [
        (lambda: pushed(lambda x: with_rule(np.sin, np.cos, x), X, X), "boxed, whose custom_vjp"),
        (lambda: slope(lambda x: with_rule(lambda y: x * y, np.cos, x), 1.0), "boxed.*not among"),
        (lambda: slope(lambda x: with_rule(np.sin, lambda y: x * y, x), 1.0), "boxed.*not among"),
        (lambda: slope(lambda x: with_rule(lambda _: hash(x), np.cos, x), 1.0), "plain number"),
        (
            lambda: slope(lambda x: with_rule(overwrite, np.cos, x)[0], X),
            "`boxed` has .* and writes",
        ),
    ],
)
def test_a_rule_never_drops_a_dependence(mistake, text):
    with pytest.raises(pg.NotDifferentiableError, match=text):
        in_execution(mistake)


@pytest.mark.parametrize("is_viewed", [False, True])
def test_the_way_back_sees_what_a_rule_noted_and_may_read_a_constant(is_viewed):
    def f(w):
        noted, first = {}, w[0] if is_viewed else 0.0

        def forward(v):
            noted["v"] = v
            return v * v * pg.stop_gradient(w), None

        squared = pg.custom_vjp(lambda v: forward(v)[0])
        squared.defvjp(forward, lambda _, u: (2 * u * noted["v"] * pg.stop_gradient(w),))
        return squared(w).sum() + 0 * first

    assert_array_equal(pg.grad(f, mode="eager")(X), 2 * X * X)
