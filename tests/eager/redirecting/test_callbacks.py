"""The user's own code, reached from C or from Python's syntax rather than by a plain call."""

import bisect
import ctypes
import dataclasses
import functools
import heapq
import itertools
import math
import operator
import types

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support.agreement import differences, vectors

import plaingrad as pg


class Angle:
    def __init__(self, radians):
        self.radians = radians

    def __lt__(self, other):
        return math.sin(self.radians) < math.sin(other.radians)

    def __add__(self, other):
        return Angle(math.atan(self.radians) + other.radians)

    def __abs__(self):
        return math.cosh(self.radians)

    def __iter__(self):
        yield math.cos(self.radians)
        yield math.sin(self.radians)

    def __setitem__(self, power, base):
        self.radians = math.pow(base, power)

    def set_slope(self, slope):
        self.radians = math.atan(slope)

    slope = property(None, set_slope)


class Halvings:
    def __init__(self, x):
        self.x, self.left = x, 3

    def __iter__(self):
        return self

    def __next__(self):
        if not self.left:
            raise StopIteration
        self.x, self.left = math.sin(self.x) / 2, self.left - 1
        return self.x


def sorted_in_place(angles):
    angles.sort(reverse=True)
    return angles[1].radians


def on_a_heap(angles):
    heap = []
    for angle in angles:
        heapq.heappush(heap, (0, angle))
    heapq.heappop(heap)
    return heapq.heappop(heap)[1].radians


def inserted(angles):
    line = []
    for angle in angles[1:]:
        bisect.insort(line, angle)
    return line[bisect.bisect(line, angles[0]) - 1].radians


def updated(angles):
    box = types.SimpleNamespace(angle=angles[0])
    box.angle += angles[1]
    angles[2] += box.angle
    angles[3][2] = angles[2].radians
    angles[4].slope = angles[3].radians
    return angles[4].radians


def by_cosine(a, b):
    return math.cos(a.radians) - math.cos(b.radians)


@pytest.mark.parametrize(
    "use",
    [
        lambda angles: sorted(angles)[1].radians * max(angles).radians * min(*angles).radians,
        lambda angles: sorted(zip(angles, "abcde", strict=True))[0][0].radians,
        lambda angles: heapq.nsmallest(2, angles, key=abs)[1].radians,
        lambda angles: min(angles, key=functools.cmp_to_key(by_cosine)).radians,
        lambda angles: abs(sum(angles[1:], angles[0])),
        lambda angles: functools.reduce(operator.add, itertools.accumulate(angles)).radians,
        lambda angles: sum(x * x * x for x in angles[0]) + sum(angles[1]),
        lambda angles: math.prod([x + 1 for x in Halvings(angles[0].radians)]),
        sorted_in_place,
        on_a_heap,
        inserted,
        updated,
    ],
)
def test_math_works_in_methods_that_python_calls(use):
    def f(x):
        return use([Angle(radians) for radians in x])

    (x,) = vectors(5)
    assert_allclose(pg.grad(f, mode="eager")(x), differences(f, [x]), rtol=1e-5, atol=1e-7)


def test_compiled_code_gets_the_real_memory_of_a_constant():
    vector = np.ctypeslib.ndpointer(np.float64)
    copy = ctypes.CFUNCTYPE(None, vector, vector, ctypes.c_size_t)(ctypes._memmove_addr)

    def f(x):
        weights = np.zeros(3)
        copy(weights, np.arange(3.0), 24)
        return weights @ x

    assert pg.grad(f, mode="eager")(np.ones(3)).tolist() == [0, 1, 2]


class Base:
    def __add__(self, other):
        return 2.0

    def __radd__(self, other):
        return 3.0

    def __lt__(self, other):
        return 5.0

    def __gt__(self, other):
        return 7.0


class Heir(Base):
    pass


class Usurper(Base):
    def __radd__(self, other):
        return 11.0


@pytest.mark.parametrize("right", [Base, Heir, Usurper])
@pytest.mark.parametrize("operate", [operator.add, operator.iadd, operator.lt])
def test_the_reflected_method_of_a_subclass_has_its_turn_as_in_python(operate, right):
    slope = pg.grad(lambda x: x * operate(Base(), right()), mode="eager")(1.0)
    assert slope == operate(Base(), right())


def test_getattr_with_a_default_runs_a_property_once():
    class Counter:
        count = 0

        @property
        def following(self):
            self.count += 1
            return self.count

    def f(x):
        return x * getattr(Counter(), "following", 0) * getattr(x, "missing", 3.0)

    assert pg.grad(f, mode="eager")(2.0) == 3.0


def test_a_typed_cache_tells_equal_arguments_apart():
    @functools.lru_cache(typed=True)
    def weight(flag):
        return 2.0 if flag is True else 3.0

    assert pg.grad(lambda x: x * weight(1.0) * weight(True), mode="eager")(1.0) == 6.0


def test_post_init_sees_only_the_fields():
    @dataclasses.dataclass
    class Wave:
        phase: float

        def __post_init__(self):
            self.height = math.sin(self.phase) * len(vars(self))

    assert pg.grad(lambda x: Wave(x).height, mode="eager")(0.0) == 1.0
