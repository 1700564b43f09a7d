"""`jacobian` and `hessian`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Literal, get_args

import numpy as np

from plaingrad import ir, ops
from plaingrad.errors import NotDifferentiableError
from plaingrad.ir import DType, Value
from plaingrad.library import jacobians, values
from plaingrad.library.classes.labelled import Labelled
from plaingrad.library.derivatives import differentiator
from plaingrad.records import dataclass
from plaingrad.stage.packing import Packing, contents, pack
from plaingrad.transforms.arguments import (
    Argnums,
    at_positions,
    normalised,
    positions_of,
    replaced,
    require_result,
)
from plaingrad.transforms.dispatch.compiling import COMPILING
from plaingrad.transforms.dispatch.programs import Callee
from plaingrad.transforms.dispatch.transform import Mode, Transform
from plaingrad.transforms.transformed import runs_inside, transformed
from plaingrad.transforms.variables import Linearised, Variables

Direction = Literal["auto", "forward", "reverse"]


@runs_inside
def jacobian(
    f: Callee,
    argnums: Argnums = 0,
    direction: Direction = "auto",
    sparse: bool = False,
    *,
    mode: Mode = "auto",
) -> Callee:
    """A function for the Jacobian of `f`, with the shape `out.shape + x.shape`.

    With nests, it has the structure of the result, and each leaf holds a nest like the argument.
    `direction` is `"forward"`, `"reverse"` or `"auto"`, which sweeps forwards unless there are more
    inputs than results.

    With `sparse`, each array is a `scipy.sparse.csr_array` of the shape `(out.size, x.size)`, and
    `"auto"` goes by the pattern.
    """
    if direction not in get_args(Direction):
        raise ValueError(f"direction must be 'auto', 'forward' or 'reverse', not {direction!r}")
    transform = Jacobian(normalised(argnums), direction)
    return (_sparse if sparse else transformed)(transform, f, mode)


@runs_inside
def hessian(
    f: Callee, argnums: Argnums = 0, sparse: bool = False, *, mode: Mode = "auto"
) -> Callee:
    """A function for the second derivatives of `f`, with the shape `out.shape + 2 * x.shape`.

    With `sparse`, each array is a `scipy.sparse.csr_array` with `x.size` columns.
    """
    transform = Jacobian(normalised(argnums), "auto", order=2)
    return (_sparse if sparse else transformed)(transform, f, mode)


def _sparse(transform: Jacobian, f: Callee, mode: Mode) -> Callee:
    with COMPILING:
        from plaingrad.transforms.sparse.calls import sparse_jacobian
    return sparse_jacobian(transform, f, mode)


@dataclass(frozen=True, eq=False)
class Jacobian(Transform):
    argnums: int | tuple[int, ...]
    direction: Direction
    order: int = 1

    def apply(self, function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        found, results = self.linearise(function, args, kwargs)
        block = self.blocks(found)
        return self.arranged(found, results, args, lambda *place: values.result(block(*place)))

    def blocks(self, found: Linearised) -> Callable[[int, int, DType], Value]:
        types = found.inputs.types, found.results.types
        rows = jacobians.blocks(found.linear, *types, self.direction)

        def block(row: int, column: int, dtype: DType) -> Value:
            if dtype.kind == "c":
                return values.cast(
                    ops.make_complex(rows[row][column], rows[row + 1][column]), dtype
                )
            return values.cast(rows[row][column], dtype)

        return block

    def arranged(
        self,
        found: Linearised,
        results: Packing,
        args: Sequence[Any],
        block: Callable[[int, int, DType], Any],
    ) -> Any:
        """The nest of blocks. Each is made from the numbers of a real result and an input, and its
        dtype. An imaginary part is the result after its real part."""
        inputs, leaves, row = found.inputs.packing, list[Any](), 0
        for kind in results.kinds:
            if not ir.is_inexact(kind.dtype):
                leaves.append(None)
                continue
            dtypes = [np.promote_types(kind.dtype, own.dtype) for own in inputs.kinds]
            blocks = [block(row, column, dtype) for column, dtype in enumerate(dtypes)]
            leaves.append(self.by_argument(inputs.arranged(blocks), args))
            row += 2 if kind.dtype.kind == "c" else 1
        return results.arranged(leaves)

    def by_argument(self, chosen: dict[int, Any], args: Sequence[Any]) -> Any:
        found = tuple(chosen[k] for k in positions_of(self.argnums, args))
        return found if isinstance(self.argnums, tuple) else found[0]

    def linearise(
        self, function: Any, args: Sequence[Any], kwargs: dict[str, Any]
    ) -> tuple[Linearised, Packing]:
        """As a function to a list of real arrays. Also gives the packing of the true results."""
        positions = positions_of(self.argnums, args, function, kwargs)
        variables, packings = Variables(at_positions(args, positions)), []
        _require_real(variables.side.packing)

        def run(own: dict[int, Any]) -> list[Any]:
            given = replaced(args, own)
            if self.order == 1:
                returned = differentiator().invoke(function, given, kwargs)
            else:
                returned = Jacobian(self.argnums, "auto").apply(function, given, kwargs)
            require_result(returned)
            returned = returned.as_array() if isinstance(returned, Labelled) else returned
            packing, leaves = pack(float(returned) if type(returned) is int else returned)
            _require_unstructured(packing)
            packings.append(packing)
            return [
                values.result(part) for value in contents(leaves) for part in _real_parts(value)
            ]

        return variables.linearise(run), packings[0]


def _real_parts(value: Value) -> list[Value]:
    if value.dtype.kind == "c":
        return [ops.real(value), ops.imag(value)]
    return [value] if value.dtype.kind == "f" else []


def _require_real(inputs: Packing) -> None:
    _require_unstructured(inputs)
    if any(kind.dtype.kind == "c" for kind in inputs.kinds):
        raise NotDifferentiableError(
            "a Jacobian with respect to complex numbers is not one matrix",
            "Pass z.view(float), and take x.view(complex) inside the function.",
        )


def _require_unstructured(packing: Packing) -> None:
    if any(kind.dtype.names for kind in packing.kinds):
        raise NotDifferentiableError(
            "a Jacobian of or with respect to a structured array has no one shape",
            "Use a dict of its fields.",
        )
