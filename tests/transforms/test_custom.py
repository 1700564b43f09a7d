"""Rules of the user's own. The black boxes are real ones: C functions, through ctypes."""

import ctypes
import ctypes.util
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.agreement import differences, forget_compiled_code, vectors

import plaingrad as pg

pytestmark = pytest.mark.parametrize("mode", ["native", "eager"])

libm = ctypes.CDLL(ctypes.util.find_library("m"))
for function in libm.sinh, libm.cosh:
    function.argtypes, function.restype = [ctypes.c_double], ctypes.c_double


@pg.custom_vjp
def c_sinh(x):
    return libm.sinh(x)


c_sinh.defvjp(lambda x: (c_sinh(x), x), lambda x, cotangent: (cotangent * libm.cosh(x),))


@pg.custom_jvp
def smooth_sinh(x):
    return libm.sinh(x)


@pg.custom_jvp
def smooth_cosh(x):
    return libm.cosh(x)


smooth_sinh.defjvp(lambda xs, ts: (smooth_sinh(*xs), smooth_cosh(*xs) * ts[0]))
smooth_cosh.defjvp(lambda xs, ts: (smooth_cosh(*xs), smooth_sinh(*xs) * ts[0]))


@pg.custom_jvp
def raw_sinh(x):
    return libm.sinh(x)


@raw_sinh.defjvp
def raw_sinh_rule(primals, tangents):
    return libm.sinh(primals[0]), libm.cosh(primals[0]) * tangents[0]


def recurrence(x, sinh):
    total = 0.1
    for value in x:
        total = 0.3 * sinh(total * value) + value if value > -1 else total
    return total


@pytest.mark.parametrize("sinh", [c_sinh, smooth_sinh, raw_sinh])
def test_a_black_box_in_a_loop(mode, sinh):
    (x,) = vectors(12)
    value, gradient = pg.value_and_grad(recurrence, mode=mode)(x, sinh)
    assert_allclose(value, recurrence(x, np.sinh))
    assert_allclose(gradient, differences(recurrence, (x, np.sinh)), atol=1e-8)
    if sinh is not smooth_sinh:
        assert_allclose(pg.vjp(recurrence, x, sinh, mode=mode)[1](1.0)[0], gradient)
    assert_allclose(pg.jit(recurrence, mode=mode)(x, sinh), value)


@pytest.mark.parametrize("sinh", [smooth_sinh, raw_sinh])
def test_a_custom_jvp_serves_forward_mode(mode, sinh):
    x, v = vectors(12, 12)
    found = pg.jvp(recurrence, (x, sinh), (v, None), mode=mode)[1]
    assert_allclose(found, differences(recurrence, (x, np.sinh)) @ v, atol=1e-8)


def test_rules_that_call_custom_functions_give_any_order(mode):
    third = pg.grad(pg.jacobian(pg.grad(lambda x: smooth_sinh(2 * x))), mode=mode)
    assert_allclose(third(0.4), 8 * np.cosh(0.8))


def test_forward_mode_through_a_custom_vjp_says_what_to_do(mode):
    with pytest.raises(pg.NotDifferentiableError, match=r"(?s)c_sinh.*custom_jvp"):
        pg.jvp(c_sinh, (1.0,), (1.0,), mode=mode)
    assert_allclose(pg.jacobian(lambda x: c_sinh(x) * np.ones(3), mode=mode)(1.0), np.cosh(1.0))


@pg.custom_vjp
def clipped(x, limit):
    return x


clipped.defvjp(lambda x, limit: (x, limit), lambda limit, g: (np.clip(g, -limit, limit), None))


def test_a_backward_rule_need_not_be_linear(mode):
    gradient = pg.grad(lambda x: np.sum(clipped(x, limit=3) ** 2), mode=mode)
    assert_array_equal(gradient(np.arange(12.0)), [0, 2, *[3] * 10])


MATRIX = np.eye(12) * 4 + np.arange(144.0).reshape(12, 12) / 144


@pg.custom_vjp
def solved(b):
    return np.linalg.solve(MATRIX, b) ** 3


solved.defvjp(
    lambda b: (solved(b), {"x": np.linalg.solve(MATRIX, b)}),
    lambda kept, g: (np.linalg.solve(MATRIX.T, 3 * kept["x"] ** 2 * g),),
)


def test_second_derivatives_through_a_custom_vjp_that_reads_a_global(mode):
    def f(b, solve):
        return np.sum(np.sin(solve(b)))

    b, v = vectors(12, 12)
    plain = pg.hessian(f, mode=mode)(b, solved.__wrapped__)
    assert_allclose(pg.hessian(f, mode=mode)(b, solved), plain, atol=1e-12)
    assert_allclose(pg.hvp(f, mode=mode)(b, v, solved), plain @ v, atol=1e-12)


def test_a_rule_defined_inside_with_constant_arguments(mode):
    def f(x):
        def scaled(function, y):
            return function(y)

        scaled = pg.custom_vjp(scaled, nondiff_argnums=(0,))
        scaled.defvjp(lambda g, y: (g(y), y), lambda g, y, seed: (10 * seed * g(y),))
        return scaled(np.exp, x)

    assert_allclose(pg.grad(f, mode=mode)(1.0), 10 * np.e)


