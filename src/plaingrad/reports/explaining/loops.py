"""What the code generator makes of each loop. No other report knows of lanes or threads."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from plaingrad.analysis import Buffers
from plaingrad.codegen.cpu import compiler
from plaingrad.codegen.lanes import lanes_or_obstacle
from plaingrad.ir import LOOP, Block, Function, Node, Position, is_inexact, loops_around


@dataclass(frozen=True)
class Loop:
    """A loop of the machine code."""

    over_array: bool  # whether it comes from an operation on arrays, and not from a statement
    way_back: bool
    lanes: int  # 1 if it is not vectorised
    obstacle: str | None  # why not
    threaded: bool


def is_way_back(node: Node | None) -> bool:
    """An operation that is fused into a loop of the way back runs there too."""
    while node and not (node.position and node.position.role == "way back"):
        node = node.block.owner
    return node is not None


def loops_in(function: Function) -> Iterator[tuple[Position, Loop]]:
    """Each loop at its own line. One that is fast, or over an array, is also at the lines whose
    arithmetic is in it."""
    return _loops(function.body, Buffers(function))


def _loops(block: Block, buffers: Buffers) -> Iterator[tuple[Position, Loop]]:
    for node in block.nodes:
        is_shown = node.op is LOOP and not node.attrs.get("over_chunks")
        loop = _described(node, buffers) if is_shown else None
        inside = [x for inner in node.blocks for x in inner.walk()] if loop else []
        is_fast = loop and (loop.lanes > 1 or loop.threaded)
        # Of the axes of one array, the innermost speaks for the rest.
        if loop and (is_fast or not (loop.over_array and any(x.op is LOOP for x in inside))):
            # The loops inside one that is only threaded speak for their own lines.
            own = inside if loop.lanes > 1 else [x for x in inside if _is_directly_in(x, node)]
            members = filter(_computes, own) if is_fast or loop.over_array else ()
            yield from ((x.position, loop) for x in (node, *members) if x.position)
        for inner in () if loop and loop.lanes > 1 else node.blocks:
            yield from _loops(inner, buffers)


def _described(loop: Node, buffers: Buffers) -> Loop:
    plan = lanes_or_obstacle(loop, buffers, compiler.vector_bytes())
    lanes, obstacle = (1, plan) if isinstance(plan, str) else (plan.count, None)
    threaded = any(outer.attrs.get("threads") for outer in loops_around(loop))
    return Loop(bool(loop.attrs.get("is_axis")), is_way_back(loop), lanes, obstacle, threaded)


def _is_directly_in(node: Node, loop: Node) -> bool:
    return node.op is not LOOP and next(loops_around(node)) is loop


def _computes(node: Node) -> bool:
    return node.op is LOOP or any(not x.is_buffer and is_inexact(x.dtype) for x in node.results)
