# ruff: noqa: E501
import math
import random
from collections import namedtuple
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse

import plaingrad as pg

X = np.array([0.3, -1.2, 2.5, 0.8])


def check(f, *args, **options):
    """What is under test is the checker, and the eager tier has no code to compile."""
    return pg.check_grad(f, *args, **{"mode": "eager"} | options)


def text(report):
    return str(report).replace(f"{Path(__file__).parent}/", "")


def line_of(f, offset):
    return f.__code__.co_firstlineno + offset


def with_slope(f, slope):
    ruled = pg.custom_jvp(f)
    ruled.defjvp(lambda primals, tangents: (f(*primals), slope(*primals) * tangents[0]))
    return ruled


# Each is an elementwise function, its slope in closed form, and a point.
HARD = {
    "ordinary": (np.sin, np.cos, X),
    "single": (np.tanh, lambda x: 1 / np.cosh(x) ** 2, X.astype(np.float32)),
    "tiny and steep": (lambda x: np.sin(1e9 * x), lambda x: 1e9 * np.cos(1e9 * x), X * 1e-9),
    "tiny and gentle": (np.exp, np.exp, X * 1e-9),
    "tiny with cancellation": (lambda x: np.exp(x) - 1 + x, lambda x: np.exp(x) + 1, X * 1e-12),
    "tiny and single": (np.exp, np.exp, (X * 1e-9).astype(np.float32)),
    "huge and gentle": (np.square, lambda x: 2 * x, X * 1e9),
    "huge and wavy": (np.sin, np.cos, X * 1e9),
    "mixed scales": (np.log, np.reciprocal, np.array([1e-9, 1.0, 1e9])),
    "large value": (lambda x: 1e9 + x**2, lambda x: 2 * x, X),
    "large factor": (lambda x: 1e200 * np.sin(x), lambda x: 1e200 * np.cos(x), X),
    "small factor": (lambda x: 1e-200 * np.sin(x), lambda x: 1e-200 * np.cos(x), X),
    "hidden cancellation": (lambda x: (1e8 + np.sin(x)) - 1e8, np.cos, X),
    "hidden single": (lambda x: np.sin(x.astype(np.float32)).astype(float), np.cos, X),
    "near an edge": (np.arcsin, lambda x: (1 - x * x) ** -0.5, np.array([1 - 1e-9, 1e-7 - 1])),
    "near zero": (np.sqrt, lambda x: 0.5 / np.sqrt(x), np.array([1e-12, 1e-30]) * 1.0),
    "on an edge": (lambda x: x**1.5 + x, lambda x: 1.5 * x**0.5 + 1, np.array([0.0, 1.0])),
    "near a kink": (lambda x: np.abs(x - 1), lambda x: np.sign(x - 1), 1 + X * 1e-5),
    "steep at zero": (lambda x: np.tanh(1e12 * x), lambda x: 1e12 + 0 * x, np.zeros(2)),
    "narrow": (
        lambda x: np.exp(-1e8 * (x - 1) ** 2),
        lambda x: -2e8 * (x - 1) * np.exp(-1e8 * (x - 1) ** 2),
        1 + X * 5e-5,
    ),
}


@pytest.mark.parametrize("name", HARD)
def test_the_right_slope_passes_and_one_entry_off_by_a_hundredth_does_not(name):
    f, slope, x = HARD[name]
    report = check(lambda x: np.sum(with_slope(f, slope)(x)), x)
    assert report.status == "agrees" and report.checked == x.size, report
    off = np.where(np.arange(x.size) == 0, 1.01, 1.0).astype(x.dtype)
    report = check(lambda x: np.sum(with_slope(f, lambda x: off * slope(x))(x)), x)
    assert not report and [(k.kind, k.name) for k in report.findings] == [("wrong", "x[0]")], report
    assert report.findings[0].slope == pytest.approx(slope(x)[0], rel=2e-3)


def rosenbrock(x):
    return np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


