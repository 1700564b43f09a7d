"""Sparse matrices that come from outside, and those that are made inside the function."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from plaingrad import ops
from plaingrad.ir import INT64
from plaingrad.library.arrays import creation, inquiries, reshaping
from plaingrad.library.classes.matrix import plain
from plaingrad.library.registry import implements, stands_for, unsupported
from plaingrad.library.samples import quietly
from plaingrad.library.scipy.sparse.matrix import FORMATS, Sparse
from plaingrad.library.scipy.sparse.storage import (
    Compressed,
    Coordinates,
    Diagonals,
    Storage,
    entries_of,
)
from plaingrad.library.tracers import Array
from plaingrad.library.values import (
    as_array,
    dims_of,
    integer,
    is_integer,
    python_type,
    require,
    result_type,
    shape_of,
    value_of,
)

UNSET: Any = object()


def _from_outside(thing: Any, part: Callable[[str], Any]) -> Sparse:
    shape, data = part("shape"), part("data")
    if len(shape) != 2:
        raise unsupported(f"a sparse array with {len(shape)} axes")
    storage: Storage
    shown: tuple[str, ...]
    if thing.format == "coo":
        storage, shown = Coordinates(shape, data, *part("coords")), ("data", "row", "col")
    elif thing.format == "dia":
        storage, shown = Diagonals(shape, data, part("offsets")), ("data", "offsets")
    else:
        storage = Compressed(shape, data, part("indices"), part("indptr"), thing.format == "csr")
        shown = ("data", "indices", "indptr")
    return Sparse(type(thing), storage, shown)


def _shape(shape: Any) -> tuple[Any, Any]:
    dims = [integer(dim) for dim in dims_of(shape)]
    if len(dims) != 2:
        raise unsupported(f"a sparse array with {len(dims)} axes")
    require((dims[0] >= 0) & (dims[1] >= 0), ValueError, "'shape' elements cannot be negative")
    return dims[0], dims[1]


def _indices(given: Any, copy: bool) -> Array:
    """SciPy may or may not copy them, to change their width."""
    array = as_array(given, INT64)
    if array.ndim != 1:
        raise ValueError("index arrays must be 1-D")
    if array.dtype.kind not in "iu":
        return creation.array(array, INT64)
    return creation.copy(array) if copy else reshaping.undecided_copy(array)


def _vector(data: Any, dtype: Any, copy: bool) -> Array:
    array = creation.array(data, dtype, copy=copy or None)
    if array.ndim != 1:
        raise ValueError("the data array must be 1-D")
    return array


def _from_coordinates(kind: Any, parts: Any, shape: Any, dtype: Any, copy: bool) -> Sparse:
    data, places = parts
    if len(places) != 2:
        raise unsupported(f"a sparse array with {len(places)} axes")
    is_coo = kind.__name__.startswith("coo")
    row, col = (_indices(x, copy or not is_coo) for x in places)
    shape = _shape((row.max() + 1, col.max() + 1) if shape is None else shape)
    storage = Coordinates(shape, _vector(data, dtype, copy or not is_coo), row, col)
    storage.validate()
    return Sparse(kind, storage, ("data",) if is_coo else ())


def _from_compressed(kind: Any, parts: Any, shape: Any, dtype: Any, copy: bool) -> Sparse:
    data, indices, indptr = _vector(parts[0], dtype, copy), *(_indices(x, copy) for x in parts[1:])
    by_rows = kind.__name__.startswith("csr")
    if shape is None:
        shape = (indptr.shape[0] - 1, indices.max() + 1)[:: 1 if by_rows else -1]
    shape = _shape(shape)
    require(
        indptr.shape[0] == shape[not by_rows] + 1,
        ValueError,
        "index pointer size does not fit the shape",
    )
    require(indptr[0] == 0, ValueError, "index pointer should start with 0")
    require(
        indices.shape[0] == data.shape[0], ValueError, "indices and data should have the same size"
    )
    require(indptr[-1] <= data.shape[0], ValueError, "the last index pointer is beyond the data")
    cause = "cannot compile a sparse matrix with more data than its index pointers cover"
    ops.give_up_unless(value_of(indptr[-1] == data.shape[0]), cause)
    return Sparse(kind, Compressed(shape, data, indices, indptr, by_rows), ("data",))


def _from_diagonals(kind: Any, parts: Any, shape: Any, dtype: Any, copy: bool) -> Sparse:
    if shape is None:
        raise ValueError("expected a shape argument")
    data = creation.array(parts[0], dtype, copy=copy or None, ndmin=2)
    offsets = _indices(creation.at_least(1, parts[1]), copy)
    if data.ndim != 2:
        raise ValueError("data array must have rank 2")
    require(
        data.shape[0] == offsets.shape[0], ValueError, "there must be one offset for each diagonal"
    )
    require(
        (offsets[:, None] == offsets).sum(1) == 1, ValueError, "offset array contains duplicates"
    )
    return Sparse(kind, Diagonals(_shape(shape), data, offsets), ("data",))


def from_dense(dense: Any) -> Sparse:
    array = creation.at_least(2, plain(dense))
    _shape(array.shape)
    return Sparse(sparse.coo_matrix, entries_of(array))


def _converted(kind: Any, given: Any, shape: Any, dtype: Any, copy: bool) -> Any:
    format = kind.__name__[:3]
    if not isinstance(given, Sparse):
        if issubclass(kind, sparse.sparray):
            _shape(inquiries.shape(plain(given)))
        given = from_dense(given if dtype is None else creation.asarray(plain(given), dtype))
    for own, wanted in zip(given.shape, shape or (), strict=False):
        ops.give_up_unless(value_of(own == wanted), "a sparse matrix is given another shape")
    if dtype is not None and given.dtype != dtype:
        given = given.astype(dtype)
    if format in ("lil", "dok"):
        if given.format == format and not copy:
            raise unsupported(f"a {kind.__name__} that shares its entries with another")
        return given.as_class(kind, ())
    return given.asformat(format, copy).as_class(kind)


def construct(
    kind: Any, /, arg1: Any, shape: Any = None, dtype: Any = None, copy: bool = False
) -> Any:
    format = kind.__name__[:3]
    if not isinstance(arg1, tuple):
        return _converted(kind, arg1, shape, dtype, copy)
    if all(map(is_integer, arg1)):
        nowhere = creation.zeros(0, INT64)
        return Sparse(kind, Coordinates(_shape(arg1), creation.zeros(0, dtype), nowhere, nowhere))
    if format in ("lil", "dok"):
        raise TypeError("invalid input format")
    if len(arg1) == 3 and format in ("csr", "csc"):
        return _from_compressed(kind, arg1, shape, dtype, copy)
    make = _from_diagonals if format == "dia" else _from_coordinates
    return make(kind, arg1, shape, dtype, copy)


for _name in [f"{format}_{flavour}" for format in FORMATS for flavour in ("array", "matrix")]:
    _kind = getattr(sparse, _name)
    if not _name.startswith(("lil", "dok")):
        stands_for(_kind)(_from_outside)
    implements(_kind)(partial(construct, _kind))


def _banded(
    kind: Any,
    /,
    diagonals: Any,
    offsets: Any = 0,
    shape: Any = None,
    format: str | None = None,
    dtype: Any = UNSET,
) -> Sparse:
    if not shape_of(offsets):
        diagonals, offsets = [diagonals], [offsets]
    bands = [creation.at_least(1, band) for band in diagonals]
    if len(bands) != len(offsets) or any(band.ndim != 1 for band in bands):
        raise ValueError("Different number of diagonals and offsets.")
    rows, columns = _shape((bands[0].shape[0] + abs(offsets[0]),) * 2 if shape is None else shape)
    common = result_type(*bands)
    if dtype is UNSET:
        with quietly():
            dtype = sparse.diags_array(np.ones(1, common)).dtype
    data = creation.zeros((len(bands), columns), common if dtype is None else dtype)
    for k, (band, offset) in enumerate(zip(bands, offsets, strict=True)):
        start = np.maximum(offset, 0)
        length = np.minimum(np.minimum(rows + offset, columns - offset), np.minimum(rows, columns))
        require(length >= 0, ValueError, "Offset out of bounds")
        data[k, start : start + length] = band[:length]
    made = _from_diagonals(kind, (data, offsets), (rows, columns), None, False)
    return made.as_class(kind, shown=()).asformat(format)


implements(sparse.diags_array)(partial(_banded, sparse.dia_array))
implements(sparse.diags)(partial(_banded, sparse.dia_matrix))


def _eye(
    kind: Any, /, m: Any, n: Any = None, k: Any = 0, dtype: Any = float, format: str | None = None
) -> Sparse:
    return _banded(kind, 1, k, (m, m if n is None else n), format, dtype)


implements(sparse.eye_array)(partial(_eye, sparse.dia_array))
implements(sparse.eye)(partial(_eye, sparse.dia_matrix))


@implements(sparse.identity)
def identity(n: Any, dtype: Any = "d", format: str | None = None) -> Sparse:
    return _eye(sparse.dia_matrix, n, dtype=dtype, format=format)


@implements(sparse.spdiags)
def spdiags(data: Any, diags: Any, m: Any = None, n: Any = None, format: Any = None) -> Sparse:
    shape = (len(data[0]),) * 2 if m is None else m if n is None else (m, n)
    return _from_diagonals(sparse.dia_matrix, (data, diags), shape, None, False).asformat(format)


@implements(sparse.issparse)
def issparse(x: Any) -> bool:
    return issubclass(python_type(x), sparse.sparray | sparse.spmatrix)