CALLS = []


@pg.custom_vjp
def running_sum(x):
    CALLS.append(ctypes.c_int(len(x)))
    return np.cumsum(x), len(x)


running_sum.defvjp(
    lambda x: (running_sum(x), None), lambda _, seeds: (np.cumsum(seeds[0][::-1])[::-1],)
)


def test_black_boxes_draws_and_prints_happen_once_at_any_size(mode, capsys):
    def f(x, rng):
        print("start")
        noise = rng.normal()
        sums, count = running_sum(x * noise)
        return sums.sum() / count

    forget_compiled_code()
    ours, theirs = np.random.default_rng(0), np.random.default_rng(0)
    for size in 5, 6, 7, 1:
        CALLS.clear()
        found = pg.grad(f, mode=mode)(np.ones(size), ours)
        assert_allclose(found, theirs.normal() * np.arange(size, 0, -1) / size)
        assert (len(CALLS), capsys.readouterr().out) == (1, "start\n")


@pytest.mark.parametrize("is_opaque", [False, True])
@pytest.mark.parametrize(
    ("cotangents", "kind", "text"),
    [
        (lambda g: g, TypeError, "backward rule of doubled must return a tuple with one cotangent"),
        (lambda g: (g[1:],), ValueError, r"backward rule of doubled.*\(2,\), and must have \(3,\)"),
        (lambda g: ({"a": g},), TypeError, "backward rule of doubled.*is a dict"),
    ],
)
def test_a_rule_that_returns_the_wrong_thing_is_named(mode, is_opaque, cotangents, kind, text):
    @pg.custom_vjp
    def doubled(x):
        return 2 * x

    def backward(_, g):
        if is_opaque:
            libm.sinh(0.0)
        return cotangents(g)

    doubled.defvjp(lambda x: (2 * x, None), backward)
    with pytest.raises(kind, match=text):
        pg.grad(lambda x: doubled(x).sum(), mode=mode)(np.ones(3))


@pytest.mark.parametrize(
    "transform", [pg.grad, lambda f, mode: pg.jacobian(f, 0, "forward", mode=mode)]
)
def test_a_tangent_of_the_wrong_shape_is_named(mode, transform):
    @pg.custom_jvp
    def doubled(x):
        return 2 * x

    doubled.defjvp(lambda xs, ts: (2 * xs[0], ts[0][1:]))
    with pytest.raises(ValueError, match=r"jvp rule of doubled returned has the shape \(2,\)"):
        transform(lambda x: doubled(x).sum(), mode=mode)(np.ones(3))


def test_a_closed_over_variable_is_never_dropped(mode):
    def f(x):
        @pg.custom_vjp
        def times(y):
            return x * y

        times.defvjp(lambda y: (times(y), None), lambda _, g: (g,))
        return times(x)

    with pytest.raises(pg.NotDifferentiableError, match="times"):
        pg.grad(f, mode=mode)(2.0)


def test_a_write_to_an_argument_is_never_dropped(mode):
    @pg.custom_vjp
    def doubled(x):
        x *= 2
        return x

    doubled.defvjp(lambda x: (doubled(x), None), lambda _, g: (2 * g,))
    with pytest.raises(pg.NotDifferentiableError, match=r"doubled.*writes to an argument"):
        pg.grad(lambda x: doubled(x).sum() + x.sum(), mode=mode)(np.ones(3))


def test_a_missing_rule_and_a_pickled_one(mode):
    with pytest.raises(pg.NotDifferentiableError, match="defjvp"):
        pg.grad(pg.custom_jvp(lambda x: x), mode=mode)(1.0)
    assert_allclose(pickle.loads(pickle.dumps(pg.grad(raw_sinh, mode=mode)))(1.0), np.cosh(1.0))


@pg.custom_jvp
def softplus(x):
    return np.log1p(np.exp(x))


softplus.defjvp(lambda xs, ts: (softplus(*xs), (1 - 1 / (1 + np.exp(xs[0]))) * ts[0]))


@pg.custom_jvp
def solve(a, b):
    return np.linalg.solve(a, b)


@solve.defjvp
def solve_rule(primals, tangents):
    x = solve(*primals)
    return x, solve(primals[0], tangents[1] - tangents[0] @ x)


def test_a_rule_may_call_its_function_on_primals_and_on_tangents(mode):
    with np.errstate(over="ignore"):
        assert pg.grad(softplus, mode=mode)(1000.0) == 1.0
    assert pg.hessian(softplus, mode=mode)(0.0) == 0.25

    def f(b):
        return np.sum(solve(MATRIX + np.diag(b), b) ** 2)

    b, v = vectors(12, 12)
    gradient = pg.grad(f, mode=mode)
    assert_allclose(gradient(b), differences(f, (b,)), atol=1e-8)
    change = (gradient(b + 1e-6 * v) - gradient(b - 1e-6 * v)) / 2e-6
    assert_allclose(pg.hvp(f, mode=mode)(b, v), change, atol=1e-7)


