"""The order of the passes."""

from __future__ import annotations

from functools import partial

from plaingrad import ops, optimize
from plaingrad.codegen.cpu import compiler
from plaingrad.codegen.expand import expand
from plaingrad.ir import LOOP, RECURSION, Block, Function, Node, Rewriter
from plaingrad.ops.nested import CHECKPOINT
from plaingrad.optimize import Pass, run
from plaingrad.transforms.passes.small_systems import inline_small_systems

# Letting other threads run is worth its cost to a call of about this many steps.
LONG_CALL = 20_000


def simplify(function: Function) -> Function:
    return run(function, *optimize.SIMPLIFY)


def finish(function: Function) -> Function:
    """After the last derivative."""
    has_checkpoints = any(node.op is CHECKPOINT for node in function.body.walk())
    function = simplify(run(function, _WithoutCheckpoints().run) if has_checkpoints else function)
    inlined = run(function, inline_small_systems)
    return function if inlined is function else simplify(inlined)


class _WithoutCheckpoints(Rewriter):
    def visit(self, node: Node) -> None:
        if node.op is not CHECKPOINT:
            super().visit(node)


def to_loops(function: Function, zero_wins: bool) -> Function:
    lower = partial(optimize.lower, target=optimize.Target(zero_wins, compiler.panel_bytes()))
    passes: list[Pass] = [lower, *optimize.ARRANGE, partial(expand, zero_wins=zero_wins)]
    return run(function, *passes, *optimize.TIDY, is_lowered=True)


def is_long(function: Function) -> bool:
    return _steps(function.body) >= LONG_CALL


def _steps(block: Block) -> int:
    total = 0
    for node in block.nodes:
        trips = max(ops.bounds(node.operands[0])[1], 0) if node.op is LOOP else 1
        total += (
            LONG_CALL
            if node.op in (ops.matmul, RECURSION) or node.attrs.get("threads")
            else 1 + trips * sum(map(_steps, node.blocks))
        )
    return total
