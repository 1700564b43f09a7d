"""What the tests of routines share: operands of every size, and errors in ulps against mpmath."""

import itertools
from math import inf

import mpmath
import numpy as np

from plaingrad import ir


def grid(values, count, dtype):
    return list(np.array(list(itertools.product(values, repeat=count)), dtype).T)


def exact_values(reference, operands, bits):
    with mpmath.workprec(bits):
        rows = zip(*[operand.tolist() for operand in operands], strict=True)
        return [reference(*map(mpmath.mpmathify, row)) for row in rows]


def ulps(got, exact, size):
    """The error in units of the last place of `size`. Infinity is one step past the largest."""
    info = np.finfo(got.dtype)
    top = mpmath.ldexp(1, info.maxexp)
    if np.isnan(got):
        return inf
    got, exact = (max(-top, min(x, top)) for x in (mpmath.mpf(float(got)), exact))
    exponent = mpmath.frexp(min(abs(size), float(info.max)))[1] - 1 if size else info.minexp
    return float(mpmath.ldexp(abs(got - exact), info.nmant - max(exponent, info.minexp)))


def assert_within(bound, errors, operands):
    worst = np.argmax(errors)
    assert errors[worst] <= bound, [operand[worst] for operand in operands]


def spread(rng, dtype, count):
    """Finite numbers of every size and both signs, with more of them where the results vary."""
    info = np.finfo(dtype)
    sizes = [
        rng.uniform(0, 1, count),
        rng.uniform(0, 5, count),
        rng.uniform(0, 50, count),
        1 + rng.choice([-1, 1], count) * 2 ** rng.uniform(-info.nmant, -1, count),
        2 ** rng.uniform(-info.nmant - 8, info.nmant + 8, count),
        2 ** rng.uniform(info.minexp - info.nmant, info.maxexp - 1, count),
    ]
    return rng.permutation(np.concatenate(sizes) * rng.choice([-1, 1], 6 * count)).astype(dtype)


def neighbours(points, dtype):
    points = np.array(points, dtype)
    return np.concatenate([np.nextafter(points, -inf), points, np.nextafter(points, inf)])


def extremes(dtype):
    info = np.finfo(dtype)
    return [float(x) for x in (info.smallest_subnormal, info.smallest_normal, info.max)]


def around(*points):
    """The floats beside each point and its negative, and others that close in from both sides."""

    def edges(rng, dtype):
        steps = 2.0 ** -rng.uniform(1, np.finfo(dtype).nmant, 20)
        near = np.outer(points, [*(1 - steps), *(1 + steps)]).astype(dtype)
        sizes = np.concatenate([neighbours(points, dtype), near.ravel()])
        return np.concatenate([sizes, -sizes])

    return edges


def clamped(function):
    """mpmath has no overflow to stop it, so it is slow on huge operands."""
    return lambda x: function(max(-2000, min(x, 2000)))


def reachable(function, found):
    for node in function.body.walk():
        if node.op is ir.CALL:
            reachable(node.attrs["function"], found)
    found.add(function)
    return found
