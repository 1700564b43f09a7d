"""The order of the passes that make kernels."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial

from plaingrad import ir, ops, optimize
from plaingrad.analysis.alignment import WIDEST
from plaingrad.codegen.expand import expand, is_complex
from plaingrad.codegen.routines.portable import without_libraries
from plaingrad.derive import OVER_BUDGET
from plaingrad.devices.specials import specials_as_calls
from plaingrad.errors import Slow
from plaingrad.ir import Function, Node, Rewriter
from plaingrad.optimize import run
from plaingrad.optimize.grid.carries import check_counts_afterwards, drop_steady_carries
from plaingrad.optimize.grid.offloading import mark_accesses, offload
from plaingrad.optimize.grid.slow import slow_lines
from plaingrad.optimize.grid.stages import share_totals
from plaingrad.optimize.grid.target import ConstantsAsParameters, Grid, NDArray


def to_kernels(
    function: Function, alignments: Mapping[int, int]
) -> tuple[Function, list[NDArray], list[Slow]]:
    """The host's function, and the arrays for the parameters that it has gained. `alignments` has
    those of the buffers among the parameters, by position. Complex parameters become two."""
    constants = ConstantsAsParameters()
    function = run(function, _Unbudgeted().run, drop_steady_carries, check_counts_afterwards)
    function = run(function, specials_as_calls, constants.run)
    params = function.body.params
    known = {
        **alignments,
        **dict.fromkeys(range(len(params) - len(constants.arrays), len(params)), WIDEST),
    }
    known = {k + sum(map(is_complex, params[:k])): x for k, x in known.items()}
    lower = partial(optimize.lower, target=Grid(zero_wins=True))
    function = run(function, lower, *optimize.FOR_GRID, is_lowered=True)
    slow = slow_lines(function)
    passes: list[optimize.Pass] = [
        *optimize.FUSE,
        partial(expand, zero_wins=True),
        without_libraries,
        *optimize.TIDY,
    ]
    passes += [partial(mark_accesses, alignments=known), share_totals, optimize.remove_dead_code]
    return run(function, *passes, offload, is_lowered=True), constants.arrays, slow


class _Unbudgeted(Rewriter):
    """The threads of a `prange` only add up the bytes that they keep. A later check sees them."""

    def visit(self, node: Node) -> None:
        is_budget = node.op is ops.CHECK and node.attrs["failure"] is OVER_BUDGET
        if not (is_budget and any(loop.attrs.get("promised") for loop in ir.loops_around(node))):
            super().visit(node)
