"""A long block becomes several functions. Here the parts are made tiny, so that all is cut."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.on_ir import difference

import plaingrad as pg
from plaingrad import ir
from plaingrad.codegen import cpu
from plaingrad.codegen.cpu import parts


@pytest.fixture
def tiny_parts(monkeypatch):
    monkeypatch.setattr(parts, "PART_WEIGHT", 4)
    monkeypatch.setattr(parts, "FEWEST_PARTS", 2)


def test_values_buffers_and_tapes_cross_from_part_to_part(tiny_parts):
    def power(base, n):
        return 1.0 if n == 0 else base * power(base, n - 1)

    def f(m, n):
        row, kept, total = m[0].copy(), [], 0.0
        while total < 30:
            row[len(kept) % 12] *= 0.5
            total += np.sum(row * row) if row[0] > 0 else 1.0 + row[1] ** 2
            kept.append(total)
        return np.sum(m @ m) * kept[n - 3] + power(row[2], n)

    m, way = np.random.default_rng(0).normal(size=(2, 12, 12))
    value, gradient = pg.value_and_grad(f, mode="native")(m, np.int64(3))
    assert_allclose(value, f(m, 3))
    assert_allclose(np.vdot(gradient, way), difference(f, m, way, 3), rtol=1e-6)


def test_an_error_in_a_part_ends_the_call(tiny_parts):
    def f(y, k):
        for i in range(len(k)):
            y[k[i]] += 1.0
            y[-1] += y[0] * 2 + y[1] * 3 + y[2]

    y, expected, k = np.zeros(4), np.zeros(4), np.array([0, 1, 99, 2])
    f(expected, k[:2])
    with pytest.raises(IndexError, match="99"):
        pg.jit(f, mode="native")(y, k)
    assert_array_equal(y, expected)


def test_no_function_grows_with_the_program():
    def chain(x):
        for _ in range(10 * parts.PART_WEIGHT):
            x = x * x
        return [x]

    text = cpu.emit_kernel(ir.build("chain", [ir.ArrayType(ir.FLOAT64)], chain)).text
    counts = [function.count("fmul") for function in text.split("define ")]
    assert max(counts) <= parts.PART_WEIGHT and sum(counts) == 10 * parts.PART_WEIGHT
