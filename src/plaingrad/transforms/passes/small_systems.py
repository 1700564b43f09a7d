"""Solves small linear systems in line, where a call of LAPACK would cost far more than the work.

This comes after differentiation, which thus sees whole matrices and their simple rules. All that
is asked of one matrix shares one elimination, and all solves for tangents share one inverse.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from plaingrad import ir, ops
from plaingrad.ir import Block, Function, Node, Rewriter, Value
from plaingrad.library.algebra import elimination
from plaingrad.library.values import cast
from plaingrad.ops import Region, determinants, matrices, solves
from plaingrad.transforms.passes.small_factors import Factors, as_they_are, factorise

# The code grows with the cube of the side, so the larger ones must be solved often to repay it.
LARGEST_ONCE, LARGEST_OFTEN = 4, 6
# These exist for a singular matrix too, and are then left to LAPACK.
BY_INVERSE = determinants.cofactors, determinants.cofactor_slope
WEAKEST_PIVOT = 1e-4  # beside the strongest, for the two terms of a slope that cancel
SOLVES = solves.solve, solves.try_solve
OTHERS = (solves.cholesky, determinants.determinant, determinants.log_determinant, *BY_INVERSE)


def inline_small_systems(function: Function) -> Function:
    return _Inliner().run(function) if any(map(_is_small, function.body.walk())) else function


def _is_small(node: Node) -> bool:
    if node.op not in SOLVES and node.op not in OTHERS:
        return False
    a, b = node.operands[0], node.operands[-1]
    side, columns = ir.static_shape((a.shape[-1], b.shape[-1])) or (0, 0)
    is_often = len(a.shape) > 2 or node.block.parent is not None
    largest = LARGEST_OFTEN if is_often and a.dtype.kind == "f" else LARGEST_ONCE
    return 0 < side <= largest and 0 < columns <= elimination.MOST_COLUMNS


class _Inliner(Rewriter):
    def __init__(self) -> None:
        super().__init__()
        self.known: dict[tuple[Value, str], tuple[Block, Any]] = {}

    def _once(self, matrix: Value, what: str, make: Any) -> Any:
        here = ir.current().block
        if (matrix, what) not in self.known or not self.known[matrix, what][0].encloses(here):
            self.known[matrix, what] = here, make()
        return self.known[matrix, what][1]

    def _factors(self, a: Value) -> Factors:
        factors: Factors = self._once(a, "factors", lambda: factorise(a))
        return factors

    def _inverse(self, a: Value, form: str) -> Value:
        if (source := a.made_by(ops.arrange)) and a.node and a.node.attrs["axes"] == (1, 0):
            return matrices.transposed(self._inverse(source[0], solves.ADJOINT_FORMS[form]))
        unit = ir.const(np.eye(ir.likely_length(a.shape[0])), a.dtype)
        inverse: Value = self._once(a, form, lambda: self._solve(a, unit, form))
        return inverse

    def _solve(self, a: Value, b: Value, form: str) -> Value:
        if form == "general":
            return self._factors(a).solve(b)
        return as_they_are(a).solve(b, lower=form == "lower", upper=form == "upper")

    def visit(self, node: Node) -> None:
        if not _is_small(node):
            super().visit(node)
            return
        operands = self.each(node.operands)
        found = (
            self._stacked(node, operands) if operands[0].shape[2:] else self._one(node, operands)
        )
        if node.op in BY_INVERSE:
            found = ir.branch(
                found[1], lambda: found[:1], lambda: ir.emit_like(node, operands), likely=True
            )
        self.bind(node.results, found)

    def _one(self, node: Node, operands: Sequence[Value]) -> Sequence[Value]:
        """The results, of which the last may be a flag that says that all is well."""
        a, b = operands[0], operands[-1]
        match node.op:
            case solves.try_solve:
                return [
                    self._solve(a, b, "general"),
                    elimination.are_regular(self._factors(a).pivots),
                ]
            case solves.solve if node.attrs["zero_wins"]:
                return [matrices.chain(self._inverse(a, node.attrs["form"]), b)]
            case solves.solve:
                return [self._solve(a, b, node.attrs["form"])]
            case solves.cholesky:
                return elimination.cholesky(a)
        pivots, is_odd = self._factors(a).pivots, self._factors(a).is_odd
        if node.op is determinants.log_determinant:
            return elimination.signed_logarithm(pivots, is_odd, a.dtype)
        value = cast(elimination.signed_product(pivots, is_odd), a.dtype)
        if node.op is determinants.determinant:
            return [value]
        inverse, sizes = self._inverse(a, "general"), list(map(ops.absolute, pivots))
        least, most = (functools.reduce(pick, sizes) for pick in (ops.minimum, ops.maximum))
        # Beyond this, the determinant or the inverse may be out of range.
        bound = np.finfo(a.dtype).max ** (1 / (len(pivots) + 2))
        is_well = (most < bound) & (least > 1 / bound)
        if node.op is determinants.cofactors:
            return [value * matrices.transposed(inverse), is_well]
        growth = ops.sum_over(ops.scale(b, matrices.transposed(inverse)), [0, 1])
        slope = ops.scale(growth, inverse) - matrices.chain(inverse, b, inverse)
        is_firm = least > most * (WEAKEST_PIVOT if ir.real_dtype(a.dtype) == ir.FLOAT64 else 0.1)
        return [ops.scale(matrices.transposed(slope), value), is_well & is_firm]

    def _stacked(self, node: Node, operands: Sequence[Value]) -> list[Value]:
        rank, count = len(operands[0].shape) - 2, ops.packed(operands[0].shape[:-2], 1)[1]

        def flat(region: Region) -> Region:
            shape = count, *region.shape[rank:]
            return region._replace(shape=shape, strides=ops.packed(shape, region.dtype.itemsize)[0])

        given = [flat(ops.store(x)) for x in operands]
        types = [ir.ArrayType(x.dtype, self.shape(x.shape)) for x in node.results if x.shape]
        wanted = list(map(ops.fresh_region, types))

        def step(k: Value, is_well: Value) -> list[Value]:
            found = self._one(node, [ops.read(region.row(k)) for region in given])
            for region, value in zip(wanted, found, strict=False):
                ops.write(flat(region).row(k), value)
            return [is_well & found[-1] if len(found) > len(wanted) else is_well]

        flags = ir.repeat(count, [ir.TRUE], step)
        has_flag = len(node.results) > len(wanted) or node.op in BY_INVERSE
        return [*map(ops.read, wanted), *flags[:has_flag]]
