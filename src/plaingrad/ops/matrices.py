"""The notation in which the rules of linear algebra are written. Values are stacks of matrices,
and everything here but `reciprocal_gaps` may be applied to a tangent."""

from __future__ import annotations

import functools

from plaingrad.ir import ArrayType, Dim, DType, Shape, Value
from plaingrad.ops.arithmetic import conjugate, convert, equal, real, scale, where
from plaingrad.ops.arrays import matmul, permute, positions, sum_over, unreduce
from plaingrad.ops.primitive import Tangent


def type_of(x: Value, *last: Dim, dtype: DType | None = None) -> ArrayType:
    """The type with the batch axes of x, and then these."""
    return ArrayType(x.dtype if dtype is None else dtype, (*x.shape[:-2], *last))


def transposed(x: Value) -> Value:
    last = len(x.shape) - 1
    return permute(x, [*range(last - 1), last, last - 1])


def adjoint(x: Value) -> Value:
    return conjugate(transposed(x))


def chain(*factors: Value) -> Value:
    """The product from left to right, in which zero wins."""
    return functools.reduce(functools.partial(matmul, zero_wins=True), factors)


def weigh(x: Value, factor: Value) -> Value:
    return scale(x, convert(factor, dtype=x.dtype))


def total(*terms: Tangent) -> Value:
    return functools.reduce(Value.__add__, [term for term in terms if term is not None])


def height(shape: Shape) -> Value:
    """How far each element is above the diagonal."""
    return positions(shape, len(shape) - 1) - positions(shape, len(shape) - 2)


def unit(type: ArrayType) -> Value:
    return convert(equal(height(type.shape), 0), dtype=type.dtype)


def lower_part(x: Value, k: int = 0) -> Value:
    return where(height(x.shape) <= k, x, 0)


def upper_part(x: Value, k: int = 0) -> Value:
    return where(height(x.shape) >= k, x, 0)


def diagonal_part(x: Value) -> Value:
    return where(equal(height(x.shape), 0), x, 0)


def real_part(x: Value) -> Value:
    return convert(real(x), dtype=x.dtype)


def hermitian(x: Value, lower: bool) -> Value:
    """The matrix that LAPACK sees when it reads one triangle."""
    above = height(x.shape)
    whole = where(above <= 0 if lower else above >= 0, x, adjoint(x))
    return where(equal(above, 0), real_part(x), whole) if x.dtype.kind == "c" else whole


def column_sums(x: Value) -> Value:
    return sum_over(x, [len(x.shape) - 2])


def matrix_sums(x: Value) -> Value:
    return sum_over(x, [len(x.shape) - 2, len(x.shape) - 1])


def by_column(vector: Value, shape: Shape) -> Value:
    """Element j of the vector, all down column j."""
    return unreduce(vector, shape, [len(shape) - 2])


def by_row(vector: Value, shape: Shape) -> Value:
    return unreduce(vector, shape, [len(shape) - 1])


def reciprocal_gaps(values: Value) -> Value:
    """`1 / (values[j] - values[i])` off the diagonal. It is infinite where values repeat, which
    does no harm unless the vectors, which have no derivative there, are used."""
    shape = (*values.shape, values.shape[-1])
    return where(equal(height(shape), 0), 0, 1 / (by_column(values, shape) - by_row(values, shape)))
