"""One checker for every library function. A row is a function and the arguments to call it with.

Each row is held to NumPy for its value, type, dtype, shape, writes and view-or-copy, and to finite
differences for its gradient. That goes for compiled code and for both routes of the eager tier.
"""

import copy
import inspect
import warnings
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np
import pytest
from eager.on_eager_tier import ROUTES, EagerCall, is_inexact
from numpy.testing import assert_allclose, assert_array_equal

import plaingrad as pg


@dataclass
class Draw:
    """An array to draw. A negative length is drawn at two sizes, so that it becomes run-time."""

    shape: tuple
    fill: object

    def __call__(self, rng, extra):
        return self.fill(rng, tuple(dim if dim >= 0 else extra - dim for dim in self.shape))


def normal(*shape, dtype=np.float64):
    return Draw(shape, lambda rng, size: rng.normal(size=size).astype(dtype))


def uniform(low, high, *shape):
    return Draw(shape, lambda rng, size: rng.uniform(low, high, size))


def complex_normal(*shape):
    return Draw(shape, lambda rng, size: rng.normal(size=size) + 1j * rng.normal(size=size))


def integers(low, high, *shape, dtype=np.int64):
    return Draw(shape, lambda rng, size: rng.integers(low, high, size).astype(dtype))


def flags(*shape):
    return Draw(shape, lambda rng, size: rng.random(size) < 0.5)


def row(function, *arguments, gradient=True, name=None):
    """`gradient=False` is for points where finite differences mean nothing, such as ties."""
    is_lambda = function.__name__ == "<lambda>"
    label = name or (_text_of(function) if is_lambda else function.__name__)
    return pytest.param(function, arguments, gradient, id=label)


def _text_of(function):
    code = function.__code__
    return f"{'.'.join(code.co_names[:3]) or 'operators'}:{code.co_firstlineno}"


def table(rows):
    """`test_rows = table([row(...), ...])`."""

    @pytest.mark.parametrize(("function", "arguments", "gradient"), rows)
    def test(function, arguments, gradient):
        check(function, arguments, gradient)

    return test


def error_table(rows):
    """Each row is a mistake, for which compiled code must raise what Python raises."""

    @pytest.mark.parametrize(("function", "arguments", "_"), rows)
    def test(function, arguments, _):
        rng = np.random.default_rng(0)
        args = [x(rng, 0) if isinstance(x, Draw) else x for x in arguments]
        with pytest.raises(Exception) as expected:
            function(*copy.deepcopy(args))
        with pytest.raises(Exception) as got:
            pg.jit(function, mode="native")(*args)
        # NumPy has private subclasses of the built-in errors.
        public = next(kind for kind in expected.type.__mro__ if "._" not in kind.__module__)
        assert isinstance(got.value, public) and not isinstance(got.value, pg.Error), got.value
        for route in ROUTES:
            with pytest.raises(public) as got:
                EagerCall(route, function, args, lambda *_: None)
            assert not isinstance(got.value, pg.Error), got.value

    return test


def refusal_table(rows):
    """Each row is `(function, text of the refusal)`, and is called on a matrix."""

    @pytest.mark.parametrize(("function", "text"), rows, ids=[text for _, text in rows])
    def test(function, text):
        with pytest.raises(pg.CannotCompileError, match=text):
            pg.jit(function, mode="native")(np.ones((3, 3)))

    return test


def leaves(result):
    if isinstance(result, tuple | list):
        return [leaf for item in result for leaf in leaves(item)]
    return [result]


def is_single(things):
    return any(np.asarray(x).dtype.char in "fF" for x in things if is_inexact(x))


