"""Tries at staging a loop, which leave nothing behind if they are refused."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from plaingrad import ir
from plaingrad.errors import CannotCompileError
from plaingrad.stage.control import paths
from plaingrad.stage.state.context import heap, staging


def tried(run: Callable[[], None]) -> None:
    """If it is refused, nothing of it is left."""
    with _undone_on_error():
        _, ending = paths.enclosed(run)
    paths.go_on(ending)


@contextmanager
def _undone_on_error() -> Iterator[None]:
    builder = ir.current()
    block, position = builder.block, builder.position
    nodes, known, must_unroll = len(block.nodes), len(block.known), set(staging().must_unroll)
    try:
        with heap().trial(keep=True):
            yield
    except CannotCompileError:
        dropped: set[ir.Node] = set()
        for node in block.nodes[nodes:]:
            is_harmless = node.op.pure and not any(x.node in dropped for x in node.operands)
            if node not in staging().lasting and not is_harmless:
                dropped.add(node)
        block.nodes[nodes:] = [node for node in block.nodes[nodes:] if node not in dropped]
        staging().remembered.clear()
        staging().must_unroll = must_unroll
        for key in list(block.known)[known:]:
            del block.known[key]
        builder.position = position
        raise
