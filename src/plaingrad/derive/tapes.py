"""Where the values that the way back needs are kept.

A value of a loop goes on a tape, one for each value. A value of a branch is yielded to the block
around it, and kept there. An array whose size may vary goes on a list of its own, and its offset is
kept in its place.
"""

from __future__ import annotations

from plaingrad import ir
from plaingrad.derive.activity import touches
from plaingrad.derive.keeping import Plan
from plaingrad.ir import IF, LOOP, RECUR, RECURSION, Block, Node, Value


class Tapes:
    """Tapes, offsets and starts are values that stand for themselves in the `new` of both parts."""

    def __init__(self, plan: Plan, top: Block) -> None:
        self.plan, self.top = plan, top
        self.saved: dict[Block, list[Value]] = {}  # kept here, or handed out by an inner block
        self.tapes: dict[Value, Value] = {}
        self.spills: dict[Value, tuple[Value, Value]] = {}  # the list, and the offset in it
        self.starts: dict[Node, Value] = {}  # where on its tapes a run of a loop, or a call, is
        self.own_slots: dict[Node, Value] = {}  # the same, as the body of a recursion sees it
        self.places: dict[Block, dict[Value, Value]] = {}  # what an arm hands out under each name
        self.lists: dict[Value, Value] = {}  # the buffers that grow, and what each holds
        self._buffers: list[Value] = []
        self._lay_out(top)
        self.residuals = [*self._buffers, *self.saved[top]]
        self.residuals.sort(key=lambda value: bool(value.shape))

    def _buffer(self, kept: Value, grows: bool) -> Value:
        self._buffers.append(Value(ir.BufferType(grows), self.top))
        self.lists |= {self._buffers[-1]: kept} if grows else {}
        return self._buffers[-1]

    def _lay_out(self, block: Block) -> None:
        saved = self.saved[block] = []
        for value in self.plan.kept[block]:
            fits_tape = block.trip_limit is not None and ir.static_shape(value.shape) is not None
            if value.shape and block.parent and not fits_tape:
                self.spills[value] = self._buffer(value, grows=True), Value(ir.INDEX, block)
                value = self.spills[value][1]
            saved.append(value)
        for node in block.nodes:
            if node.op in (RECURSION, RECUR) and touches(node, self.plan.linear):
                self.starts[node] = Value(ir.INDEX, block)
                saved.append(self.starts[node])
            for inner in node.blocks if touches(node, self.plan.linear) else ():
                self._lay_out(inner)
                if node.op is IF:
                    saved += self._hand_out(inner, node.blocks[0])
                elif self.saved[inner]:
                    is_regular = self.is_regular(node)
                    self.tapes |= {x: self._buffer(x, not is_regular) for x in self.saved[inner]}
                    if node.op is RECURSION:
                        self.own_slots[node] = Value(ir.INDEX, inner)
                    elif not is_regular:
                        self.starts[node] = Value(ir.INDEX, block)
                        saved.append(self.starts[node])

    def _hand_out(self, arm: Block, first: Block) -> list[Value]:
        """Gives the new places that it needs. Only one arm runs, so the second takes those of the
        first. An integer has its own: it may be an offset, and a vector may run both arms."""
        free: dict[ir.Type, list[Value]] = {}
        for value in reversed(self.saved[first]) if arm is not first else ():
            if value.dtype.kind not in "iu":
                free.setdefault(value.type, []).append(value)
        self.places[arm] = {
            free[x.type].pop() if free.get(x.type) else x: x for x in self.saved[arm]
        }
        return [place for place, value in self.places[arm].items() if place is value]

    def is_regular(self, loop: Node) -> bool:
        """Whether the trips of the loop, and of those around it, can be numbered beforehand."""
        if loop.op is not LOOP or not ir.is_counted(loop) or not self.top.sees(loop.operands[0]):
            return False
        return loop.block.owner is None or self.is_regular(loop.block.owner)
