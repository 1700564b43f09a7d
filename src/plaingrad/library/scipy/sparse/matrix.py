"""The stand-in for a sparse array or matrix, and its arithmetic."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from plaingrad import ops
from plaingrad.library.arrays import creation, ranges, reshaping, views
from plaingrad.library.classes.matrix import Matrix, plain
from plaingrad.library.elementwise.ufuncs import choose
from plaingrad.library.registry import Proxy, unsupported
from plaingrad.library.samples import quietly
from plaingrad.library.scipy.sparse import editing
from plaingrad.library.scipy.sparse.products import add_at, dense_factor, times_dense
from plaingrad.library.scipy.sparse.storage import Coordinates, Storage, joined
from plaingrad.library.tracers import Array, Tracer
from plaingrad.library.values import (
    as_array,
    axis_of,
    dtype_of,
    is_weak,
    operand,
    python_type,
    require,
    shape_of,
    supported,
    value_of,
)

FORMATS = "csr", "csc", "coo", "dia", "lil", "dok"
# The attributes that show how the entries are laid out.
LAYOUT = "data", "indices", "indptr", "row", "col", "offsets"


def _sample(x: Any) -> Any:
    if isinstance(x, Sparse):
        return x.python_type(np.ones((2, 2), x.dtype))
    if isinstance(x, Matrix):
        return _sample(x.A).view(np.matrix)
    return python_type(x)(1) if is_weak(x) else np.ones((2,) * len(shape_of(x)), dtype_of(x))[()]


def _as_in_scipy(function: Callable[..., Any], *operands: Any) -> Any:
    """The result for small operands like these. Its class and dtype vary between versions."""
    with quietly():
        return function(*map(_sample, operands))


def _dense_like(sample: Any, dense: Array) -> Any:
    return Matrix(dense) if isinstance(sample, np.matrix) else dense


class Sparse(Proxy):
    """`shown` names the arrays of the storage that are just what SciPy's object would hold. The
    result of a sum or a conversion shows none: its entries are neither sorted nor merged."""

    __array_ufunc__ = None  # so that NumPy's scalars leave their operators to us
    ndim = 2

    def __init__(self, kind: Any, storage: Storage, shown: tuple[str, ...] = ()) -> None:
        self.python_type, self._shown = kind, shown
        self.shape, self.dtype = storage.shape, storage.data.dtype
        self.format: str = kind.__name__[:3]
        if self.dtype.kind == "b":
            raise unsupported("a sparse matrix of booleans")
        self._held = editing.Linked(storage) if self.format in ("lil", "dok") else storage

    @property
    def _storage(self) -> Storage:
        return self._held.so_far() if isinstance(self._held, editing.Linked) else self._held

    @property
    def _is_spmatrix(self) -> bool:
        return issubclass(self.python_type, sparse.spmatrix)

    def __getattr__(self, name: str) -> Any:
        if name in self._shown:
            return getattr(self._storage, name)
        if name == "nnz" and self._shown and self.format != "dia":
            return self._storage.data.size
        if name in (*LAYOUT, "coords", "nnz"):
            raise unsupported(f"`{name}` of this sparse matrix, whose layout is not SciPy's")
        return super().__getattr__(name)

    def _refuse(self, *args: Any) -> Any:
        raise unsupported(f"this operation on a {self.python_type.__name__}")

    __iter__ = __bool__ = __array__ = _refuse
    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = __repr__ = _refuse

    def __getitem__(self, key: Any) -> Any:
        if self.format in ("coo", "dia"):
            self._refuse()
        chosen = editing.select(self.shape, key)
        if chosen.is_block and (self._is_spmatrix or not chosen.drops_an_axis):
            return Sparse(self.python_type, editing.block(self._held, chosen))
        if not chosen.is_block and not chosen.rows.ndim:
            return editing.gathered(self._held, chosen)[()]
        if chosen.is_block or chosen.rows.ndim > 1 or self.format not in ("csr", "csc"):
            raise unsupported("an index that gives a sparse vector", "Index .toarray() instead.")
        found = editing.gathered(self._held, chosen)
        return Matrix(found[None]) if self._is_spmatrix else found

    def __setitem__(self, key: Any, value: Any) -> None:
        if self.format in ("coo", "dia"):
            self._refuse()
        value = value.toarray() if isinstance(value, Sparse) else plain(value)
        editing.assign(self._held, editing.select(self.shape, key), value)

    def setdiag(self, values: Any, k: Any = 0) -> None:
        length = self._diagonal_length(k)
        if shape_of(values):
            length = np.minimum(length, as_array(values).shape[0])
            values = as_array(values)[:length]
        steps = ranges.arange(length)
        places = steps + np.maximum(-k, 0), steps + np.maximum(k, 0)
        editing.assign(self._held, editing.select(self.shape, places), values)

    def _tidy(self) -> None:
        """Merging and sorting entries changes nothing visible, unless the layout is shown."""
        if self._shown:
            self._refuse()

    eliminate_zeros = sum_duplicates = sort_indices = _tidy

    def _like(self, sample: Any, storage: Storage) -> Sparse:
        data = creation.asarray(storage.data, supported(sample.dtype))
        return Sparse(type(sample), storage if data is storage.data else storage.with_data(data))

    def _mapped(self, function: Callable[..., Any], *others: Any) -> Sparse:
        """A linear function of each entry."""
        sample = _as_in_scipy(function, self, *others)
        data = function(creation.asarray(self._storage.data, supported(sample.dtype)), *others)
        storage = self._storage.with_data(creation.array(data, sample.dtype))
        return Sparse(type(sample), storage, self._shown)

    def as_class(self, kind: Any, shown: tuple[str, ...] | None = None) -> Sparse:
        return Sparse(kind, self._storage, self._shown if shown is None else shown)

    def entries(self) -> Coordinates:
        return self._storage.coordinates()

    def copy(self) -> Sparse:
        return self._mapped(lambda x: x.copy())

    def astype(self, dtype: Any) -> Sparse:
        if not np.can_cast(self.dtype, dtype, "same_kind"):
            raise unsupported(f"the cast of a sparse matrix from {self.dtype} to {np.dtype(dtype)}")
        # SciPy merges the entries as it casts.
        found = self._mapped(lambda x: x.astype(dtype))
        return found if found.dtype == self.dtype else found.as_class(found.python_type, ())

    def conjugate(self) -> Sparse:
        return self._mapped(lambda x: x.conjugate())

    conj = conjugate

    def transpose(self) -> Sparse:
        kind = type(_as_in_scipy(lambda x: x.T, self))
        return Sparse(kind, self._storage.transposed(), () if self.format == "dia" else self._shown)

    @property
    def T(self) -> Sparse:
        return self.transpose()

    def asformat(self, format: str | None, copy: bool = False) -> Sparse:
        if format in (None, self.format):
            return self.copy() if copy else self
        if format not in FORMATS:
            raise unsupported(f"the sparse format {format!r}")
        sample = _as_in_scipy(lambda x: x.asformat(format), self)
        data = self._storage.data
        # Unless asked to copy, SciPy's coo may share its data with the csr or csc that it was.
        may_share = format == "coo" and self.format in ("csr", "csc") and not copy
        copied = reshaping.undecided_copy(data) if may_share else data.copy()
        return Sparse(type(sample), self._storage.with_data(copied))

    def tocsr(self, copy: bool = False) -> Sparse:
        return self.asformat("csr", copy)

    def tocsc(self, copy: bool = False) -> Sparse:
        return self.asformat("csc", copy)

    def tocoo(self, copy: bool | None = None) -> Sparse:
        return self.asformat("coo", self.format in ("csr", "csc") if copy is None else copy)

    def todia(self, copy: bool = False) -> Sparse:
        return self.asformat("dia", copy)

    def tolil(self, copy: bool = False) -> Sparse:
        return self.asformat("lil", copy)

    def todok(self, copy: bool = False) -> Sparse:
        return self.asformat("dok", copy)

    def toarray(self, order: str | None = None) -> Array:
        order = order or ("F" if self.format == "csc" else "C")
        dense: Array = creation.zeros(self.shape, self.dtype, order)
        self._storage.visit_all(lambda i, j, value: add_at(dense, (i, j), value))
        return dense

    def todense(self, order: str | None = None) -> Any:
        return _dense_like(_as_in_scipy(lambda x: x.todense(), self), self.toarray(order))

    def _diagonal_length(self, k: Any) -> Any:
        length = np.minimum(self.shape[0] + np.minimum(k, 0), self.shape[1] - np.maximum(k, 0))
        return np.maximum(length, 0)

    def diagonal(self, k: Any = 0) -> Array:
        length = self._diagonal_length(k)
        found: Array = creation.zeros(length + 1, self.dtype)  # the last is for all the rest

        def add(i: Any, j: Any, value: Any) -> None:
            add_at(found, (choose(j - i == k, np.minimum(i, j), length),), value)

        self._storage.visit_all(add)
        return creation.copy(found[:length])

    def trace(self, offset: Any = 0) -> Any:
        return self.diagonal(offset).sum()

    def sum(self, axis: Any = None) -> Any:
        summed = None if axis is None else axis_of(axis, 2)
        sample = _as_in_scipy(lambda x: x.sum(summed), self)
        kept = [] if summed is None else [1 - summed]
        total = creation.zeros([self.shape[a] for a in kept], supported(sample.dtype))
        self._storage.visit_all(
            lambda *entry: add_at(total, tuple(entry[a] for a in kept), entry[2])
        )
        if isinstance(sample, np.matrix):
            return Matrix(total[:, None] if summed else total[None])
        return total[()] if summed is None else total

    def mean(self, axis: Any = None) -> Any:
        count = self.shape[0] * self.shape[1] if axis is None else self.shape[axis]
        return self.sum(axis) / count

    def __abs__(self) -> Sparse:
        merged = self.entries().merged()
        return self._like(_as_in_scipy(abs, self), merged.with_data(abs(merged.data)))

    def power(self, n: Any) -> Sparse:
        ops.give_up_unless(value_of(n > 0), "a power of a sparse matrix is not positive")
        merged, sample = self.entries().merged(), _as_in_scipy(lambda x, n: x.power(n), self, n)
        return self._like(sample, merged.with_data(merged.data**n))

    def __pow__(self, n: Any) -> Any:
        if not self._is_spmatrix:
            return self.power(n)
        if not isinstance(n, int) or n < 1:
            self._refuse()
        return self.copy() if n == 1 else self @ self ** (n - 1)

    def __neg__(self) -> Sparse:
        return self._mapped(operator.neg)

    def __truediv__(self, other: Any) -> Sparse:
        if not _is_number(other):
            self._refuse()
        return self._mapped(operator.truediv, other)

    def _in_place(self, function: Any, other: Any) -> Any:
        if not _is_number(other):
            return NotImplemented
        function(self._storage.data, other)
        return self

    def __imul__(self, other: Any) -> Any:
        return self._in_place(operator.imul, other)

    def __itruediv__(self, other: Any) -> Any:
        return self._in_place(operator.imul, 1.0 / other if _is_number(other) else other)

    def multiply(self, other: Any) -> Sparse:
        if _is_number(other):
            return self._mapped(operator.mul, other)
        if isinstance(other, Sparse):
            for mine, theirs in zip(self.shape, other.shape, strict=True):
                ops.give_up_unless(value_of(mine == theirs), "sparse matrices differ in shape")
            own = self.entries()
            product = own.with_data(own.data * other.entries().at(own.row, own.col))
            return self._like(_as_in_scipy(lambda x, y: x.multiply(y), self, other), product)
        dense, own = as_array(plain(other)), self.entries()
        for dim, length in zip(dense.shape[::-1], self.shape[::-1], strict=False):
            grows = (length == 1) & (dim != 1)
            ops.give_up_unless(~value_of(grows), "cannot compile broadcasting a sparse matrix")
        data = own.data * views.broadcast_to(dense, self.shape)[own.row, own.col]
        sample = _as_in_scipy(lambda x, y: x.multiply(y), self, dense)
        return self._like(sample, Coordinates(self.shape, data, own.row, own.col))

    def __mul__(self, other: Any) -> Any:
        is_product = self._is_spmatrix and not _is_number(other)
        return self @ other if is_product else self.multiply(other)

    def __rmul__(self, other: Any) -> Any:
        is_product = self._is_spmatrix and not _is_number(other)
        return self.__rmatmul__(other) if is_product else self.multiply(other)

    def dot(self, other: Any) -> Any:
        return self * other if _is_number(other) else self @ other

    def __matmul__(self, other: Any) -> Any:
        if isinstance(other, Sparse):
            require(self.shape[1] == other.shape[0], ValueError, "matmul: dimension mismatch")
            product = self.entries().times(other.entries())
            return self._like(_as_in_scipy(operator.matmul, self, other), product)
        found = times_dense(self._storage.visit_all, self.shape, self.dtype, dense_factor(other))
        return _dense_like(_as_in_scipy(operator.matmul, self, other), found)

    def __rmatmul__(self, other: Any) -> Any:
        def flipped(visit: Any) -> None:
            self._storage.visit_all(lambda i, j, value: visit(j, i, value))

        found = times_dense(flipped, self.shape[::-1], self.dtype, dense_factor(other).T).T
        return _dense_like(_as_in_scipy(operator.matmul, other, self), found)

    def _combined(self, function: Any, other: Any, is_reflected: bool = False) -> Any:
        order = slice(None, None, -1 if is_reflected else 1)
        if _is_number(other):
            message = "adding a nonzero scalar to a sparse array is not supported"
            require(other == 0, NotImplementedError, message)
            if dtype_of(other).kind in "fc" and isinstance(other, Tracer):
                raise unsupported("the sum of a sparse matrix and a run-time float")
            return -self if is_reflected and function is operator.sub else self.copy()
        other = other if isinstance(other, Sparse | Matrix) else as_array(other)
        sample = _as_in_scipy(function, *(self, other)[order])
        if not isinstance(other, Sparse):
            dense = function(*(self.toarray(), views.broadcast_to(plain(other), self.shape))[order])
            return _dense_like(sample, views.in_unknown_layout(dense))
        for mine, theirs in zip(self.shape, other.shape, strict=True):
            require(mine == theirs, ValueError, "inconsistent shapes")
        a, b = self.entries(), other.entries()
        added = creation.asarray(b.data, supported(sample.dtype))
        b = b.with_data(-added) if function is operator.sub else b
        return self._like(sample, joined(self.shape, [a, b]))

    def __add__(self, other: Any) -> Any:
        return self._combined(operator.add, other)

    __radd__ = __add__

    def __sub__(self, other: Any) -> Any:
        return self._combined(operator.sub, other)

    def __rsub__(self, other: Any) -> Any:
        return self._combined(operator.sub, other, is_reflected=True)


def _is_number(x: Any) -> bool:
    return not isinstance(x, Sparse | Matrix) and not shape_of(operand(x))
