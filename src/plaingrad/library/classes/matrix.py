"""`np.matrix`.

Most functions treat a matrix as they treat its array, and then make a matrix of the result. We try
each call both ways on made-up arguments, to see that it is one of them and what it wraps.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial
from types import MethodType
from typing import Any

import numpy as np

from plaingrad import ir
from plaingrad.library.arrays.creation import array
from plaingrad.library.nesting import leaves, rebuilt
from plaingrad.library.python.operators import UFUNCS
from plaingrad.library.registry import (
    ATTRIBUTES,
    FUNCTIONS,
    METHODS,
    Overriding,
    Proxy,
    Replacement,
    implements,
    stands_for,
    unsupported,
)
from plaingrad.library.samples import as_python_has_it, made_up, quietly
from plaingrad.library.tracers import Array, Scalar
from plaingrad.library.values import as_array, is_integer, require, shape_of

ADVICE = "Take its array, with .A."


def plain(x: Any) -> Any:
    return x.A if isinstance(x, Matrix) else x


def _tried(function: Any, arguments: Any, wraps: bool) -> list[Any]:
    rng = np.random.default_rng(0)

    def sample(x: Any) -> Any:
        if not isinstance(plain(x), Array | Scalar):
            return x
        lengths: dict[ir.Dim, int] = {d: 5 for d in shape_of(plain(x)) if not isinstance(d, int)}
        found = as_python_has_it(plain(x), made_up(plain(x), lengths, rng, is_sorted=True))
        return found.view(np.matrix) if wraps and isinstance(x, Matrix) else found

    args, kwargs = rebuilt(arguments, sample)
    with quietly():
        return leaves(function(*args, **kwargs))


def _is_wrapped(x: Any, bare: Any) -> bool:
    is_alike = isinstance(x, np.matrix) or np.shape(x) == np.shape(bare)
    return is_alike and np.ravel(x).tobytes() == np.ravel(bare).tobytes()


def _as_numpy_wraps(name: str, theirs: Any, ours: Any, args: Any, kwargs: Any) -> Any:
    try:
        wrapped, bare = (_tried(theirs, (args, kwargs), wraps) for wraps in (True, False))
    except Exception:
        wrapped, bare = [], [None]
    if len(wrapped) != len(bare) or not all(map(_is_wrapped, wrapped, bare)):
        raise unsupported(f"{name} of this np.matrix", ADVICE)
    samples = iter(wrapped)

    def wrap(found: Any) -> Any:
        if not isinstance(sample := next(samples, None), np.matrix):
            return found
        is_column = len(shape_of(found)) == 1 and sample.shape[0] != 1
        return Matrix(found[:, None]) if is_column else matrix(found, copy=False)

    return rebuilt(ours(*rebuilt(args, plain), **rebuilt(kwargs, plain)), wrap)


def _is_foreign(*operands: Any) -> bool:
    return any(isinstance(x, Proxy) and not isinstance(x, Matrix) for x in operands)


def _elementwise(function: Any, is_reflected: bool = False) -> Callable[..., Any]:
    def method(*operands: Any) -> Any:
        if _is_foreign(*operands):
            return NotImplemented
        return matrix(function(*map(plain, operands[:: -1 if is_reflected else 1])), copy=False)

    return method


def _product(a: Any, b: Any) -> Any:
    if _is_foreign(a, b):
        return NotImplemented
    if not shape_of(plain(a)) or not shape_of(plain(b)):
        return Matrix(plain(a) * plain(b))
    return matrix(as_array(plain(a)) @ matrix(b, copy=False).A, copy=False)


class Matrix(Overriding):
    python_type = np.matrix

    def __init__(self, array: Array) -> None:
        self.A = array

    def override(self, replacement: Replacement, args: Any, kwargs: Any) -> Any:
        original, ours = replacement.original, replacement.function
        if original in UFUNCS:
            return NotImplemented
        if original in (np.matrix, np.asmatrix, np.bmat):
            return ours(*args, **kwargs)
        if original in (operator.setitem, np.asarray, np.shape):
            return ours(*rebuilt(args, plain), **kwargs)
        return _as_numpy_wraps(replacement.name, original, ours, args, kwargs)

    def __getattr__(self, name: str) -> Any:
        if name in ("shape", "size", "ndim", "dtype"):
            return getattr(self.A, name)
        if name in ATTRIBUTES:
            return _as_numpy_wraps(name, operator.attrgetter(name), ATTRIBUTES[name], [self], {})
        if name not in METHODS:
            return super().__getattr__(name)

        def theirs(x: Any, *args: Any, **kwargs: Any) -> Any:
            return getattr(x, name)(*args, **kwargs)

        def method(*args: Any, **kwargs: Any) -> Any:
            return _as_numpy_wraps(name, theirs, METHODS[name], args, kwargs)

        return MethodType(method, self)

    A1 = property(lambda self: self.A.ravel())
    H = property(lambda self: Matrix(self.A.T.conj()))

    @property
    def I(self) -> Matrix:  # noqa: E743
        rows, columns = self.A.region.shape
        return Matrix(FUNCTIONS[np.linalg.inv if rows == columns else np.linalg.pinv](self.A))

    def __len__(self) -> int:
        return len(self.A)

    def __getitem__(self, key: Any) -> Any:
        found = self.A[rebuilt(key, plain)]
        if not isinstance(found, Array):
            return found
        is_column = found.ndim == 1 and isinstance(key, tuple) and key[1:] and is_integer(key[1])
        return Matrix(found[:, None]) if is_column else matrix(found, copy=False)

    def __setitem__(self, key: Any, value: Any) -> None:
        place = self[key]
        if isinstance(place, Matrix) and len(shape_of(plain(value))) == 2:
            value = np.broadcast_to(plain(value), place.shape).reshape(self.A[key].shape)
        self.A[rebuilt(key, plain)] = plain(value)

    def _refuse(self, *args: Any) -> Any:
        raise unsupported("this use of an np.matrix", ADVICE)

    __bool__ = __iter__ = __repr__ = __array__ = __float__ = _refuse

    def __mul__(self, other: Any) -> Any:
        return _product(self, other)

    def __rmul__(self, other: Any) -> Any:
        return _product(other, self)

    def __imul__(self, other: Any) -> Matrix:
        self[:] = self * other
        return self

    def __pow__(self, n: Any) -> Matrix:
        return Matrix(FUNCTIONS[np.linalg.matrix_power](self.A, n))


for _name in "add", "sub", "truediv", "matmul", "mod", "floordiv":
    setattr(Matrix, f"__r{_name}__", _elementwise(getattr(operator, _name), is_reflected=True))
for _name in (
    *("add", "sub", "truediv", "matmul", "mod", "floordiv", "iadd", "isub", "itruediv"),
    *("neg", "pos", "abs", "lt", "le", "gt", "ge", "eq", "ne"),
):
    setattr(Matrix, f"__{_name}__", _elementwise(getattr(operator, _name)))


@implements(np.matrix)
def matrix(data: Any, dtype: Any = None, copy: bool = True) -> Matrix:
    if isinstance(data, str):
        data = np.asarray(np.matrix(data))
    made = array(rebuilt(data, plain), dtype, copy=copy or None, ndmin=2)
    require(made.ndim == 2, ValueError, "matrix must be 2-dimensional")
    return Matrix(made)


implements(np.asmatrix)(partial(matrix, copy=False))
stands_for(np.matrix)(lambda _, part: Matrix(part("A")))


@implements(np.bmat)
def bmat(obj: Any) -> Matrix:
    if isinstance(obj, str):
        raise unsupported("np.bmat of text")
    return matrix(FUNCTIONS[np.block](rebuilt(obj, plain)), copy=False)
