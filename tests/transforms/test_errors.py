"""A mistake raises what Python would raise, at the user's line. What we cannot do is named."""

import math
import traceback

import numpy as np
import pytest

import plaingrad as pg


def pick(x, i):
    return x[i]


def indexed(x, index):
    total = 0.0
    for i in index:
        total += pick(x, i)
    return total


def test_index_error_has_the_users_frames():
    slope = pg.grad(indexed)
    with pytest.raises(
        IndexError, match="index 7 is out of bounds for axis 0 with size 3"
    ) as caught:
        slope(np.ones(3), np.array([0, 1, -3, 2, 7, 1, 9, 1, 1]))
    frames = [(f.name, f.line) for f in traceback.extract_tb(caught.tb)[-2:]]
    assert frames == [("indexed", "total += pick(x, i)"), ("pick", "return x[i]")]
    assert slope(np.ones(3), np.zeros(9, int)).tolist() == [9, 0, 0]


class Unphysical(Exception):
    def __init__(self, value):
        super().__init__(f"{value:.1f} is unphysical")


def checked(x):
    if x[0] < -5:
        raise Unphysical(x[0])
    if x[0] < 0:
        raise ValueError(f"negative: {x}")
    return x[0]


@pytest.mark.parametrize(
    ("function", "good", "bad"),
    [
        (lambda x: math.sqrt(x), 1.0, -1.0),
        (lambda x: math.log(x), 1.0, 0.0),
        (lambda x: math.exp(x), 1.0, 1e4),
        (lambda x: 1 / x, 1.0, 0.0),
        (lambda x: x * int(x), 1.0, math.nan),
        (lambda x: (x + np.ones(3)).sum(), np.ones(3), np.ones(4)),
        (lambda x: x[x > 0].max(), np.ones(3), -np.ones(3)),
        (lambda x: x.reshape(-1, 2).sum(), np.ones(4), np.ones(5)),
        (lambda x: x[0] if x > 0 else 0.0, np.ones(1), np.ones(2)),
        (lambda x: x * np.zeros(int(x)).size, 2.0, -2.0),
        (lambda x: x.missing if x[0] < 0 else x[0], np.ones(1), -np.ones(1)),
        (checked, np.ones(2), -np.ones(2)),
        (checked, np.ones(2), np.full(2, -7.0)),
    ],
)
def test_raises_what_python_raises_and_only_then(function, good, bad):
    slope = pg.value_and_grad(function, mode="native")
    assert slope(good)[0] == pytest.approx(function(good))
    with pytest.raises(Exception) as expected:
        function(bad)
    with pytest.raises(expected.type) as caught:
        slope(bad)
    assert traceback.extract_tb(caught.tb)[-1].filename == __file__
    if function is checked:
        assert str(caught.value) == str(expected.value)


def test_an_impossible_allocation_is_a_memory_error():
    with pytest.raises(MemoryError):
        pg.jit(lambda n, k: np.ones(n)[k], mode="native")(2**55, np.arange(2))


def test_refusal_shows_the_line_and_the_cause():
    def f(x):
        return x * len(open(__file__).name)

    with pytest.raises(pg.CannotCompileError) as caught:
        pg.grad(f, mode="native")(1.0)
    assert str(caught.value).splitlines()[:5] == [
        "cannot compile a call of io.open.",
        "",
        f"  {__file__}:{f.__code__.co_firstlineno + 1}, in f",
        "    return x * len(open(__file__).name)",
        "                   ^^^^^^^^^^^^^^",
    ]


def test_an_unsupported_argument_is_refused_by_name():
    with pytest.raises(pg.CannotCompileError, match="subok"):
        pg.grad(lambda x: np.sin(x, subok=False), mode="native")(1.0)


def test_an_integer_beyond_64_bits_does_not_wrap():
    def factorial(n):
        product = 1
        for k in range(1, n + 1):
            product *= k
        return product

    assert pg.jit(factorial, mode="native")(20) == math.factorial(20)
    with pytest.raises(pg.CannotCompileError, match="64 bits"):
        pg.jit(factorial, mode="native")(21)
    with pytest.warns(pg.FallbackWarning, match="64 bits"):
        assert pg.jit(factorial)(21) == math.factorial(21)


def test_bit_tricks_on_active_memory_are_refused():
    with pytest.raises(pg.NotDifferentiableError, match="bits"):
        pg.grad(lambda x: (x.view(np.int64) >> 1).view(float).sum())(np.ones(2))
