"""Each elementwise primitive's derivative, in both modes, against finite differences."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose

from plaingrad import derive, ir, ops
from plaingrad.eager import interpret
from plaingrad.ops.special.declaration import Special

ELEMENTWISE = [op for op in ir.Op.named.values() if isinstance(op, ops.Elementwise)]


def cases():
    """A special function has no derivative in its leading operands, such as an order."""
    for op in ELEMENTWISE:
        count = len(op.fixed) if isinstance(op, Special) else 0
        for sample in op.samples:
            if (point := np.array(sample[count:])).dtype.kind in op.kinds:
                yield pytest.param(op, sample[:count], point, id=f"{op}{sample}")


CASES = list(cases())


def paired(f, point):
    function = ir.build("f", [ir.ArrayType(point.dtype)] * len(point), lambda *xs: [f(*xs)])
    return ir.verify(derive.jvp(function, range(len(point)), [0]))


def directions(point):
    """Along each real and imaginary axis, in proportion to the point."""
    units = [1, 1j] if point.dtype.kind == "c" else [1]
    return [unit * row.astype(point.dtype) for unit in units for row in np.diag(abs(point))]


def difference(f, point, way):
    return (f(point + 1e-6 * way) - f(point - 1e-6 * way)) / 2e-6


def test_each_primitive_with_partials_has_samples():
    """Or shares its partials with one that has."""
    sampled = {op.partials for op in ELEMENTWISE if op.samples}
    assert not [op for op in ELEMENTWISE if op.partials and op.partials not in sampled]


@pytest.mark.parametrize(("op", "fixed", "point"), CASES)
def test_partials_match_finite_differences(op, fixed, point):
    function = paired(partial(op, *fixed), point)
    for way in directions(point):
        expected = difference(lambda at: op.evaluate(*fixed, *at), point, way)
        assert_allclose(interpret(function, *point, *way)[1], expected, rtol=1e-7, atol=1e-8)


@pytest.mark.parametrize(("op", "fixed", "point"), CASES)
def test_transpose_is_the_adjoint(op, fixed, point):
    function = paired(partial(op, *fixed), point)
    parts = derive.split(function, len(point), 1)
    value, *residuals = interpret(parts.primal, *point)
    u = 0.7 - 1.9j if np.iscomplexobj(value) else 0.75
    pulled = interpret(ir.verify(derive.transpose(parts.linear, parts.residuals)), *residuals, u)
    for way in directions(point):
        pushed = interpret(function, *point, *way)[1]
        assert_allclose(np.vdot(pulled, way).real, np.vdot(u, pushed).real, rtol=1e-13)


@pytest.mark.parametrize(
    ("op", "fixed", "point"), [x for x in CASES if 1e-9 < abs(x.values[2][0]) < 1e9]
)
def test_partials_can_be_differentiated(op, fixed, point):
    once = paired(partial(op, *fixed), point)
    twice = derive.jvp(once, range(len(point)), [1])
    u = sum(k * way for k, way in enumerate(directions(point), 1))
    for way in directions(point):
        expected = difference(lambda at: interpret(once, *at, *u)[1], point, way)
        assert_allclose(interpret(twice, *point, *u, *way)[2], expected, rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize(
    ("op", "point", "slopes"),
    [
        (ops.absolute, [0.0], [0]),
        (ops.absolute, [0j], [0]),
        (ops.hypot, [0.0, 0.0], [0, 0]),
        (ops.maximum, [2.0, 2.0], [0.5, 0.5]),
        (ops.minimum, [2.0, 2.0], [0.5, 0.5]),
        (ops.power, [0.0, 2.0], [0, 0]),
        (ops.power, [0.0, 0.0], [0, -np.inf]),
        (ops.logaddexp, [-np.inf, -np.inf], [0.5, 0.5]),
    ],
    ids=str,
)
def test_slopes_at_kinks(op, point, slopes):
    function = paired(op, np.array(point))
    assert [interpret(function, *point, *way)[1] for way in np.eye(len(point))] == slopes
