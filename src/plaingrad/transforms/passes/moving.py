"""Hands on the contents of buffers in place of the buffers, so that a snapshot can hold them.

A loop that chooses among buffers that it makes would otherwise fill a pool with them all.

That is right for a family of one size in which no buffer is used after it has been handed on, as
in `u[0] = 0; u = step(u)`.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from plaingrad import ir, ops
from plaingrad.analysis import Buffers, is_handle
from plaingrad.errors import CannotCompileError
from plaingrad.ir import IF, LOOP, Block, Function, Node, Rewriter, Value
from plaingrad.transforms.passes.closures import free_buffers
from plaingrad.transforms.passes.wholes import Whole, flat_dtype, holding


def move_contents(function: Function) -> Function:
    buffers, forms = Buffers(function), dict[Value, tuple[Value, ir.DType]]()
    reused = {buffers.family(x) for x in _used_after_moving(function.body)}
    for leader, family in buffers.families.items():
        made = [x for x in family if not is_handle(x)]
        size, *others = {(x.made_by(ops.ALLOC) or (None,))[0] for x in made}
        if size is None or others or leader in reused or not any(map(_is_made_in_loop, made)):
            continue
        if not all(x.block and x.block.sees(size) for x in family):
            continue
        try:
            forms |= dict.fromkeys(
                family, (size, flat_dtype(next(filter(is_handle, family)), buffers))
            )
        except CannotCompileError:
            continue
    return _Mover(forms).run(function) if forms else function


def _is_made_in_loop(buffer: Value) -> bool:
    block = buffer.block
    while block and block.trip_limit is None:
        block = block.parent
    return block is not None


def _used_after_moving(block: Block, later: frozenset[Value] = frozenset()) -> Iterator[Value]:
    """`later` are the buffers from around the block that may be used once it has ended."""
    live = set(later)
    yield from _taken(block.yields, live)
    for node in reversed(block.nodes):
        inside = {x for inner in node.blocks for x in free_buffers(inner)}
        for inner in node.blocks:
            yield from _used_after_moving(
                inner, frozenset(live if node.op is IF else live | inside)
            )
        live |= inside
        if node.op is LOOP:
            yield from _taken(node.operands, live)
        live.update(x for x in node.operands if x.is_buffer)


def _taken(values: Sequence[Value], live: set[Value]) -> Iterator[Value]:
    for value in values:
        if value.is_buffer:
            yield from [value] * (value in live)
            live.add(value)


class _Mover(Rewriter):
    def __init__(self, forms: dict[Value, tuple[Value, ir.DType]]) -> None:
        super().__init__()
        self.forms = forms

    def spread(self, node: Node, sources: Sequence[Value], targets: Sequence[Value]) -> list[Value]:
        return [part for source in sources for part in self._parts(source)]

    def _parts(self, old: Value) -> list[Value]:
        if old not in self.forms:
            return [self[old]]
        size, dtype = self.forms[old]
        return Whole(self[old], ir.as_dim(self[size]), dtype).read()

    def gather(self, node: Node, targets: Sequence[Value], news: Sequence[Value]) -> None:
        rest = iter(news)
        for target in targets:
            is_moved = target in self.forms
            self.new[target] = holding([next(rest), next(rest)]).buffer if is_moved else next(rest)
