"""What the user says inside a function about its derivative."""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np

from plaingrad import ir, ops
from plaingrad.library.derivatives import DIFFERENTIATOR
from plaingrad.stage.calls import INTRINSICS
from plaingrad.stage.instances import NO_DERIVATIVE
from plaingrad.stage.packing import contents, is_differentiable, pack
from plaingrad.stage.trees import take_apart
from plaingrad.transforms.transformed import runs_inside


@runs_inside
def stop_gradient(x: Any) -> Any:
    """`x` as a constant. It may be a nest, and its arrays of floats are copied."""
    if DIFFERENTIATOR.get() is None:
        outline, leaves = take_apart(x, lambda y: type(y) is np.ndarray and y.dtype.kind in "fcV")
        return outline.build(leaf.copy(order="K") for leaf in leaves)
    packing, leaves = pack(x, is_differentiable)
    stopped = [ops.stop_gradient(y) if ir.is_inexact(y.dtype) else y for y in contents(leaves)]
    packing.kinds = [kind._replace(writeable=True) for kind in packing.kinds]
    return packing.unpack(stopped)


def no_derivative(**options: Any) -> Any:
    """A dataclass field that is never differentiated. Options go to `dataclasses.field`."""
    metadata = {**(options.pop("metadata", None) or {}), NO_DERIVATIVE: True}
    return dataclasses.field(metadata=metadata, **options)


def prange(*bounds: int) -> range:
    """`range`, with the promise that the iterations are independent apart from `+=` sums."""
    return range(*bounds)


INTRINSICS[prange] = INTRINSICS[range]
