"""Objects and classes, and the built-in functions that look at them."""

import dataclasses
import enum
import fractions
import functools
import inspect

import numpy as np
import pytest
from support.agreement import assert_agrees, vectors

import plaingrad as pg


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


def shape_is_set(x):
    y = x[:6] * x[0]
    y.shape = 2, -1
    return y[1] @ y[0]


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


@pytest.mark.parametrize(
    "function", [reflection, classes_inside, made_in_unusual_ways, shape_is_set]
)
def test_agrees_with_python(function):
    assert_agrees(function, *vectors(7, 7, 7))


class Term:
    def __init__(self, value):
        self.value = value

    def __add__(self, other):
        return self.value + other.value

    def __sub__(self, other):
        return self.value - other.value

    def __rsub__(self, other):
        return 0.0

    def __lt__(self, other):
        return True


class Factor(Term):
    def __radd__(self, other):
        return self.value * other.value

    def __gt__(self, other):
        return False


def test_a_subclass_on_the_right_of_an_operator_is_asked_first():
    def f(x):
        a, b = Term(x), Factor(3 * x)
        c = a
        c += b
        return a + b, b + a, a - b, a < b, c

    assert pg.jit(f, mode="native")(2.0) == f(2.0) == (12, 8, -4, False, 12)


def test_round_hands_its_keyword_to_the_object():
    class Scaled(Term):
        def __round__(self, ndigits=0):
            return self.value * 10**ndigits

    assert pg.grad(lambda x: round(Scaled(x), ndigits=2), mode="native")(1.0) == 100


def test_the_parameter_of_a_default_lambda_is_no_variable_of_the_function():
    t = 3.0

    def f(x, activation=lambda t: t * t):
        return activation(x) * t + len(locals().keys() & {"x", "activation"})

    assert pg.value_and_grad(f, mode="native")(2.0) == (14, 12)


def test_super_with_arguments_needs_no_named_parameter():
    class Doubled(Term):
        def __sub__(*pair):
            return 2 * super(Doubled, pair[0]).__sub__(pair[1])

    assert pg.grad(lambda x: Doubled(x) - Term(1.0), mode="native")(5.0) == 2


def test_a_metaclass_that_makes_its_instances_gives_the_right_slope():
    class Maker(type):
        def __call__(cls, *args):
            return super().__call__(*args)

    class Box(metaclass=Maker):
        def __init__(self, x):
            self.x = x

    with pytest.warns(pg.FallbackWarning):
        assert pg.grad(lambda x: Box(x).x * x)(2.0) == 4