@pytest.mark.parametrize(
    ("f", "x"),
    [
        (rosenbrock, np.ones(3)),
        (rosenbrock, np.ones(3, np.float32) + np.float32(1e-4)),
        (lambda x: np.sum(x**4), np.zeros(2)),
        (lambda x: x**1.5, 0.0),
        (lambda x: 1 - np.cos(x), 1e-9),
        (lambda x: np.log(1 + np.exp(x)), -40.0),
        (np.tanh, 30.0),
        (lambda x: 1 + np.sum(np.exp(-(x**4))), np.linspace(2.0, 2.45, 40)),
        (lambda x: x + np.sin(x), 1e9),
        (lambda x: math.log(x) + math.sqrt(1 - x), 1 - 1e-8),
        (lambda x: np.sum(np.floor(x)) + x[0], X),
        (lambda x: np.sum(np.exp(x) / np.sum(np.exp(x))) + 0 * x[0], X),
        (lambda x: np.log(np.sum(np.exp(x))), np.array([0.0, -50.0, -np.inf, 3.0])),
        (lambda z: np.sum(np.abs(z) ** 3 + (z * z[0]).imag), X + 1j * X[::-1]),
        (lambda z: np.sum(np.exp(z).real), (X + 0j).astype(np.complex64)),
        (lambda z: abs(z * z + 1), 1 + 2j),
        (lambda x: x * x, np.float32(3)),
        (lambda x: np.sum(x), np.zeros(0)),
        (lambda x: 3, 1.0),
        (lambda a: np.linalg.cholesky(a).sum(), np.asfortranarray([[2.0, 0.5], [0.5, 1.0]])),
        (lambda x: np.sum(x - x.mean()), X),
        (lambda x: np.sum(X * (np.cumsum(x) - np.cumsum(x).mean())), X),
        (lambda x: 1 + np.sum(np.sort(x) * X), (X * 1e-9).astype(np.float32)),
        (lambda x: 1e6 + 1e-9 * np.sum(np.abs(x - 0.7) * X), X),
        (lambda r: np.sum(r["a"] ** 2 * r["n"]), np.array([(1.5, 2)], [("a", "f8"), ("n", "i4")])),
    ],
)
def test_no_false_alarm(f, x):
    report = check(f, x)
    assert report.status == "agrees", report


def test_the_stored_entries_of_a_sparse_matrix():
    report = pg.check_grad(lambda a: (a @ X).sum() ** 2, scipy.sparse.csr_array(np.diag(X)))
    assert report and report.checked == 4


def test_an_object_that_cannot_be_moved_is_not_passed():
    report = pg.check_grad(lambda p: p(2.0), np.poly1d([1.0, 2.0]))
    assert not report and text(report) == (
        "The gradient of <lambda> cannot be checked here: there is no way to take steps in p."
    )


def test_a_rule_that_is_wrong_only_in_single_precision():
    ruled = with_slope(np.sin, lambda x: np.cos(x) * (1.1 if x.dtype == np.float32 else 1))
    assert check(lambda x: ruled(x).sum(), X)
    assert check(lambda x: ruled(x).sum(), X.astype(np.float32)).status == "wrong"


def test_a_slope_that_the_value_hides_is_not_passed():
    report = check(lambda x: 1e20 + np.sin(x), 1.0)
    assert not report
    assert text(report) == (
        "The gradient of <lambda> cannot be checked here: finite differences do not settle.\n\n"
        "Rounding or noise in the value hides its slope. Check at another point, take large "
        "constants out of\nthe value, or tighten the tolerances of its solvers."
    )


def test_the_report_counts_the_entries_that_it_could_not_pin_down():
    assert text(check(lambda x: x[0] + 1e-30 * np.sin(x[1]), np.ones(2))) == (
        "The gradient of <lambda> agrees with finite differences in 2 entries.\n\n"
        "The slope of 1 entry is so small beside the rounding of the value that an error of 1% "
        "there might\nnot show."
    )


