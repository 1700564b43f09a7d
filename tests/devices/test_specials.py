"""Special functions that kernels cannot compute become calls, which CuPy answers where it can."""

import sys
from types import ModuleType, SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import special

from plaingrad import ir, ops
from plaingrad.devices.specials import SPECIAL_CALL, special_routine, specials_as_calls
from plaingrad.eager.interpreter import interpret
from plaingrad.ops.special import bessel, gamma, incomplete
from plaingrad.ops.special.called import CALLED
from plaingrad.optimize import Target, lower

CUPY = ModuleType("cupy")
X = np.array([0.5, 2.0, 7.5])


def ops_in(function):
    return [node.op for node in function.body.walk()]


@pytest.mark.parametrize("dtype", [ir.FLOAT32, ir.FLOAT64])
def test_arrays_and_scalars_are_passed_whole_from_inside_loops_too(dtype):
    def step(_, a, x):
        return [bessel.i0(a), incomplete.gammainc(a, gamma.gamma(x))]

    types = [ir.ArrayType(dtype), ir.ArrayType(dtype, (3,))]
    function = ir.verify(
        specials_as_calls(ir.build("f", types, lambda *xs: ir.repeat(2, xs, step)))
    )
    assert ops_in(function).count(SPECIAL_CALL) == 2 and gamma.gamma in ops_in(function)
    a, x = start = dtype.type(1.5), X.astype(dtype)
    for _ in range(2):
        a, x = special.i0(a), special.gammainc(a, special.gamma(x))
    for got, expected in zip(interpret(function, *start), (a, x), strict=True):
        assert_array_equal(got, expected, strict=True)


def test_a_call_is_lowered_to_one_exchange():
    def total(x):
        return [ops.sum_over(bessel.j0(x * ir.const(X)), [0])]

    function = lower(
        specials_as_calls(ir.build("f", [ir.ArrayType(ir.FLOAT64)], total)), Target(True)
    )
    assert ops_in(function).count(ops.EXCHANGE) == 1
    assert interpret(function, np.float64(2)) == [pytest.approx(special.j0(2 * X).sum())]


def test_a_function_with_only_portable_primitives_is_left_alone():
    function = ir.build("f", [ir.ArrayType(ir.FLOAT64)], lambda x: [gamma.betaln(x, ops.sin(x))])
    assert specials_as_calls(function) is function


@pytest.fixture
def scipy_as_cupyx(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupyx.scipy.special", special)


def test_a_routine_gives_a_list_of_results(scipy_as_cupyx):
    routine = special_routine(SPECIAL_CALL, {"special": incomplete.gammaincc}, CUPY)
    assert_array_equal(routine(np.array(2.0), X), [special.gammaincc(2, X)], strict=True)
    assert special_routine(CALLED["sici"], {}, CUPY)(2.0) == list(special.sici(2.0))


@pytest.mark.parametrize("op", [bessel.jv, bessel.i0e, bessel.k1e, incomplete.stdtr], ids=str)
def test_what_cupy_lacks_or_overflows_in_has_no_routine(op, scipy_as_cupyx):
    assert special_routine(SPECIAL_CALL, {"special": op}, CUPY) is None


@pytest.mark.parametrize("name", ["erf", "exp1", "spherical_yn"])
def test_what_cupy_has_only_for_real_numbers_has_no_routine(name, scipy_as_cupyx):
    assert special_routine(CALLED[name], {}, CUPY) is None


def test_other_primitives_and_versions_have_no_routine(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupyx.scipy.special", None)
    assert special_routine(ops.matmul, {}, CUPY) is None
    monkeypatch.setitem(sys.modules, "cupyx.scipy.special", SimpleNamespace())
    assert special_routine(CALLED["sici"], {}, CUPY) is None
