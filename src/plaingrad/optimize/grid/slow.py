"""The lines that will be far slower on a grid than the user would think."""

from __future__ import annotations

from collections.abc import Iterator

from plaingrad.analysis import Buffers, Trips, likely_steps
from plaingrad.errors import Slow
from plaingrad.ir import LOOP, Block, Function, Node
from plaingrad.optimize.grid.placing import is_steered
from plaingrad.optimize.grid.spreading import obstacle

FEWEST_STEPS = 10**5  # of a loop that the user did not write as one over scalars


def slow_lines(function: Function) -> list[Slow]:
    """Once its loops are marked. Each line is named once."""
    found: dict[object, Slow] = {}
    for slow in _in_block(function.body, Buffers(function)):
        found.setdefault(slow.position and slow.position[:3], slow)
    return list(found.values())


def _in_block(block: Block, buffers: Buffers) -> Iterator[Slow]:
    for node in block.nodes:
        if node.attrs.get("parallel"):
            continue
        is_on_host = bool(node.blocks) and is_steered(node)
        if node.attrs.get("promised"):
            way = "its way back" if node.position and node.position.role == "way back" else "it"
            cause = f"{way} runs trip by trip, because {obstacle(Trips(node, buffers))}"
            yield Slow(f"this prange loop is not a parallel kernel: {cause}", "", node.position)
        elif node.op is LOOP and not is_on_host:
            yield from _in_one_thread(node)
            continue
        for inner in node.blocks:
            yield from _in_block(inner, buffers)


def _in_one_thread(loop: Node) -> Iterator[Slow]:
    is_users = bool(loop.attrs.get("is_users"))
    has_arrays = any(node.attrs.get("is_axis") for node in loop.blocks[0].walk())
    if (is_users and not has_arrays) or likely_steps(loop) >= FEWEST_STEPS:
        advice = (
            "If its trips are independent apart from += sums, write plaingrad.prange in place of "
            "range. Or write it with whole arrays."
        )
        what = "loop" if is_users else "operation"
        yield Slow(f"this {what} runs as one thread on the GPU", advice * is_users, loop.position)