@pytest.mark.parametrize(
    ("f", "slope", "x"),
    [
        (np.sin, np.zeros_like, 1e9),  # long steps give a slope of zero
        (lambda x: (1e8 + x) - 1e8, np.zeros_like, 1.0),  # and here short ones do
        (lambda x: float(np.float32(x)), np.zeros_like, 1.3),
        (lambda x: float(np.float32(x)) + x, np.ones_like, 1.3),
        (lambda x: x + 1e-3 * np.sin(1e3 * x), np.ones_like, 1.0),
        (np.floor, np.ones_like, 100.5),
        (lambda x: max(x, 0.0), np.ones_like, -1e-3),
    ],
)
def test_it_is_not_enough_that_some_step_agrees(f, slope, x):
    assert not check(with_slope(f, slope), x)


@pg.custom_vjp
def damp(rate):
    return np.exp(-rate)


def damp_back(out, cotangent):
    return (-out * cotangent * np.where(out < 1e-3, 1.01, 1.0),)


damp.defvjp(lambda rate: (np.exp(-rate), np.exp(-rate)), damp_back)
softplus = with_slope(lambda x: np.logaddexp(0, x), lambda x: 1 / (1 + np.exp(-x)))


@dataclass
class Params:
    gain: float
    decay: np.ndarray
    label: str = "a"


def loss(params, data):
    level = softplus(params.gain) * damp(params.decay)
    return np.sum(level * data)


@pytest.mark.parametrize("mode", ["native", "eager"])
def test_a_wrong_rule_is_named_with_the_entry(mode):
    report = pg.check_grad(loss, Params(0.0, np.array([0.1, 0.2, 0.3, 9.0])), np.ones(4), mode=mode)
    assert not report and report.culprit.name == "damp"
    assert report.findings[0].slope == pytest.approx(-math.log(2) * math.exp(-9))
    assert text(report) == (
        f"""\
The gradient of loss disagrees with finite differences at params.decay[3].

  entry             gradient        differences
  params.decay[3]   -8.639657e-05   -8.554116e-05   off by 1%

The rule of damp is at fault. Checked alone, its slope for the argument rate[3] is off by 1%.

  test_check_grad.py, in damp_back
    {line_of(damp_back, 0)}  def damp_back(out, cotangent):  <- the rule

  test_check_grad.py, in loss
    {line_of(loss, 1)}  level = softplus(params.gain) * damp(params.decay)  <- the call that was checked"""
    )


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_one_small_entry_of_many_is_found_in_few_calls(dtype):
    rate, calls = np.random.default_rng(1).uniform(0, 5, (200, 100)).astype(dtype), iter(range(999))

    def f(rate):
        next(calls)
        return np.sum(damp(rate))

    assert check(f, rate).checked == 20_000
    rate[123, 45] = 7.0
    assert [x.name for x in check(f, rate).findings] == ["rate[123, 45]"]
    assert next(calls)


def test_a_gradient_that_is_wrong_everywhere_stops_the_search():
    report = check(lambda x: np.sum(with_slope(np.sin, np.sin)(x)), np.linspace(1, 2, 1000))
    assert len(report.findings) == 5 and report.checked + report.unchecked == 1000
    assert text(report).endswith("The search stopped with 995 entries unchecked.")


def test_entries_are_named_as_the_user_would_write_them():
    Pair = namedtuple("Pair", "left right")
    double = with_slope(lambda z: 2 * z, lambda z: 3.0)

    def f(count, nest, *rest):
        return count * (double(nest["a"][1].right).imag + nest["b"] + double(rest[0]))

    report = check(f, 2, {"a": [1, Pair(1.0, 1j)], "b": 1.0}, 1.0, argnums=(1, -1))
    assert [x.name for x in report.findings] == ["nest['a'][1].right.imag", "rest[0]"]
    assert [x.slope for x in report.findings] == pytest.approx([4, 4])