def test_a_rule_that_tests_its_tangents_is_not_transposed(mode):
    @pg.custom_jvp
    def doubled(x):
        return 2 * x

    @doubled.defjvp
    def by_iteration(primals, tangents):
        slope = 0.0 * tangents[0]
        while abs(tangents[0] - 0.5 * slope) > 1e-13:
            slope = 0.5 * slope + tangents[0]
        return 2 * primals[0], slope

    assert_allclose(pg.jvp(doubled, (1.0,), (1.0,), mode=mode), (2, 2))
    with pytest.raises(pg.Error, match=r"jvp rule of doubled, which tests its tangents"):
        pg.grad(doubled, mode=mode)(1.0)


def test_a_rule_sees_its_arguments_as_they_were_and_its_result_is_no_alias(mode):
    picked = pg.custom_jvp(lambda scale, x, index: x[index] * scale, nondiff_argnums=(0,))
    picked.defjvp(lambda scale, xs, ts: (picked(scale, *xs), ts[0][xs[1]] * scale))

    def f(x):
        index, scale, total = np.zeros(1, int), np.ones(1), 0.0
        for k in range(5):
            index[0] = k
            total += picked(scale, x, index)[0]
            scale *= 2
        same = clipped(x, 10)
        same *= 0
        return total + x[0]

    value, gradient = pg.value_and_grad(f, mode=mode)(np.ones(5))
    assert value == f(np.ones(5)) == 32
    assert_array_equal(gradient, [2, 2, 4, 8, 16])


@pg.custom_vjp
def second_in_memory(a):
    return ctypes.cast(a.ctypes.data, ctypes.POINTER(ctypes.c_double))[1]


def test_a_black_box_gets_the_layout_that_it_was_given(mode):
    compiled = pg.jit(lambda a: second_in_memory(np.asfortranarray(a)), mode=mode)
    assert compiled(np.array([[1.0, 2], [3, 4]])) == 3


STASH = {"slope": 0.0}


def stashing(x):
    STASH["slope"] = libm.cosh(x)
    return libm.sinh(x), None


def with_a_function(x):
    return abs(libm.sinh(x)), (x, np.positive if x > 0 else np.negative)


def with_a_closure(x):
    return libm.sinh(x), lambda g: g * np.cosh(x)


@pytest.mark.filterwarnings("ignore::plaingrad.FallbackWarning")
@pytest.mark.parametrize(
    ("fwd", "bwd", "slope"),
    [
        (stashing, lambda _, g: (g * STASH["slope"],), np.cosh),
        (
            with_a_function,
            lambda r, g: (r[1](g) * np.cosh(r[0]),),
            lambda x: np.sign(x) * np.cosh(x),
        ),
        (with_a_closure, lambda pullback, g: (pullback(g),), np.cosh),
    ],
)
def test_what_a_black_box_leaves_for_the_way_back_is_never_stale(mode, fwd, bwd, slope):
    function = pg.custom_vjp(libm.sinh)
    function.defvjp(fwd, bwd)
    forget_compiled_code()
    gradient = pg.grad(
        lambda x, rng: function(x + rng.random()), mode=mode.replace("native", "auto")
    )
    ours, theirs = np.random.default_rng(0), np.random.default_rng(0)
    for x in 0.1, -2.0, 1.3:
        assert_allclose(gradient(x, ours), slope(x + theirs.random()))


def test_first_mistakes_in_rules_name_the_rule(mode):
    forgetful, constant = pg.custom_vjp(np.sin), pg.custom_jvp(np.sin)
    forgetful.defvjp(lambda x: np.sin(x), lambda _, g: (g,))
    constant.defjvp(lambda xs, ts: (np.sin(xs[0]), np.cos(xs[0])))
    with pytest.raises(TypeError, match=r"forward rule of sin must return a pair"):
        pg.grad(lambda x: forgetful(x), mode=mode)(1.0)
    with pytest.raises(
        ValueError, match=r"jvp rule of sin returned does not depend on its tangents"
    ):
        pg.grad(lambda x: constant(x), mode=mode)(1.0)


def test_a_change_to_an_argument_happens_or_is_refused(mode):
    @pg.custom_vjp
    def noted(x, log):
        log.append(1)
        return 2 * x

    def f(x, start):
        log = list(start)
        return noted(x, log) * len(log)

    noted.defvjp(lambda x, log: (noted(x, log), None), lambda _, g: (2 * g, None))
    assert pg.value_and_grad(f, mode=mode)(1.0, ()) == (2.0, 2.0)
    with pytest.raises(pg.NotDifferentiableError, match=r"noted.*changes an argument"):
        pg.grad(f, mode=mode)(1.0, (0.5,))


def test_nondiff_argnums_beyond_the_arguments_is_refused(mode):
    product = pg.custom_vjp(lambda x, y: x * y, nondiff_argnums=(2,))
    product.defvjp(lambda x, y: (x * y, None), lambda y, _, cotangent: (y * cotangent,))
    with pytest.raises(TypeError, match="names argument 2, but <lambda> is called with 2"):
        pg.grad(lambda x: product(x, 3.0), mode=mode)(1.0)
