"""Removes what no result, check or visible write depends on."""

from __future__ import annotations

from plaingrad import ops
from plaingrad.analysis import Liveness
from plaingrad.ir import IF, LOOP, Block, Function


def remove_dead_code(function: Function) -> Function:
    """Prunes the function in place."""
    marks = Liveness(function, function.body.yields)
    _sweep(function.body, marks)
    return function


def _sweep(block: Block, live: Liveness) -> None:
    block.nodes = [node for node in block.nodes if node in live.nodes]
    for node in block.nodes:
        if node.op is ops.DRAIN and not live.is_observed(node):
            # A drain at repeated offsets sees its own zeros.
            node.op = ops.DRAIN if ops.Region.of(node).is_scattered else ops.READ
        elif node.op is IF:
            kept = [k for k, result in enumerate(node.results) if result in live.values]
            node.results = tuple(node.results[k] for k in kept)
            for arm in node.blocks:
                arm.yields = tuple(arm.yields[k] for k in kept)
        elif node.op is LOOP:
            (body,) = node.blocks
            kept = [k for k, param in enumerate(body.params) if not k or param in live.values]
            node.operands = (node.operands[0], *[node.operands[k + 1] for k in kept])
            node.results = tuple(node.results[k] for k in kept)
            body.params = [body.params[k] for k in kept]
            body.yields = tuple(body.yields[k] for k in kept)
        for inner in node.blocks:
            _sweep(inner, live)