def test_options():
    def f(x, *, power):
        return with_slope(np.exp, lambda x: 1.001 * np.exp(x))(x) ** power, "aux"

    assert not check(f, 0.0, power=2, has_aux=True)
    assert check(f, 0.0, power=2, has_aux=True, rtol=2e-3)
    assert check(f, 0.0, power=2, has_aux=True, atol=3e-3).gradient == pytest.approx(2.002)
    assert not check(f, 0.0, power=2, has_aux=True, atol=1e-3)


def test_bad_input():
    with pytest.raises(ValueError, match="rtol must be a finite number that is not negative"):
        check(np.sin, 1.0, rtol=-1)
    with pytest.raises(TypeError, match="check_grad expected a function, not float"):
        check(1.0, 1.0)
    with pytest.raises(pg.NotDifferentiableError, match="real scalar"):
        check(lambda x: x, X)
    with pytest.raises(pg.Error, match="check_grad cannot run inside a function that is being"):
        pg.grad(lambda x: x * bool(pg.check_grad(np.sin, x)), mode="eager")(1.0)


def test_a_kink_is_no_fault():
    report = check(lambda x: np.sum(np.maximum(x, -1.2) + 3 * x), X)
    assert report and report.status == "kink"
    assert text(report) == (
        """\
The gradient of <lambda> agrees with finite differences, at a kink in x[1].

  entry   gradient   differences
  x[1]    3.5        3 to the left, 4 to the right   a kink

The gradient lies between the slopes of the two sides, as it should at a kink."""
    )
    assert check(with_slope(np.abs, lambda x: 2.0), 0.0).status == "wrong"


def test_many_kinks_do_not_hide_a_wrong_entry():
    x = np.where(np.arange(3000) % 2, 1.0, 2.0)
    report = check(lambda x: np.sum(np.abs(x - 1) + x + damp(x)), x)
    assert report.status == "kink" and report.checked == 3000
    x[2000] = 7.0
    report = check(lambda x: np.sum(np.abs(x - 1) + 1e3 * damp(x)), x)
    assert (report.status, report.findings[0].name) == ("wrong", "x[2000]")


def test_a_jump_is_not_called_a_wrong_gradient():
    report = check(lambda x: x + (2 if x >= 1 else 0), 1.0)
    assert not report and text(report) == (
        """\
The gradient of <lambda> cannot be checked here: the function is discontinuous in x.

  entry   gradient   differences
  x       1          none          the value jumps by -2 to the left

No derivative exists at a jump. Check at a point nearby."""
    )


def test_stop_gradient_is_pointed_out():
    def f(x):
        return x * pg.stop_gradient(x)

    assert text(check(f, 2.0)).endswith(
        f"""\
Differences see through stop_gradient, so this may be as you intend.

  test_check_grad.py, in f
    {line_of(f, 1)}  return x * pg.stop_gradient(x)  <- held constant"""
    )


STEPS, HISTORY, SCRATCH = 0, [], np.ones(4)


class Model:
    calls = 0

    def __init__(self):
        self.weights, self.noise, self.state = X.copy(), np.random.default_rng(0), np.ones(4)


@pytest.mark.parametrize("mode", ["auto", "eager"])
def test_every_run_starts_from_the_same_state_and_leaves_it(mode, capsys):
    draw, count = np.random.default_rng(5).normal, 1

    def f(x, model, table):
        global STEPS
        nonlocal count
        STEPS, count, Model.calls = STEPS + 1, count + 1, Model.calls + 1
        HISTORY.append(1.0)
        x *= 2
        SCRATCH[:] += 1
        model.state = model.state * 2
        table["runs"] += 1
        print("running")
        noise = model.noise.normal(size=4) + draw() + np.random.rand() + random.random()
        scale = STEPS * count * Model.calls * len(HISTORY) * table["runs"]
        return scale * np.sum(np.sin(x + noise) * SCRATCH * model.state * model.weights)

    x, model, table = X.copy(), Model(), {"runs": 0}
    streams = np.random.get_state()[1:3], random.getstate()
    assert check(f, x, model, table, argnums=(0, 1), mode=mode).checked == 12
    assert check(f, x, model, table, mode=mode).status == "agrees"
    assert (STEPS, HISTORY, count, Model.calls, table) == (0, [], 1, 0, {"runs": 0})
    assert (x == X).all() and (SCRATCH == 1).all() and (model.state == 1).all()
    assert model.noise.normal() == np.random.default_rng(0).normal()
    assert draw() == np.random.default_rng(5).normal()
    np.testing.assert_equal((np.random.get_state()[1:3], random.getstate()), streams)
    assert capsys.readouterr().out == ""


