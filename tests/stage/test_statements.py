"""Exceptions, context managers, generators that go step by step, and reflection."""

import contextlib
import dataclasses
import enum
import fractions
import functools
import inspect
import io
import itertools
import logging
import math
import re
import sys
import warnings

import numpy as np
import pytest
from agreement import assert_agrees, vectors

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


def rising(x):
    yield 0.0
    for v in x:
        if v > 0:
            yield v
            yield v * v


def averager():
    total = count = 0
    while True:
        value = yield total / max(count, 1)
        total, count = total + value, count + 1


def generators_step_by_step(x):
    stream, mean = rising(x), averager()
    total = next(stream) + next(mean)
    for a, b in zip(rising(-x), stream, strict=False):
        total += mean.send(a * b)
        if total > 0.01:
            break
    return total + next(stream, 3.0) + sum(stream)


class Countdown:
    def __init__(self, value):
        self.value = value

    def __iter__(self):
        return self

    def __next__(self):
        self.value /= 2
        if self.value < 0.1:
            raise StopIteration
        return self.value


def iterators(x):
    items = iter(x)
    total = sum(a * b for a, b in zip(items, items, strict=False))
    for key, group in itertools.groupby(x, lambda v: v > 0):
        total = total * 0.5 + key * sum(group)
    return total + sum(Countdown(x @ x))


class Model:
    made = 0

    def __init__(self, rate, shift=1.0):
        self.__dict__.update(locals())
        del self.self
        Model.made += 1

    def step_up(self, v):
        return v * self.rate


def counted(function):
    @functools.wraps(function)
    def wrapper(*args):
        wrapper.calls += 1
        return function(*args)

    wrapper.calls = 0
    return wrapper


def reflection(x):
    before, model, step = Model.made, Model(x[0]), counted(np.sin)
    view = vars(model)
    model.shift = x[1]
    for v in x:
        view["rate"] += step(getattr(model, "step_" + "up")(v)) if v > 0 else 0
    law = eval("rate * np.exp(shift)", {"np": np}, view)
    return law + step.calls * x[2] + (Model.made - before) + sum(view.values())


def classes_inside(x):
    @dataclasses.dataclass
    class Base:
        value: float
        scale: float = 2.0

        def size(self):
            return self.value * self.scale * x[0]

    class Doubled(Base):
        def size(self):
            return 2 * super().size()

    return Doubled(x[1]).size() + sum(dataclasses.astuple(Base(x[2])))


def unlike_values_on_two_paths(x):
    weights, shift = (x**2, "none") if x[0] > 0.2 else (1.0, x[1])
    law = (lambda v: v * x[3]) if x[1] > 0 else functools.partial(np.multiply, x[2])
    return np.sum(law(weights * x)) + (0 if isinstance(shift, str) else shift)


def shape_is_set(x):
    y = x[:6] * x[0]
    y.shape = 2, -1
    return y[1] @ y[0]


NAMES = np.array(["H2", "O2", "H2O"])


def text_as_data(x):
    atoms = [sum(int(n or 1) for _, n in re.findall(r"([A-Z])(\d*)", name)) for name in NAMES]
    return x[:3] @ atoms + x[:3][NAMES == "O2"][0] * len(NAMES[np.argmax(x[:3])])


def recursion_that_records(x):
    leaves, calls = [], 0

    def split(part):
        nonlocal calls
        calls += 1
        if np.ptp(part) < 0.3:
            leaves.append(part.mean())
            return part * 2
        middle = part.mean()
        return np.concatenate([split(part[part <= middle]), split(part[part > middle])])

    return split(x) @ np.arange(len(x)) * calls + leaves[1]


def recursion_with_a_cache(x):
    @functools.cache
    def value(step, level):
        if step == 40:
            return max(level * x[0], 0.0)
        return (value(step + 1, level + 1) + value(step + 1, level - 1)) / 2 + x[1] ** 2

    return value(0, 0)


def arm_that_is_never_taken(x):
    if x[0] > 100:
        with open("dump.txt", "w") as file:
            file.write(str(x))
    return x @ x


class Sign(enum.IntEnum):
    DOWN, UP = 0, 1


class Shifted:
    def __new__(cls, value):
        made = super().__new__(cls)
        made.value = value + fractions.Fraction(1, 4)
        return made


def made_in_unusual_ways(x):
    sign = Sign(int(x[0] > 0.2))
    names = inspect.signature(Model.step_up).parameters
    return x[sign] * len(sign.name) * Shifted(x[len(names)]).value


def text_in_memory(x):
    table = np.loadtxt(io.StringIO("a,b\n1,2\n3,4.5\n"), delimiter=",", skiprows=1)
    with contextlib.redirect_stdout(io.StringIO()) as said:
        print("four")
    return (table @ x[:2]).sum() * len(said.getvalue())


def match_on_unlike_tuples(x):
    total = 0.0
    for v in x:
        match ("up", v) if v > 0 else ("down", v, 2.0):
            case ("up", size):
                total += size**2
            case ("down", size, weight):
                total -= np.average(x, weights=x**2 if size < -0.6 else None) * weight
    return total


@pytest.mark.parametrize(
    "function",
    [
        *(exception_in_the_middle_of_an_expression, exception_leaves_a_loop),
        *(errors_of_the_library, errors_known_beforehand, context_managers),
        *(generators_step_by_step, iterators, reflection, classes_inside),
        *(unlike_values_on_two_paths, shape_is_set, text_as_data, recursion_that_records),
        *(arm_that_is_never_taken, made_in_unusual_ways, text_in_memory, match_on_unlike_tuples),
        pytest.param(recursion_with_a_cache, marks=pytest.mark.slow),
    ],
)
def test_agrees_with_python(function):
    assert_agrees(function, *vectors(7, 7, 7))


def test_a_short_loop_with_a_large_body_is_not_unrolled(passes):
    def f(x, count):
        def simulate(v):
            for _ in range(4):
                for _ in range(4):
                    v = np.sin(v * x) / (2 + np.cos(v)) + np.exp(-v * v) * np.tanh(v + x) * v * x
                    v = np.sin(v * x) / (2 + np.cos(v)) + np.exp(-v * v) * np.tanh(v + x) * v * x
            return v

        return sum([simulate(x * k) for k in range(count)])

    assert pg.jit(f, mode="native")(0.3, 12) == pytest.approx(f(0.3, 12))
    assert sum(node.op.name == "tanh" for node in passes[0].body.walk()) <= 32


def test_a_logger_is_heard_once_its_level_is_lowered(caplog):
    log = logging.getLogger("a.model")

    def f(x):
        log.debug("x is %.1f", x)
        return x * x

    slope = pg.grad(f, mode="native")
    slope(1.0)
    with caplog.at_level(logging.DEBUG, "a"):
        slope(2.0)
    assert caplog.messages == ["x is 2.0"]


def test_text_of_all_kinds_is_written(capsys):
    @dataclasses.dataclass
    class Point:
        x: float

    def f(x):
        found = [f"{v:.2f}" for v in x if v > 0]
        sys.stdout.write(", ".join(found).rjust(40) + "-" * len(found))
        print("up" if x[0] > 0 else None, Point(x[1]), {"found": found}, file=sys.stderr)

    (x,) = vectors(7)
    f(x)
    expected = capsys.readouterr()
    pg.jit(f, mode="native")(x)
    assert capsys.readouterr() == expected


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
