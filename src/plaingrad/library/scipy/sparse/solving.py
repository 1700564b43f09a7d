"""`scipy.sparse.linalg`."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.sparse import linalg

from plaingrad import ops
from plaingrad.library.broadcasting import value_as
from plaingrad.library.registry import implements, unsupported
from plaingrad.library.scipy.sparse.matrix import Sparse
from plaingrad.library.scipy.sparse.storage import require
from plaingrad.library.values import as_array, new_array, shape_of, value_of
from plaingrad.ops.sparse import sparse_solve


@implements(linalg.spsolve)
def spsolve(A: Any, b: Any, permc_spec: str | None = None, use_umfpack: bool = True) -> Any:
    if not isinstance(A, Sparse) or isinstance(b, Sparse):
        raise unsupported("spsolve of anything but a sparse matrix and a dense right-hand side")
    b = as_array(b)
    if b.ndim not in (1, 2):
        raise ValueError("the right-hand side must have one or two axes")
    require(A.shape[0] == A.shape[1], "matrix must be square")
    require(A.shape[0] == b.shape[0], "matrix - rhs dimension mismatch")
    dtype = np.promote_types(np.promote_types(A.dtype, np.float32), b.dtype)
    entries = A.entries()
    indices = [value_as(x, shape_of(entries.data)) for x in (entries.row, entries.col)]
    columns = value_of(b[:, None] if b.ndim == 1 else b, dtype)
    options = {"ordering": permc_spec, "use_umfpack": use_umfpack}
    found = new_array(
        sparse_solve(columns, value_of(entries.data, dtype), *indices, **options), None
    )
    width = columns.shape[1]
    if not isinstance(width, int):
        cause = "spsolve gives a vector for one column, and compiled code expected several"
        ops.give_up_unless(~ops.equal(width, 1), cause)
    return found[:, 0] if width == 1 else found