def test_the_state_is_put_back_after_an_error():
    def f(x, seen):
        seen[0] = 5.0
        raise KeyError("mine")

    with pytest.raises(KeyError, match="mine"):
        check(f, 1.0, seen := np.zeros(1))
    assert seen[0] == 0


def test_a_function_that_does_not_repeat_itself():
    report = check(lambda x: x * np.random.default_rng().random(), 1.0)
    assert not report and text(report) == (
        "The gradient of <lambda> cannot be checked here: the same arguments gave different values."
        "\n\nDifferences need a function that repeats itself. Seed the generators that it makes, "
        "and pass what it\nreads from clocks, files or iterators as arguments."
    )


def test_steps_keep_the_sign_on_which_a_loop_depends():
    def f(x):
        assert x[0] > 0 or pytest.fail("a step crossed zero")
        return x[1] ** 2

    assert check(f, np.array([1e-3, 1.0]))


def distance(a, b):
    return np.sqrt(np.sum((a - b) ** 2) + a[0])


def spoiled_slope(x):
    unused = np.sqrt(x - x) + np.log(-1 - x * x)
    return np.where(x > 9, unused, x).sum() + distance(x, x)


@pytest.mark.parametrize("mode", ["native", "eager"])
def test_an_infinity_that_is_only_in_the_derivative(mode):
    report = pg.check_grad(spoiled_slope, np.array([0.0, 1.0]), mode=mode)
    assert not report and report.origin.within == "derivative"
    assert text(report) == (
        f"""\
The value of spoiled_slope is finite, but its gradient is inf at x[0].

An infinity first arises only in the derivative, from the slope of sqrt(0).

  test_check_grad.py, in distance
    {line_of(distance, 1)}  return np.sqrt(np.sum((a - b) ** 2) + a[0])  <- infinity only in the derivative

Keep the operand away from that point, as in np.sqrt(x + 1e-12), or give the step a slope with
plaingrad.custom_jvp."""
    )


def spoiled_value(x):
    y = np.where(x > 0, np.sqrt(x), 0.0)
    for k in range(300):
        y[k % 4] = y[k % 4] * 0.5 + np.log(298.5 - k + 0 * x[0])
    z = y * 2
    return z.sum()


def test_a_nan_in_the_value_is_traced_past_one_that_is_discarded():
    assert text(pg.check_grad(spoiled_value, X)) == (
        f"""\
The value of spoiled_value is nan.

A NaN first arises in the value, from log(-0.5).

  test_check_grad.py, in spoiled_value
    {line_of(spoiled_value, 3)}  y[k % 4] = y[k % 4] * 0.5 + np.log(298.5 - k + 0 * x[0])  <- NaN in the value"""
    )


def overflow(x):
    big = np.exp(1000 * x)
    return np.sum(big / big.sum())


def from_constants(x):
    shift = np.log(np.array([1.0, -1.0]))
    return np.sum(x[:2] + shift)


def by_rule(x):
    y = x * 2
    z = with_slope(np.sin, lambda x: np.nan * x)(y)
    return z.sum()


def in_memory(x):
    y = np.zeros(4)
    y[1] = (x[0] - 0.3) ** 0.25
    y[2] = x[1]
    return y.sum()


