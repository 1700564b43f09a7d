"""`try` and `with`, around what raises at run time."""

import contextlib
import math
import warnings

import numpy as np
import pytest
from support.agreement import assert_agrees, vectors

import plaingrad as pg


class Diverged(ArithmeticError):
    def __init__(self, last):
        super().__init__(f"diverged at {last}")
        self.last = last


def checked(v):
    if v > 0.3:
        raise Diverged(v * v)
    return v


def exception_in_the_middle_of_an_expression(x):
    total, seen = 0.0, []
    for v in x:
        try:
            total += checked(v) * (seen.append(v) or 2)
        except Diverged as error:
            total *= error.last
            continue
        else:
            total += 1
        finally:
            total += len(seen)
    return total


def exception_leaves_a_loop(x):
    total = 0.0
    try:
        for v in x:
            total += checked(v)
    except (KeyError, ArithmeticError):
        return total * x[0]
    return total


def errors_of_the_library(x):
    total = 0.0
    for v in x:
        try:
            total += np.linalg.cholesky(np.array([[v, 0], [0, 1]]))[0, 0] + math.log(0.5 - v)
        except np.linalg.LinAlgError:
            total += v
        except ValueError:
            total -= v * v
    return total


def errors_known_beforehand(x):
    try:
        import a_module_that_is_not_there  # noqa: F401
    except ImportError:
        try:
            count = len(x[0])
        except TypeError:
            count = 2
    try:
        return {"a": 1}["b"]
    except KeyError:
        return x[count] ** 2


class Scaled:
    def __init__(self, state):
        self.state = state

    def __enter__(self):
        self.state *= 2
        return self

    def __exit__(self, *details):
        self.state += 1


@contextlib.contextmanager
def changed(settings, **changes):
    before = dict(settings)
    settings.update(changes)
    try:
        yield settings
    finally:
        settings.update(before)


def context_managers(x):
    y, settings = x.copy(), {"rate": x[0]}
    for v in x:
        with Scaled(y), changed(settings, rate=v) as now, contextlib.suppress(Diverged):
            if v < -0.6:
                break
            y[0] += now["rate"] * checked(v)
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        warnings.warn("never shown", stacklevel=1)
    return y @ x * settings["rate"]


@pytest.mark.parametrize(
    "function",
    [
        exception_in_the_middle_of_an_expression,
        exception_leaves_a_loop,
        errors_of_the_library,
        errors_known_beforehand,
        context_managers,
    ],
)
def test_agrees_with_python(function):
    assert_agrees(function, *vectors(7, 7, 7))


def test_an_exception_that_no_handler_takes_comes_out_after_the_cleanup():
    def f(x, y):
        try:
            return checked(x)
        except KeyError:
            return 0.0
        finally:
            y[0] += 1

    y = np.zeros(1)
    with pytest.raises(Diverged, match="diverged at 4"):
        pg.jit(f, mode="native")(2.0, y)
    assert y[0] == 1
