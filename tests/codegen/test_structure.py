"""What the speed rests on: fusion, registers, BLAS and vectors."""

import numpy as np
import pytest
from support.on_ir import reverse_slope, staged

from plaingrad import ir, ops
from plaingrad.analysis import Buffers
from plaingrad.codegen import cpu
from plaingrad.codegen.lanes import plan_lanes
from plaingrad.transforms.passes import pipeline

VECTOR, INDICES = np.ones(1000), np.zeros(1000, int)


def lowered(function):
    return pipeline.to_loops(pipeline.simplify(function), zero_wins=False)


def nodes(function, op):
    return [node for node in function.body.walk() if node.op is op]


def test_a_chain_of_elementwise_operations_is_one_loop():
    def f(x):
        y = np.exp(-x * x) + 2 * x
        return np.sum(np.where(y > 1, y, np.sqrt(y)) / (1 + x))

    function = lowered(staged(f, np.ones((30, 40))))
    assert len(nodes(function, ir.LOOP)) == 1 and not nodes(function, ops.ALLOC)


def test_an_update_in_place_needs_no_copy():
    def f(x):
        x *= np.sin(x)
        return x[0]

    function = lowered(staged(f, VECTOR))
    assert len(nodes(function, ir.LOOP)) == 1 and not nodes(function, ops.ALLOC)


def test_a_loop_on_three_vectors_touches_no_memory():
    def f(start):
        x, v = start.copy(), np.zeros(3)
        for _ in range(1000):
            v -= 0.01 * x / np.sum(x * x) ** 1.5
            x = x + 0.01 * v
        return x @ v

    function = lowered(staged(f, np.ones(3)))
    (loop,) = nodes(function, ir.LOOP)
    assert not nodes(function, ops.ALLOC)
    assert not any(isinstance(node.op, ops.Access) for node in loop.blocks[0].walk())


@pytest.mark.parametrize(("length", "calls"), [(4, 0), (64, 1)])
def test_only_a_large_product_calls_gemm(length, calls):
    function = lowered(staged(lambda m: np.sum(m.T @ m), np.ones((length, length))))
    assert cpu.emit_kernel(function).text.count("call void @blas.dgemm") == calls


def test_the_gradient_of_an_indexed_loop_has_no_inner_loop():
    def f(x, k):
        total = 0.0
        for i in range(len(x)):
            total += x[k[i]] * x[i]
        return total

    function = lowered(reverse_slope(staged(f, VECTOR, INDICES), VECTOR))
    assert all(loop.block is function.body for loop in nodes(function, ir.LOOP))


def dot(x, y, k):
    total = 0.0
    for i in range(len(x)):
        total += x[i] * y[i]
    return total


def stencil(x, y, k):
    for i in range(1, len(x) - 1):
        y[i] += x[i - 1] - np.exp(x[i + 1])
    return y[0]


def recurrence(x, y, k):
    for i in range(1, len(x)):
        y[i] = y[i - 1] * x[i]
    return y[0]


def horner(x, y, k):
    total = 0.0
    for i in range(len(x)):
        total = total * y[0] + x[i]
    return total


def scattered_product(x, y, k):
    for i in range(len(x)):
        y[k[i]] *= x[i]
    return y[0]


@pytest.mark.parametrize(
    ("f", "is_wide"),
    [
        (dot, True),
        (stencil, True),
        (recurrence, False),
        (horner, False),
        (scattered_product, False),
    ],
)
def test_only_independent_trips_share_a_vector(f, is_wide):
    function = lowered(staged(f, VECTOR, VECTOR.copy(), INDICES))
    (loop,) = nodes(function, ir.LOOP)
    assert (plan_lanes(loop, Buffers(function), vector_bytes=32) is not None) == is_wide
