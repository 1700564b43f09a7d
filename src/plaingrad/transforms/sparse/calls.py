"""A call of a sparse Jacobian: the function runs once, and its derivative is kept and swept."""

from __future__ import annotations

import importlib
from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from plaingrad import ir, ops
from plaingrad.ir import DType, Value
from plaingrad.library import values
from plaingrad.library.arrays import ranges
from plaingrad.library.derivatives import DIFFERENTIATOR, differentiator
from plaingrad.library.extensions import load_extensions
from plaingrad.library.registry import FUNCTIONS
from plaingrad.records import dataclass
from plaingrad.stage.moving import to_host
from plaingrad.stage.state.context import STAGING
from plaingrad.stage.trees import rebuilt
from plaingrad.transforms.dispatch.programs import Callee
from plaingrad.transforms.dispatch.tracebacks import without_our_frames
from plaingrad.transforms.dispatch.transform import Mode, in_tier
from plaingrad.transforms.dispatch.versions import Versions
from plaingrad.transforms.kept import Linearising
from plaingrad.transforms.sparse.plans import Plan
from plaingrad.transforms.sparse.sweeps import Matrix, boundaries
from plaingrad.transforms.transformed import Transformed, transformed
from plaingrad.transforms.variables import Linearised

if TYPE_CHECKING:
    from plaingrad.transforms.jacobian import Jacobian

MOST_PLANS = 16
MOST_NESTED_ENTRIES = 2**24


def sparse_jacobian(dense: Jacobian, function: Any, mode: Mode) -> Callee:
    transform = _Sparse(dense)
    inside = transformed(transform, function, mode)
    return inside if STAGING.get(None) else _SparseJacobian(transform, function, mode)


@dataclass
class _Outlined(Linearised):
    """In place of the function's result, it gives all that is needed to cut up the matrix."""

    outline: Any

    @property
    def result(self) -> Any:
        return self.outline


@dataclass(frozen=True, eq=False)
class _Sparse(Linearising):
    dense: Jacobian

    def linearise(self, function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Linearised:
        found, results = self.dense.linearise(function, args, kwargs)
        blocks: list[tuple[int, int, str]] = []

        def numbered(row: int, column: int, dtype: DType) -> int:
            blocks.append((row, column, dtype.char))
            return len(blocks) - 1

        nest = self.dense.arranged(found, results, args, numbered)
        cuts = [
            tuple(map(values.integer, boundaries(x.types))) for x in (found.results, found.inputs)
        ]
        direction = self.dense.direction
        if direction == "auto" and found.linear.is_reverse_only:
            direction = "reverse"
        outline = nest, tuple(blocks), *cuts, direction
        return _Outlined(found.inputs, found.results, found.values, found.linear, outline)

    def uncompiled(self, function: Callee, /, *args: Any, **kwargs: Any) -> Any:
        return in_tier(super().apply, function, args, kwargs)

    def apply(self, function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        """Inside another transform there is no pattern to go by, so the sweeps are dense."""
        found, results = self.dense.linearise(function, args, kwargs)
        rows, columns = boundaries(found.results.types), boundaries(found.inputs.types)
        ops.give_up_unless(
            ops.less_equal(rows[-1] * columns[-1], MOST_NESTED_ENTRIES),
            "cannot compile so large a sparse Jacobian inside another transform, where it is dense",
        )
        dense = self.dense.blocks(found)

        def block(row: int, column: int, dtype: DType) -> Any:
            shape = rows[row + 1] - rows[row], columns[column + 1] - columns[column]
            return _stand_in(dense(row, column, dtype), ir.as_shape(shape))

        return self.dense.arranged(found, results, args, block)


def _stand_in(block: Value, shape: ir.Shape) -> Any:
    csr_array = importlib.import_module("scipy.sparse").csr_array
    load_extensions()
    tier, (height, width) = differentiator(), map(values.integer, shape)
    entries, places = values.new_array(block).ravel(), ranges.arange(height * width)
    if not tier.depth:  # Otherwise even a zero may have a slope.
        places = tier.invoke(np.flatnonzero, [entries], {})
    return FUNCTIONS[csr_array]((entries[places], divmod(places, width)), shape=(height, width))


class _SparseJacobian(Transformed):
    @without_our_frames
    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if DIFFERENTIATOR.get():
            return super().__call__(*args, **kwargs)
        args, kwargs = to_host((args, kwargs))[0]  # where SciPy's matrices live
        (nest, blocks, rows, columns, direction), kept = super().__call__(*args, **kwargs)
        matrix = Matrix(kept, rows[-1], columns[-1])
        plans = _plans(self._versions, rows, columns)
        plan = plans.get(direction)
        if plan is None or not plan.covers(matrix):
            plan = plans[direction] = Plan(matrix, direction, plan)
        whole = plan.csr_array(matrix)
        if plan.is_wasteful_for(whole.nnz):
            plans.pop(direction, None)
        return rebuilt(
            nest, lambda k: None if k is None else _cut(whole, rows, columns, *blocks[k])
        )


@lru_cache(maxsize=MOST_PLANS)
def _plans(versions: Versions, rows: Sequence[int], columns: Sequence[int]) -> dict[str, Plan]:
    """By direction. They are only guesses, which each call checks."""
    return {}


def _cut(
    whole: Any, rows: Sequence[int], columns: Sequence[int], row: int, column: int, code: str
) -> Any:
    def part(row: int) -> Any:
        is_all = len(rows) == len(columns) == 2
        span = slice(*rows[row : row + 2]), slice(*columns[column : column + 2])
        return (whole if is_all else whole[span]).astype(code, copy=False)

    if np.dtype(code).kind != "c":
        return part(row)
    imaginary = part(row + 1)
    # Multiplying by 1j would make NaN of an infinity.
    imaginary.data.imag, imaginary.data.real = imaginary.data.real, 0
    return part(row) + imaginary
