"""`jacobian` and `hessian`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np

from plaingrad import ir, ops
from plaingrad.errors import NotDifferentiableError
from plaingrad.ir import Value
from plaingrad.library import jacobians, values
from plaingrad.library.derivatives import differentiator
from plaingrad.stage.packing import Packing, contents, pack
from plaingrad.transforms.compiled import Mode
from plaingrad.transforms.programs import Callee, Transform
from plaingrad.transforms.transformed import runs_inside, transformed
from plaingrad.transforms.variables import (
    Argnums,
    Linearised,
    Variables,
    at_positions,
    normalised,
    positions_of,
    replaced,
)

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

    With nests, each leaf of the result holds a nest like the argument. `"auto"` sweeps forwards
    unless there are more inputs than results.
    """
    if direction not in get_args(Direction):
        raise ValueError(f"direction must be 'auto', 'forward' or 'reverse', not {direction!r}")
    return transformed(Jacobian(normalised(argnums), direction), f, mode)


@runs_inside
def hessian(
    f: Callee, argnums: Argnums = 0, sparse: bool = False, *, mode: Mode = "auto"
) -> Callee:
    """A function for the second derivatives of `f`, with the shape `out.shape + 2 * x.shape`."""
    return transformed(Jacobian(normalised(argnums), "auto", order=2), f, mode)


@dataclass(frozen=True, eq=False)
class Jacobian(Transform):
    argnums: int | tuple[int, ...]
    direction: Direction
    order: int = 1

    def apply(self, function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        found, results = self.linearise(function, args, kwargs)
        inputs = found.inputs
        rows = iter(
            jacobians.blocks(found.linear, inputs.types, found.results.types, self.direction)
        )

        def leaf(kind: Any) -> Any:
            if kind.dtype.kind not in "fc":
                return None
            row = (
                map(ops.make_complex, next(rows), next(rows))
                if kind.dtype.kind == "c"
                else next(rows)
            )
            blocks = [
                _block(x, kind.dtype, own.dtype)
                for x, own in zip(row, inputs.packing.kinds, strict=True)
            ]
            return self.by_argument(inputs.packing.arranged(blocks), args)

        return results.arranged(list(map(leaf, results.kinds)))

    def by_argument(self, chosen: dict[int, Any], args: Sequence[Any]) -> Any:
        found = tuple(chosen[k] for k in positions_of(self.argnums, args))
        return found if isinstance(self.argnums, tuple) else found[0]

    def linearise(
        self, function: Any, args: Sequence[Any], kwargs: dict[str, Any]
    ) -> tuple[Linearised, Packing]:
        """As a function to a list of real arrays. Also gives the packing of the true results."""
        variables, packings = Variables(at_positions(args, positions_of(self.argnums, args))), []
        _require_real(variables.side.packing)

        def run(own: dict[int, Any]) -> list[Any]:
            given = replaced(args, own)
            if self.order == 1:
                returned = differentiator().invoke(function, given, kwargs)
            else:
                returned = Jacobian(self.argnums, "auto").apply(function, given, kwargs)
            packing, leaves = pack(returned)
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


def _block(block: Value, result: ir.DType, input: ir.DType) -> Any:
    return values.result(values.cast(block, np.promote_types(result, input)))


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