def check(function, arguments, gradient=True):
    varies = any(isinstance(x, Draw) and min(x.shape, default=0) < 0 for x in arguments)
    compiled, sloped = pg.jit(function, mode="native"), {}
    for extra in (0, 2) if varies else (0,):
        rng = np.random.default_rng(extra)
        args = [x(rng, extra) if isinstance(x, Draw) else x for x in arguments]
        with warnings.catch_warnings(action="ignore"):
            ours, theirs = copy.deepcopy(args), copy.deepcopy(args)
            expected = function(*theirs)
            check_outcome = partial(check_value, expected, theirs)
            check_outcome(compiled(*ours), ours)
            check_eager = None
            if gradient and any(map(is_inexact, args)) and any(map(is_inexact, leaves(expected))):
                check_eager = check_gradient(function, args, leaves(expected), rng, sloped)
            for route in ROUTES if not extra else ():
                if check_eager:
                    check_eager(EagerCall(route, function, args, check_outcome))
                else:
                    with suppress(pg.NotDifferentiableError):
                        EagerCall(route, function, args, check_outcome)


def check_value(expected, theirs, got, ours):
    assert type(got) is type(expected)
    tolerance = 1e-5 if is_single([*theirs, *leaves(expected)]) else 1e-11
    for x, y in zip(leaves([got, ours]), leaves([expected, theirs]), strict=True):
        assert type(x) is type(y)
        if is_inexact(y):
            assert_allclose(x, y, rtol=tolerance, atol=tolerance, strict=True)
        elif not inspect.isroutine(y):
            assert_array_equal(x, y, strict=True)
    assert sharing(got, ours) == sharing(expected, theirs)


def sharing(result, args):
    arrays = [x for x in leaves(args) if isinstance(x, np.ndarray)]
    found = [x for x in leaves(result) if isinstance(x, np.ndarray)]
    return [[np.shares_memory(x, arg) for arg in arrays] for x in found]


def check_gradient(function, args, expected, rng, sloped):
    """Checks compiled code, and gives what checks a call on the eager tier."""

    def like(x):
        real = rng.normal(size=np.shape(x))
        return real + 1j * rng.normal(size=np.shape(x)) if np.iscomplexobj(x) else real

    def loss(weights, *args):
        total = 0.0
        for weight, leaf in zip(weights, leaves(function(*args)), strict=True):
            if weight is not None:
                total = total + np.sum(np.where(np.isfinite(leaf), leaf, 0) * weight).real
        return total

    weights = [like(x) if is_inexact(x) else None for x in expected]
    positions = tuple(k + 1 for k, x in enumerate(args) if is_inexact(x))
    differentiated = sloped.setdefault(positions, pg.grad(loss, positions, mode="native"))
    single = is_single([*args, *expected])
    step, tolerance = (2e-3, 2e-2) if single else (1e-6, 1e-5)
    ways, differences = [], []
    for position in positions:
        x = args[position - 1]
        way = like(x)

        def moved(by, x=x, way=way, position=position):
            nudged = copy.deepcopy(args)
            if isinstance(x, np.ndarray):
                nudged[position - 1] += by * way
            else:
                nudged[position - 1] = type(x)(x + by * way)
            return loss(weights, *nudged)

        ways.append(way)
        differences.append((moved(step) - moved(-step)) / (2 * step))

    def check_slopes(slopes):
        for position, slope, way, difference in zip(
            positions, slopes, ways, differences, strict=True
        ):
            x = args[position - 1]
            assert (np.shape(slope), slope.dtype) == (np.shape(x), np.asarray(x).dtype)
            assert_allclose(np.vdot(slope, way).real, difference, rtol=tolerance, atol=tolerance)

    def check_eager(call):
        """Reverse mode is held to the same differences, and forward mode to reverse mode."""
        pairs = zip(weights, expected, strict=True)
        seeds = [np.conj(weight) * np.isfinite(x) for weight, x in pairs if weight is not None]
        slopes = call.pull(seeds)
        check_slopes(slopes)
        pairs = zip(seeds, call.push(slopes), strict=True)
        forward = sum(np.vdot(u, np.where(u == 0, 0, tangent)).real for u, tangent in pairs)
        close = 1e-3 if single else 1e-8
        assert_allclose(forward, sum(np.vdot(x, x).real for x in slopes), rtol=close, atol=close)

    check_slopes(differentiated(weights, *args))
    return check_eager