@pytest.mark.parametrize(
    ("f", "offset", "within", "what", "operation"),
    [
        (overflow, 1, "value", "infinity", "exp(2500)"),
        (from_constants, 1, "value", "NaN", "NumPy's 'invalid value'"),
        (by_rule, 2, "derivative", "NaN", "the rule of sin"),
        (in_memory, 2, "derivative", "infinity", "the slope of 0 ** 0.25"),
    ],
)
def test_origins(f, offset, within, what, operation):
    origin = check(f, X * [1, 1, 1, 0.1]).origin
    assert (origin.within, origin.what, origin.operation) == (within, what, operation)
    assert origin.position.line == line_of(f, offset)


def test_a_nan_in_the_data_is_named():
    report = check(loss, Params(0.0, np.ones(2)), np.array([1.0, np.nan]))
    assert "A NaN comes in with the data: data[1] is nan.\n" in text(report)
    assert text(report).endswith("return np.sum(level * data)  <- the NaN is first used here")


def test_a_nan_in_the_point_is_not_put_down_to_one_that_was_discarded():
    def f(x):
        scale = np.nan_to_num(np.log(np.array([-1.0, 2.0])))
        return np.sum(x * scale)

    report = check(f, np.array([1.0, np.nan]))
    assert (report.origin.within, report.origin.position.line) == ("input", line_of(f, 2))
    assert list(report.non_finite_inputs) == ["x[1]"]


def test_a_gradient_that_only_tiny_steps_bear_out():
    ruled = with_slope(lambda x: x + float(np.float32(x)), np.ones_like)
    assert "x       1          2             tiny steps agree with the gradient" in text(
        check(ruled, 1.3)
    )


def test_a_fault_that_no_rule_explains():
    frozen = pg.jit(lambda x: pg.stop_gradient(x))  # which hides the call from the search
    report = pg.check_grad(lambda x: np.sum(frozen(np.array(x)) * x), [1.0] * 12)
    assert text(report).endswith(
        "  x[9]    1          2             off by 50%\n\n"
        "There are 2 more in the report's findings.\n\n"
        "A gradient is that of the path that the call takes. Look for a special case, such as `if x == 0`, or\n"
        "for an iteration that stops at once because its start is good enough: these give the right value,\n"
        "and another slope. No custom rule was found at fault, but the search does not look inside\n"
        "plaingrad.jit."
    )


def test_a_function_with_no_source_falls_back_quietly(recwarn):
    names = {"np": np}
    exec("def f(x):\n    y = x * x\n    return np.sqrt(y + x)", names)
    report = pg.check_grad(names["f"], 2.0)
    assert report and not report.is_compiled and not recwarn
    assert "  <string>, in f\n    3    <- infinity only" in str(pg.check_grad(names["f"], 0.0))


def test_a_compiled_function_is_held_to_the_plain_one():
    report = pg.check_grad(pg.jit(loss), Params(0.0, np.array([9.0])), np.ones(1))
    assert report.culprit.name == "damp"


@pytest.mark.parametrize("mode", ["auto", "eager"])
def test_a_special_case_is_not_blamed_on_the_compiler(mode):
    report = pg.check_grad(lambda x: 1.0 if x == 0 else np.expm1(x) / x, 0.0, mode=mode)
    assert report.status == "wrong" and not report.eager_differs
    assert "special case" in " ".join(str(report).split()) and "compiler" not in str(report)


def test_the_compiler_is_blamed_if_the_eager_tier_differs(monkeypatch):
    def miscompiled(f, *options, mode):
        return pg.grad(f if mode == "eager" else lambda x: 2 * f(x), *options, mode=mode)

    monkeypatch.setattr("plaingrad.reports.checking.checker.grad", miscompiled)
    report = pg.check_grad(np.sin, 0.5)
    assert report.status == "wrong" and report.eager_differs and "compiler's" in str(report)
