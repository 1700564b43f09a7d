"""A very long block is emitted as several functions, since the time that LLVM takes for a function
grows with the square of its length. They hand values on through cells on the stack."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence

from plaingrad.codegen.body import Body
from plaingrad.ir import LOOP, Block, Node, Value

PART_WEIGHT, LOOP_WEIGHT, BRANCH_WEIGHT = 1000, 20, 10
FEWEST_PARTS = 10  # a block that would make fewer stays whole, since the cells cost a little
FEWEST_RUN_ONCE = 2  # the same for code outside loops, where the cells cost next to nothing
Part = list[Node]


def cut(block: Block) -> list[Part]:
    """The runs of nodes that get a function each, if the block is long enough for any."""
    weights = {node: _weight(node) for node in block.nodes}
    light = [x for node, x in weights.items() if node.op is not LOOP and x < PART_WEIGHT // 2]
    if not block.is_in_loop and sum(light) >= FEWEST_RUN_ONCE * PART_WEIGHT:
        return _runs(weights, PART_WEIGHT // 2)
    parts = _runs(weights, PART_WEIGHT)
    return parts if len(parts) >= FEWEST_PARTS else []


def _runs(weights: dict[Node, int], most: int) -> list[Part]:
    parts: list[Part] = []
    room = 0
    for node, weight in weights.items():
        if weight > room:
            parts.append([])
            room = most
        parts[-1].append(node)
        room -= weight
    return parts


def _weight(node: Node) -> int:
    if not node.blocks:
        return 1
    inside = sum(_weight(inner) for block in node.blocks for inner in block.nodes)
    return inside + (LOOP_WEIGHT if node.op is LOOP else BRANCH_WEIGHT)


def _needs(node: Node) -> Iterator[Value]:
    """An array has no code of its own, so its user needs what it is made of."""
    for value in node.free_values():
        yield from _needs(value.node) if value.shape and value.node else [value]


def taken(part: Part) -> list[Value]:
    """What a part uses and does not define."""
    own = set(part)
    return list(dict.fromkeys(x for node in part for x in _needs(node) if x.node not in own))


class Cells:
    """Where some values wait for the functions that use them. Any other value is ignored."""

    def __init__(self, body: Body, values: Iterable[Value], slots: dict[Value, int]) -> None:
        """The kernel's parameters wait where they already are, at these offsets in its slots."""
        self.body, self.slots = body, slots
        self.offsets, size = {x: 0 for x in values if x not in slots}, 0
        for value in self.offsets:
            self.offsets[value], size = size, size + (16 if value.is_buffer else 8)
        self.address = body.code.alloca(f"[{size} x i8]")

    def store(self, values: Iterable[Value]) -> None:
        body = self.body
        for x in filter(self.offsets.__contains__, values):
            body.code.store(body.type(x), body.names[x], self.address, self.offsets[x])

    def load(self, values: Iterable[Value]) -> None:
        body = self.body
        for x in values:
            if x in self.offsets:
                body.names[x] = body.code.load(body.type(x), self.address, self.offsets[x])
            elif x in self.slots:
                body.names[x] = body.code.load(body.type(x), "%slots", self.slots[x])

    def call(self, part: Part, emit: Callable[[Node], None], shared: Sequence[str]) -> str:
        """Define a function for a part, call it with the `shared` pointers, and give its status."""
        body, outer, inlines = self.body, self.body.code, self.body.inlines
        body.code, body.inlines = outer.sibling(), False
        waiting = set(taken(part))
        for node in part:
            # Each is loaded where it is first needed, or all would need registers at once.
            needed = [x for x in dict.fromkeys(_needs(node)) if x in waiting]
            waiting.difference_update(needed)
            self.load(needed)
            emit(node)
            self.store(node.results)
        body.code.do("ret i32 0")
        name = f"part{outer.fresh()[1:]}"
        call = f"fastcc i32 @{name}({', '.join([f'ptr noalias {self.address}', *shared])})"
        body.code.define(name, f"internal {call} nounwind noinline")
        body.code, body.inlines = outer, inlines
        return outer.let(f"call {call}")
