"""The machine code of each elementwise primitive against its meaning in NumPy, on special values.

The elementary functions that have routines of their own are in test_routines.py, and the special
functions are tested with the library.
"""

import inspect
import itertools

import numpy as np
import pytest
from codegen.machine_code import Mapped, assert_identical
from numpy.testing import assert_allclose

from plaingrad import ir, ops
from plaingrad.codegen.routines import expand_real
from plaingrad.ops.special.declaration import Special

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
each_dtype = pytest.mark.parametrize("dtype", sorted(ir.DTYPES, key=str), ids=str)
# Complex arithmetic is held to NumPy with the routines. These only move the parts about.
COMPLEX = [ops.where, ops.real, ops.imag, ops.stop_gradient]
TAKE_A_DTYPE = [ops.convert, ops.bitcast]


def special_values(dtype):
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind in "iu":
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        return np.array([x for x in (0, 1, 2, 7, -1, -3, low, high, high // 2) if x >= low], dtype)
    if dtype.kind == "c":
        return np.array([0, -1j, 2.5 - 3j, complex(np.inf, -0.0), complex(1, np.nan)], dtype)
    info = np.finfo(dtype)
    ends = [info.max, info.smallest_subnormal, np.inf, -np.inf, np.nan]
    return np.array([0.0, -0.0, 1, -1, 0.5, -1.5, 2.5, 7, *ends], dtype)


def arity(op):
    counts = {ops.where: 3, ops.fma: 3, ops.real: 1, ops.imag: 1}
    if op in counts or isinstance(op.meaning, np.ufunc):
        return counts.get(op) or op.meaning.nin
    return len(inspect.signature(op.meaning).parameters)


def has_routine(op, dtype):
    with ir.building("f") as function:
        x = function.body.add_param(ir.ArrayType(dtype))
        return dtype.kind == "f" and expand_real(op, *[x] * arity(op)) is not None


def primitives(dtype):
    found = [op for op in ir.Op.named.values() if isinstance(op, ops.Elementwise)]
    found = [op for op in found if not isinstance(op, Special)]
    found = [op for op in found if dtype.kind in op.kinds and op not in TAKE_A_DTYPE]
    found = [op for op in found if op is not ops.product_overflows or dtype == ir.INT64]
    return COMPLEX if dtype.kind == "c" else [op for op in found if not has_routine(op, dtype)]


def operands(op, x, y, z, flag, shift):
    if op in (ops.left_shift, ops.right_shift):
        return x, shift
    return (flag, x, y) if op is ops.where else (x, y, z)[: arity(op)]


@each_dtype
def test_primitives_on_special_values(dtype):
    x, y, z = np.array(list(itertools.product(special_values(dtype), repeat=3)), dtype).T
    count = np.arange(len(x))
    columns = x, y, z, count % 2 == 0, (count % (8 * dtype.itemsize)).astype(dtype)
    chosen = primitives(dtype)

    def body(*values):
        return [op(*operands(op, *values)) for op in chosen]

    found = Mapped(ir.build("f", [ir.ArrayType(column.dtype) for column in columns], body))(
        *columns
    )
    for op, got in zip(chosen, found, strict=True):
        given = operands(op, *columns)
        meaning = np.vectorize(op.evaluate) if op is ops.product_overflows else op.evaluate
        expected = np.asarray(meaning(*given)).astype(got.dtype)
        if op.libm or op is ops.fma:
            assert_allclose(got, expected, rtol=4 * np.finfo(dtype).eps, err_msg=op.name)
        elif op in (ops.maximum, ops.minimum, ops.scale):
            # NumPy leaves the sign of a zero open here.
            np.testing.assert_array_equal(got, expected, err_msg=op.name)
        else:
            assert_identical(got, expected)


@each_dtype
def test_conversions_to_every_dtype(dtype):
    x = special_values(dtype)
    targets = [t for t in ir.DTYPES if t.kind == "c" or dtype.kind != "c"]
    function = ir.build(
        "f", [ir.ArrayType(dtype)], lambda x: [ops.convert(x, dtype=t) for t in targets]
    )
    for target, got in zip(targets, Mapped(function)(x), strict=True):
        is_defined = np.full(len(x), True)
        if dtype.kind == "f" and target.kind in "iu":
            is_defined = (np.iinfo(target).min <= x) & (x < 100)
        assert_identical(got[is_defined], x.astype(target)[is_defined])


@pytest.mark.parametrize(("source", "target"), ["fi", "If", "dQ", "qd"])
def test_bitcast_keeps_the_bits(source, target):
    x = special_values(np.dtype(source))
    function = ir.build(
        "f", [ir.ArrayType(x.dtype)], lambda x: [ops.bitcast(x, dtype=np.dtype(target))]
    )
    assert Mapped(function)(x)[0].tobytes() == x.tobytes()
